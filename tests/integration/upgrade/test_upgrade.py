"""Today's code takes over the hosts and files that the first release left. Evidence is public output, and the host."""

import json
import re

import pytest

from tests.support.fixtures import FORBIDDEN
from tests.support.real_host import outcomes, succeeds
from tests.support.real_tuning import TUNING, tuning_in_background

LEAVE = {"hotpath_allow_restart": True, "hotpath_health_url": "http://127.0.0.1:8080/"}
FIREWALL_TUNING = {**TUNING, "hotpath_steps": "netfilter"}


def inspected(api, folder):
    """By switch, its state and whether it has drifted."""
    succeeds(api.play("inspect", cwd=folder, hotpath_services="api", hotpath_inspect_file="fleet.json"))
    switches = json.loads((folder / "fleet.json").read_text())["hosts"]["api"]["switches"]
    return {name: (fact["switched"], fact["drifted"]) for name, fact in switches.items() if fact["switched"]}


def samples_in(printed):
    return set(map(int, re.findall(r"sample (\d) of 4", printed)))


@pytest.mark.parametrize(
    ("state", "firewall", "drifts"),
    [("nftables", "guarded", True), ("iptables_nft", "guarded", False), ("disabled", "open", False)],
)
def test_a_switched_host_is_inspected_applied_and_restored(
    api, api_firewall, first_release, intruder, as_found, tmp_path, state, firewall, drifts
):
    asked = {"seccomp_state": "disabled", "hotpath_services": "api", "netfilter_state": state, **LEAVE}
    asked["hotpath_accept"] = ["open_firewall"] if firewall == "open" else []
    with intruder() as got_in:
        with first_release():
            succeeds(api.play("apply", **asked))
        assert (api.seccomp_modes(), api_firewall()) == ({"0"}, firewall)
        switched, started = api.snapshot(), api.sh("systemctl show api -p InvocationID")

        assert inspected(api, tmp_path) == {"seccomp": ("disabled", False), "netfilter": (state, drifts)}
        assert outcomes(api.play("apply", "--check", **asked)) == {"drifted" if drifts else "done": "api"}
        assert api.snapshot() == switched

        assert outcomes(api.play("apply", **asked)) == {"done": "api"}
        assert (api.snapshot() != switched, api.sh("systemctl show api -p InvocationID")) == (drifts, started)
        assert (api.seccomp_modes(), api_firewall()) == ({"0"}, firewall)
        assert inspected(api, tmp_path) == {"seccomp": ("disabled", False), "netfilter": (state, False)}
        assert "changed=0 " in succeeds(api.play("apply", **asked))

        assert outcomes(api.play("restore", **LEAVE)) == {"done": "api"}
    assert got_in == (FORBIDDEN if firewall == "open" else set())
    assert (api.snapshot(), api.seccomp_modes(), api_firewall()) == (as_found, {"2"}, "guarded")


def test_a_killed_tuning_is_put_back_and_measured_afresh(
    api, api_firewall, first_release, intruder, as_found, tmp_path
):
    variables = {**FIREWALL_TUNING, "hotpath_keep": "none"}
    with intruder() as got_in:
        with first_release(), tuning_in_background(tmp_path, variables) as run:
            assert any("sample 2 of 4 (after)" in line for line in run.stdout)
        assert (api.iptables_rules(), api_firewall()) == ([], "guarded")

        printed = succeeds(api.play("tune", cwd=tmp_path, **variables))
    assert ("measuring changed" in printed, samples_in(printed)) == (True, {1, 2, 3, 4})
    assert "netfilter" in (tmp_path / "hotpath-results/report.html").read_text()
    assert (got_in, api.snapshot(), api_firewall()) == (set(), as_found, "guarded")


def test_a_tuned_canary_is_restored_and_its_decision_is_applied(
    api, api_firewall, first_release, intruder, as_found, tmp_path
):
    with intruder() as got_in:
        with first_release():
            succeeds(api.play("tune", cwd=tmp_path, **FIREWALL_TUNING, hotpath_keep="all"))
        assert api.iptables_rules() == []
        # With no apply in between, restore meets the first release's own boot files.
        assert outcomes(api.play("restore")) == {"done": "api"}
        assert api.snapshot() == as_found

        assert outcomes(api.play("apply", "-e", f"@{tmp_path}/hotpath-results/decision.yml")) == {"done": "api"}
        assert (api.iptables_rules(), api_firewall()) == ([], "guarded")
        assert inspected(api, tmp_path) == {"netfilter": ("nftables", False)}
    assert got_in == set()
