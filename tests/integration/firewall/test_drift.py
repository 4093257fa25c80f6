"""A host that has left its state, as inspect and apply show it and mend it."""

import re

import pytest

from tests.support.firewall_trials import kill_the_controller
from tests.support.real_host import fails, outcomes, succeeds

SAVED = "/etc/iptables/rules.v4"
NFTABLES = {"netfilter_state": "nftables"}
STRICT = {"hotpath_fail_on_drift": True}
ELSEWHERE = {"hotpath_decision": {"version": 1, "measured_on": [{"cpu_model": "Other", "kernel": "4.4.0"}]}}


@pytest.fixture
def flushed_by_the_service(api, undo):
    api.switch("netfilter", state="nftables")
    undo.append("systemctl stop nftables")
    api.sh("systemctl start nftables")


def test_only_drift_gives_the_exit_code_and_only_when_asked_for(api):
    api.switch("netfilter", state="nftables")
    runs = [("inspect",), ("apply", "--check")]
    assert [api.play(*run, **NFTABLES, **STRICT).returncode for run in runs] == [0, 0]
    for asked in ({}, STRICT):
        done = api.play("apply", "--check", netfilter_state="iptables_nft", **asked)
        assert (outcomes(done), done.returncode != 0) == ({"would change": "api"}, asked == STRICT)
    api.sh("nft flush ruleset")
    assert [api.play(*run, **NFTABLES).returncode for run in runs] == [0, 0]
    fails(api.play("inspect", **STRICT))
    assert outcomes(done := api.play("apply", "--check", seccomp_state="original", **STRICT)) == {"drifted": "api"}
    assert done.returncode != 0


def test_a_firewall_that_nftables_service_has_flushed_is_shown_and_mended(api, api_firewall, flushed_by_the_service):
    assert re.search(r"none \[nftables, drifted\]", succeeds(api.play("inspect")))
    assert outcomes(api.play("apply", "--check", **NFTABLES)) == {"drifted": "api"}
    assert (outcomes(api.play("apply", **NFTABLES)), api_firewall()) == ({"done": "api"}, "guarded")


def test_a_refusal_does_not_hide_drift(api):
    api.switch("netfilter", state="nftables")
    api.sh("nft flush ruleset; iptables -N f2b-api; iptables -A INPUT -j f2b-api")
    assert "[nftables, drifted]" in succeeds(api.play("inspect"))
    for flags, more in [([], {}), ([], ELSEWHERE)]:
        done = api.play("apply", *flags, **NFTABLES, **more)
        assert (outcomes(done), done.returncode != 0) == ({"drifted": "api"}, True)
        assert "in force" in done.stdout


@pytest.mark.parametrize(
    ("variables", "outcome"),
    [({**NFTABLES, **ELSEWHERE}, "skipped"), ({"seccomp_state": "original"}, "done")],
    ids=["other hardware", "another switch"],
)
def test_apply_mends_a_lost_firewall_that_it_would_pass_over(api, api_firewall, variables, outcome):
    api.switch("netfilter", state="nftables", untracked_ports=[8080])
    api.sh("nft flush ruleset")
    assert outcomes(api.play("apply", "--check", **variables)) == {"drifted": "api"}
    done = api.play("apply", **variables)
    assert (done.returncode, outcomes(done), api_firewall()) == (0, {outcome: "api"}, "guarded")
    assert "restored" in done.stdout.rpartition("Print the summary")[2]
    assert "notrack" in api.sh("nft list ruleset")


def test_a_timer_that_runs_is_shown(api, tmp_path):
    kill_the_controller(api, tmp_path, state="nftables", confirm_timeout=600)
    done = api.play("inspect", **STRICT)
    checked = api.play("apply", "--check", **NFTABLES)
    api.switch("netfilter", state="original")
    assert ("unconfirmed" in done.stdout, done.returncode != 0) == (True, True)
    assert outcomes(checked) == {"drifted": "api"}


def test_a_mend_does_not_open_what_was_closed_and_saved_since_the_switch(api, client, api_firewall):
    api.switch("netfilter", state="iptables_nft")
    api.sh("iptables -I INPUT -s 198.18.0.5 -j DROP; netfilter-persistent save; nft flush ruleset")
    assert outcomes(api.play("apply", seccomp_state="original")) == {"done": "api"}
    assert client.reaches("--interface 198.18.0.5 http://192.0.2.1:8080/", "http://192.0.2.1:9090/") == set()


def test_a_switch_that_fails_does_not_keep_the_firewall_from_being_mended(api, api_firewall, undo):
    api.switch("netfilter", state="nftables")
    folder = "/etc/systemd/system/api.service.d"
    api.sh(f"nft flush ruleset; mkdir {folder}; mount -t tmpfs -o ro tmpfs {folder}")
    done = api.play("apply", **NFTABLES, seccomp_state="disabled", hotpath_services="api")
    api.sh(f"umount {folder}; rmdir {folder}")
    assert (outcomes(done), api_firewall()) == ({"undone": "api"}, "guarded")


def closing_in_the_file(api, state):
    """The port 9090 is open at the switch, and then closed in the saved file alone."""
    api.sh(f"sed -i '/-i lo/i -A INPUT -p tcp --dport 9090 -j ACCEPT' {SAVED}; systemctl restart netfilter-persistent")
    api.switch("netfilter", state=state)
    api.sh(f"sed -i '/--dport 9090/d' {SAVED}")


def test_a_port_that_was_closed_in_the_file_before_the_translation_is_drift_until_a_boot(api, api_firewall):
    closing_in_the_file(api, "iptables_nft")
    assert outcomes(api.play("apply", **NFTABLES)) == {"drifted": "api"}
    api.reboot()
    assert api_firewall() == "guarded"


def test_a_mend_does_not_open_what_the_old_loader_had_closed(api, api_firewall, nft_backed):
    nft_backed()
    closing_in_the_file(api, "nftables")
    api.sh("systemctl restart netfilter-persistent; nft flush ruleset")
    assert outcomes(api.play("apply", seccomp_state="original")) == {"done": "api"}
    assert api_firewall() == "guarded"
