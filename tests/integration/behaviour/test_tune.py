"""One short tuning. The suite `tuning` has the rest."""

from tests.support.real_host import succeeds
from tests.support.real_tuning import TUNING, stored


def test_tune_then_restore_then_apply_its_decision(api, api_firewall, undo, tmp_path):
    as_found = api.snapshot()
    # On a busy machine, so short a time is too little for a verdict to count on.
    variables = {**TUNING, "hotpath_steps": "netfilter", "hotpath_keep": "all", "hotpath_alternate_seconds": 30}
    printed = succeeds(api.play("tune", cwd=tmp_path, **variables))
    assert f"Report: {tmp_path}/hotpath-results/report.html" in printed
    hosts, decision = stored(tmp_path)
    (step,) = hosts["api"]["steps"]
    assert {sample["side"] for sample in step["samples"][:2]} == {"before", "after"}
    # Where a busy machine could not keep time, samples have taken over.
    assert step["alternation"]["pairs"] or len(step["samples"]) == 4
    assert step["gain_percent"]["estimate"] > 0
    assert decision["netfilter_state"] == "nftables"
    assert [one["kernel"] for one in decision["hotpath_decision"]["measured_on"]] == [api.sh("uname -r")]
    assert (api.iptables_rules(), api_firewall()) == ([], "guarded")

    succeeds(api.play("restore"))
    assert api.snapshot() == as_found
    succeeds(api.play("apply", "-e", f"@{tmp_path}/hotpath-results/decision.yml"))
    assert api.iptables_rules() == []
