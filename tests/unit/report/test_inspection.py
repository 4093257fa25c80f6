import json

from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.status import blank_fact
from plugins.module_utils._switches.register import SWITCHES
from plugins.plugin_utils._report import inspection


def answer(rules=7, kernel="6.1.0-28-cloud-amd64", risk=None, **fact):
    switches = {name: blank_fact() for name in SWITCHES}
    switches["netfilter"].update(summary=f"iptables-nft, {rules} rules", costs_time=True, **fact)
    refused = {"refusals": {"netfilter": "It drops."} if risk else {}, "risks": {"netfilter": risk} if risk else {}}
    found = {"machine": {"cpu_model": "AMD  EPYC 7R13", "kernel": kernel}, "switches": switches, **refused}
    return {"__inspect_answer": {"found": json.dumps(found)}}


@given(st.lists(st.tuples(st.integers(0, 20_000), st.sampled_from(["6.1.1", "6.1.99", "6.12.1"])), min_size=1))
def test_each_host_is_in_the_one_group_of_its_kernel_series_whose_range_holds_its_rules(hosts):
    variables = {f"web{number}": answer(*host) for number, host in enumerate(hosts)}
    groups = json.loads(inspection.fleet_json(list(variables), variables))["groups"]
    assert sorted(host for group in groups for host in group["hosts"]) == sorted(variables)
    assert len(groups) == len({kernel.rpartition(".")[0] for _, kernel in hosts})
    for group in groups:
        counts = sorted({hosts[int(name[3:])][0] for name in group["hosts"]})
        shown = "-".join(map(str, sorted({counts[0], counts[-1]})))
        assert group["netfilter"] == f"iptables-nft, {shown} rules"


def test_a_thousand_hosts_make_a_short_table():
    variables = {f"web{number}": answer(risk="open_firewall") for number in range(900)}
    for number in range(100):
        variables[f"db{number}"] = {"__inspect_answer": {"lost": True, "msg": f"db{number} timed out"}}
    lines = inspection.fleet_table(list(variables), variables)
    assert lines[1].startswith("web0, web1, web2, and 897 more  AMD EPYC 7R13, Linux 6.1 ")
    assert lines[1].endswith("netfilter (open_firewall)")
    assert "unreachable" in lines[2]
    assert (len(lines), lines[-1]) == (3 + 31, "71 more notes.")


def test_drift_and_what_is_pending_show():
    pending = {"reboot": True, "restart": ["api"], "recreate": []}
    variables = {
        "web": answer(switched="nftables", drifted=True, unconfirmed=True, pending=pending, problems=["Gone."])
    }
    _, row, note = inspection.fleet_table(["web"], variables)
    assert "7 rules [nftables, drifted]" in row
    assert ("reboot, restart api, unconfirmed change" in row, note) == (True, "web: netfilter: Gone.")


def test_a_host_that_cannot_be_read_is_not_passed_as_free_of_drift():
    variables = {"well": answer(), "a": answer(drifted=True), "b": answer(unconfirmed=True)}
    variables |= {"c": answer(switched="unknown"), "d": {"__inspect_answer": {"lost": True}}, "e": {}}
    assert inspection.unproven(["well"], variables) == ""
    assert inspection.unproven(list(variables), variables) == "Drifted: a, b. Could not be checked for drift: c, d, e."
