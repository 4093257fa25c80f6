"""The host flips its firewall by itself, and always ends as it began."""

import os
import signal

import pytest

from tests.support.real_host import close_connections, succeeds
from tests.support.real_tuning import TUNING, stored, tuning_in_background

FLIPS = {**TUNING, "hotpath_steps": "netfilter", "hotpath_keep": "none", "hotpath_alternate_seconds": 30}
NO_FIREWALL = {**FLIPS, "netfilter_state": "disabled", "hotpath_accept": "open_firewall"}
UNITS = "systemctl list-units --plain --no-legend 'hotpath-revert-*'"


@pytest.fixture(autouse=True)
def _no_load_is_left(client):
    """A killed tuning's load would go on to the end of its timetable, and disturb the next test."""
    yield
    client.sh("pkill -f '[A]nsiballZ_http_benchmark' || true")


def until_it_flips(api):
    api.sh("timeout 180 sh -c 'until ls /run/hotpath-netfilter/*/schedule.json; do sleep 0.2; done' 2>&1; sleep 6")


def until_it_ends(api):
    api.sh(f'timeout 60 sh -c "while {UNITS} | grep -q .; do sleep 0.5; done"')


@pytest.mark.parametrize("clients", ["client", []], ids=["from a client", "from the server itself"])
def test_the_slices_see_what_the_samples_see(long_blocklist, api, undo, tmp_path, clients):
    before, variables = api.snapshot(), {**NO_FIREWALL, "hotpath_alternate_seconds": 60, "benchmark_clients": clients}
    succeeds(api.play("tune", cwd=tmp_path, **variables))
    (step,) = stored(tmp_path)[0]["api"]["steps"]
    assert (step["alternation"]["problem"], len(step["samples"]), step["verdict"]) == ("", 2, "faster")
    # 10,000 rules cost far more than half of the throughput. Slices that missed their flips would not show that.
    assert step["gain_percent"]["low"] > 100
    assert (api.snapshot(), api.sh(UNITS)) == (before, "")


def test_without_its_controller_the_host_ends_protected_and_the_tuning_resumes(api, as_found, tmp_path):
    rules = api.iptables_rules()
    with tuning_in_background(tmp_path, NO_FIREWALL) as run:
        until_it_flips(api)
        seen = api.sh("for n in $(seq 100); do iptables -S INPUT | head -n 1; sleep 0.05; done | sort -u")
        assert seen.splitlines() == ["-P INPUT ACCEPT", "-P INPUT DROP"]
        assert not api.exists("/var/lib/hotpath"), "nothing that a boot would keep"
        os.killpg(run.pid, signal.SIGKILL)
    until_it_ends(api)
    assert api.iptables_rules() == rules
    assert api.sh("iptables -S INPUT | head -n 1") == "-P INPUT DROP"
    api.sh("systemctl start hotpath-lease-end")
    assert api.snapshot() == as_found
    printed = succeeds(api.play("tune", cwd=tmp_path, **NO_FIREWALL))
    assert ("Resuming" in printed, "never confirmed" in printed) == (True, False)
    assert stored(tmp_path)[0]["api"]["steps"][0]["alternation"]["problem"] == ""
    assert api.snapshot() == as_found


def test_the_end_of_the_lease_stops_the_flips_of_a_killed_tuning(api, as_found, tmp_path):
    with tuning_in_background(tmp_path, {**NO_FIREWALL, "hotpath_alternate_seconds": 600}) as run:
        until_it_flips(api)
        os.killpg(run.pid, signal.SIGKILL)
    # The host flips meanwhile, so only the end can show that the refused call has left no trace.
    refused = api.module("netfilter", state="original")
    assert (refused["failed"], "systemctl start hotpath-lease-end" in refused["msg"]) == (True, True)
    api.sh("systemctl start hotpath-lease-end")
    assert (api.sh(UNITS), api.snapshot()) == ("", as_found)


def test_flips_that_die_are_reverted_and_samples_take_over(api, as_found, tmp_path):
    with tuning_in_background(tmp_path, NO_FIREWALL) as run:
        until_it_flips(api)
        api.sh("until iptables -S INPUT | grep -qx -- '-P INPUT ACCEPT'; do :; done; pkill -KILL -f '[t]imer.pyz'")
        printed = run.stdout.read()
        assert run.wait() == 0, printed[-3000:]
    (step,) = stored(tmp_path)[0]["api"]["steps"]
    assert (step["alternation"]["pairs"], len(step["samples"]), "not alternate" in printed) == ([], 4, True)
    assert api.snapshot() == as_found


def test_a_rule_that_is_added_meanwhile_survives_and_stops_the_tuning(api, as_found, tmp_path):
    ban = "-A INPUT -s 203.0.113.9/32 -j DROP"
    earlier = api.iptables_rules()
    with tuning_in_background(tmp_path, NO_FIREWALL) as run:
        until_it_flips(api)
        api.sh("iptables --wait -I INPUT -s 203.0.113.9 -j DROP")
        printed = run.stdout.read()
        assert run.wait() != 0
    assert "Someone changed" in printed
    assert api.iptables_rules() == [ban, *earlier]


def test_a_firewall_that_drops_connections_it_did_not_see_open_is_alternated(api, as_found, tmp_path):
    api.sh("sed -i '/ESTABLISHED/a -A INPUT -p tcp ! --syn -j DROP' /etc/iptables/rules.v4")
    api.sh("iptables-restore /etc/iptables/rules.v4")
    before = api.snapshot()
    done = api.play("tune", cwd=tmp_path, **NO_FIREWALL | {"hotpath_alternate_seconds": 20})
    close_connections()
    succeeds(done)
    assert (stored(tmp_path)[0]["api"]["steps"][0]["alternation"]["problem"], api.snapshot()) == ("", before)


def test_a_second_candidate_is_measured_against_the_first(api, api_firewall, as_found, tmp_path):
    steps = ["netfilter", {"name": "open", "netfilter_state": "disabled", "netfilter_accept": ["open_firewall"]}]
    variables = {**FLIPS, "hotpath_steps": steps, "hotpath_keep": "all", "hotpath_alternate_seconds": 20}
    printed = succeeds(api.play("tune", cwd=tmp_path, **variables))
    hosts, decision = stored(tmp_path)
    assert [step["alternation"]["problem"] for step in (*hosts["api"]["steps"], hosts["api"]["total"])] == [""] * 3
    assert (decision["netfilter_state"], api_firewall(), " replaced" in printed) == ("disabled", "open", True)
