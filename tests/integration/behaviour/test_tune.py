"""One short tuning. The suite `tuning` has the rest."""

from tests.support.real_host import succeeds
from tests.support.real_tuning import TUNING, stored


def test_tune_finds_the_cost_of_the_long_blocklist_and_leaves_the_step_in_force(
    long_blocklist, api, api_firewall, undo, tmp_path
):
    # Two pairs are too few for a verdict to count on.
    printed = succeeds(api.play("tune", cwd=tmp_path, **TUNING | {"hotpath_steps": "netfilter", "hotpath_keep": "all"}))
    assert f"{tmp_path}/hotpath-results/report.html" in printed
    hosts, decision = stored(tmp_path)
    (step,) = hosts["api"]["steps"]
    assert sorted(sample["side"] for sample in step["samples"]) == ["after", "after", "before", "before"]
    assert step["gain_percent"]["estimate"] > 0
    assert decision["netfilter_state"] == "nftables"
    assert [one["kernel"] for one in decision["hotpath_decision"]["measured_on"]] == [api.sh("uname -r")]
    assert (api.iptables_rules(), api_firewall()) == ([], "guarded")
