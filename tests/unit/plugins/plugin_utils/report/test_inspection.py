import json

import yaml
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.status import blank_fact
from plugins.module_utils._switches.register import SWITCHES
from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._report import drift
from plugins.plugin_utils._report.terminal import inspection
from plugins.plugin_utils._tune.planning.asked import Asked


def answer(rules=7, kernel="6.1.0-28-cloud-amd64", risk=None, gains=None, **fact):
    switches = {name: blank_fact() for name in SWITCHES}
    switches["netfilter"].update(summary=f"iptables-nft, {rules} rules", costs_time=True, **fact)
    refused = {"refusals": {"netfilter": "It drops."} if risk else {}, "risks": {"netfilter": risk} if risk else {}}
    found = {"machine": {"cpu_model": "AMD  EPYC 7R13", "kernel": kernel}, "switches": switches, **refused}
    found |= {"gains": gains or {}, "asked": {}, "lacks": {}, "exceptions": [], "has_decision": False, "aged": None}
    return {"__inspect_answer": {"found": json.dumps(found)}}


def read(variables):
    return inspection.answers_of(list(variables), variables)


def row(lines, switch):
    return next(line for line in lines if line.startswith(f"  {switch} "))


@given(st.lists(st.tuples(st.integers(0, 20_000), st.sampled_from(["6.1.1", "6.1.99", "6.12.1"])), min_size=1))
def test_each_host_is_in_the_one_group_of_its_kernel_series_whose_range_holds_its_rules(hosts):
    variables = {f"web{number}": answer(*host) for number, host in enumerate(hosts)}
    groups = json.loads(inspection.fleet_json(read(variables)))["groups"]
    assert sorted(host for group in groups for host in group["hosts"]) == sorted(variables)
    assert len(groups) == len({kernel.rpartition(".")[0] for dummy, kernel in hosts})
    for group in groups:
        counts = sorted({hosts[int(name[3:])][0] for name in group["hosts"]})
        shown = "-".join(map(str, sorted({counts[0], counts[-1]})))
        assert group["netfilter"] == f"iptables-nft, {shown} rules"


def test_a_thousand_hosts_make_a_short_table():
    variables = {f"web{number}": answer(risk="open_firewall") for number in range(900)}
    for number in range(100):
        variables[f"db{number}"] = {"__inspect_answer": {"lost": True, "msg": f"db{number} timed out"}}
    lines = inspection.fleet_table(read(variables))
    assert lines[0] == "web0, web1, web2, and 897 more: AMD EPYC 7R13, Linux 6.1"
    assert row(lines, "netfilter").endswith("open_firewall")
    assert lines[3 + len(SWITCHES)] == "db0, db1, db2, and 97 more: unreachable"
    assert lines.index("71 more notes.") == 5 + len(SWITCHES) + 30


@given(st.text("ab, ", max_size=300), st.text("ab.", min_size=1, max_size=70))
def test_every_line_fits_120_columns_of_ansibles_output(summary, host):
    gains = {"netfilter": {"state": "nftables", "options": {}, "accept": []}}
    found = answer(risk="flushed_by_nftables_service", gains=gains, problems=[summary], switched="iptables_nft")
    found["__inspect_answer"]["found"] = found["__inspect_answer"]["found"].replace("iptables-nft", summary)
    lines = inspection.fleet_table(read({host: found}))
    assert max(len(f'        "{line}",') for line in lines) <= 120


def test_a_host_with_an_unconfirmed_change_is_not_offered_as_a_canary():
    found = answer(gains={"netfilter": {"state": "nftables", "options": {}, "accept": []}}, unconfirmed=True)
    assert "hotpath.linux.apply" in inspection.fleet_table(read({"web": found}))[-1]


def test_it_ends_with_a_tuning_to_preview_that_accepts_no_risk_for_the_user():
    gains = {"container_network": {"state": "host", "options": {"containers": ["api"]}, "accept": []}}
    gains["netfilter"] = {"state": "disabled", "options": {}, "accept": ["open_firewall"]}
    variables = {
        "odd": answer(gains={"netfilter": gains["netfilter"]}),
        "a": answer(gains=gains),
        "b": answer(gains=gains),
    }
    lines = inspection.fleet_table(read(variables))
    assert lines[-1] == "  ansible-playbook hotpath.linux.tune -e @tuning.yml -e hotpath_hosts=a --check"
    far = f"/{'far/' * 30}my hosts"
    assert inspection.fleet_table(read(variables), [far])[-1].startswith(f"  ansible-playbook -i '{far}' hotpath.linux")
    asked = Asked.read("a", Variables(yaml.safe_load("\n".join(lines[-7:-2])) | {"groups": {"all": ["ANOTHER_HOST"]}}))
    requests = [(one["state"], one["accept"]) for step in asked.steps.values() for one in step.requests.values()]
    assert requests == [("host", []), ("disabled", [])]
    assert "nothing here suggests a gain" in " ".join(inspection.fleet_table(read({"a": answer()})))


def test_a_gain_is_named_with_its_state_and_its_risks_and_a_mere_cost_is_not():
    gains = {"netfilter": {"state": "disabled", "options": {}, "accept": ["open_firewall", "lost_bans"]}}
    variables = {"a": answer(gains=gains), "b": answer()}
    stored = json.loads(inspection.fleet_json(read(variables)))
    assert [group["could gain from"] for group in stored["groups"]] == ["netfilter=disabled", "-"]
    assert stored["hosts"]["a"]["gains"] == gains
    note = "a: netfilter could gain with netfilter_state=disabled, and open_firewall, lost_bans in hotpath_accept."
    assert note in inspection.fleet_table(read(variables))


def test_a_gain_names_the_options_that_it_needs():
    gains = {"container_network": {"state": "host", "options": {"containers": ["api", "web"]}, "accept": []}}
    note = "a: container_network could gain with container_network_state=host container_network_containers=api,web."
    assert note in inspection.fleet_table(read({"a": answer(gains=gains)}))


def test_drift_and_what_is_pending_show():
    pending = {"reboot": True, "restart": ["api"], "recreate": []}
    variables = {
        "web": answer(switched="nftables", drifted=True, unconfirmed=True, pending=pending, problems=["Gone."])
    }
    lines = inspection.fleet_table(read(variables))
    assert "7 rules [nftables, drifted]" in row(lines, "netfilter")
    assert {"  pending: reboot, restart api, unconfirmed change", "web: netfilter: Gone."} <= set(lines)
    assert lines[-1].endswith("apply -e hotpath_hosts=web --check --diff")


def test_a_host_that_cannot_be_read_is_not_passed_as_free_of_drift():
    variables = {"well": answer(), "a": answer(drifted=True), "b": answer(unconfirmed=True)}
    variables |= {"c": answer(switched="unknown"), "d": {"__inspect_answer": {"lost": True}}, "e": {}}
    standings = [drift.standing(one) for one in read(variables).values()]
    assert [word for word, dummy in standings] == ["in order", *["drifted"] * 2, *["unknown"] * 3]
    assert [bool(reason) for dummy, reason in standings] == [False, *[True] * 5]
