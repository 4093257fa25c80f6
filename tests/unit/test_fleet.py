import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._core.status import blank_fact
from plugins.module_utils._switches import SWITCHES
from plugins.plugin_utils import _drift, _inspection, _requests, _roll_out, _settings, _summary, _way_back

NOTHING = {"reboot": False, "restart": [], "recreate": []}
MACHINE = {"cpu_model": "AMD  EPYC 7R13", "kernel": "6.1.0-28-cloud-amd64"}


def answer(rules=7, kernel=MACHINE["kernel"], refusals=None):
    switches = {name: blank_fact() for name in SWITCHES}
    switches["netfilter"].update(summary=f"iptables-nft, {rules} rules", costs_time=True)
    found = {"machine": {**MACHINE, "kernel": kernel}, "switches": switches, "refusals": refusals or {}}
    return {"__inspect_answer": {"found": json.dumps(found)}}


@given(st.lists(st.tuples(st.integers(0, 20_000), st.sampled_from(["6.1.1", "6.1.99", "6.12.1"])), min_size=1))
def test_each_host_is_in_the_one_group_of_its_kernel_series_whose_range_holds_its_rules(hosts):
    variables = {f"web{number}": answer(*host) for number, host in enumerate(hosts)}
    groups = json.loads(_inspection.fleet_json(list(variables), variables))["groups"]
    assert sorted(host for group in groups for host in group["hosts"]) == sorted(variables)
    assert len(groups) == len({kernel.rpartition(".")[0] for _, kernel in hosts})
    for group in groups:
        counts = sorted({hosts[int(name[3:])][0] for name in group["hosts"]})
        shown = "-".join(map(str, sorted({counts[0], counts[-1]})))
        assert group["netfilter"] == f"iptables-nft, {shown} rules"


def test_a_thousand_hosts_make_a_short_table():
    refusal = {"netfilter": "It drops packets. To go ahead all the same, add open_firewall to accept."}
    variables = {f"web{number}": answer(refusals=refusal) for number in range(900)}
    for number in range(100):
        variables[f"db{number}"] = {"__inspect_answer": {"unreachable": True, "msg": f"db{number} timed out"}}
    lines = _inspection.fleet_table(list(variables), variables)
    assert lines[1].startswith("web0, web1, web2, and 897 more  AMD EPYC 7R13, Linux 6.1 ")
    assert lines[1].endswith("netfilter (open_firewall)")
    assert "unreachable" in lines[2]
    assert (len(lines), lines[-1]) == (3 + 31, "71 more notes.")


@pytest.mark.parametrize("switch", SWITCHES.values(), ids=SWITCHES)
def test_the_survey_reads_variables_as_the_roles_defaults_do(switch):
    defaults = yaml.safe_load(Path(f"roles/{switch.name}/defaults/main.yml").read_text())
    for option in (*switch.options, *switch.procedure, "accept"):
        shared = f"{{{{ hotpath_{option} | default([]) }}}}"
        expected = shared if option in _requests.SHARED_OPTIONS else switch.argument_spec[option].get("default", "")
        assert defaults[f"{switch.name}_{option}"] == expected


def test_a_roles_variable_beats_the_shared_one_even_when_empty():
    variables = {"hotpath_services": "api", "hotpath_accept": "a", "seccomp_accept": []}
    wanted = _requests.parameters(SWITCHES["seccomp"], "disabled", variables.get)
    assert wanted == {"state": "disabled", "services": "api", "accept": []}


def test_the_decisions_risks_hold_beside_the_hosts_own_and_for_their_role_alone():
    variables = {"hotpath_accept": "Lost_NAT, b", "hotpath_decision": {"accepted": {"netfilter": "open_firewall"}}}
    accept = {name: _requests.parameters(SWITCHES[name], "disabled", variables.get)["accept"] for name in SWITCHES}
    assert (accept["netfilter"], accept["seccomp"]) == (["lost_nat", "b", "open_firewall"], ["lost_nat", "b"])
    with pytest.raises(Refusal, match="must name the risks by role"):
        _requests.accepted([], {"accepted": ["open_firewall"]}, "netfilter")


@pytest.mark.parametrize(
    ("measured", "accept", "outcome"),
    [
        ([{"cpu_model": "AMD EPYC 7R13", "kernel": "6.1.112"}], [], None),
        ([{"cpu_model": "AMD EPYC 7R13", "kernel": 6.1}], [], None),
        ([{"cpu_model": "AMD EPYC 7R13", "kernel": "6.12.0"}, {"cpu_model": "Xeon", "kernel": "6.1.0"}], [], "skipped"),
        ([], [], "skipped"),
        ([], "lost_nat, Other_Hardware", None),
    ],
)
def test_a_decision_holds_for_one_cpu_model_on_one_kernel_series(measured, accept, outcome):
    survey = {"machine": MACHINE, "plans": {"seccomp": {}}, "refusals": {}}
    assert _roll_out.admission(survey, {"measured_on": measured}, accept).get("outcome") == outcome


def drifting(previewed=False, lost=False, named=("netfilter",), refusals=None, state="disabled"):
    drift = {"summary": "none", "problems": [], "lost": lost, "request": {"state": "nftables"}}
    survey = {
        "machine": MACHINE,
        "plans": {name: {"undoes": False, "state": state} for name in named},
        "refusals": refusals or {},
    }
    return {**survey, "drift": {"netfilter": drift}, "unconfirmed": [], "previewed": previewed}


@pytest.mark.parametrize("previewed", [True, False])
@pytest.mark.parametrize(
    ("report", "fails"),
    [
        ({"outcome": "skipped", "reason": "Other hardware."}, False),
        ({"outcome": "untouched", "reason": "Refused."}, True),
        ({"outcome": "untouched"}, False),
    ],
)
def test_no_skip_or_refusal_hides_drift(previewed, report, fails):
    shown = _drift.with_drift(report, drifting(previewed), {}, {})
    assert (shown["outcome"], _roll_out.is_failure(shown)) == ("drifted", fails)
    assert "netfilter has left the state in its journal (nftables)" in shown["reason"]
    assert report.get("reason", "") in shown["reason"]


def test_a_failure_does_not_hide_that_the_firewall_is_lost():
    shown = _drift.with_drift({"outcome": "undone", "reason": "It broke."}, drifting(lost=True), {}, {})
    assert "Its rules are not all in force" in shown["reason"]


@pytest.mark.parametrize(("named", "outcome"), [("netfilter", "done"), ("seccomp", "drifted")])
def test_a_run_ends_only_the_drift_of_the_switches_that_it_names(named, outcome):
    shown = _drift.with_drift({"outcome": "done"}, drifting(named=[named]), {}, {named: {"departures": []}})
    assert (shown["outcome"], _roll_out.is_failure(shown)) == (outcome, False)


@pytest.mark.parametrize(
    ("survey", "admission", "mended"),
    [
        (drifting(lost=True), {"outcome": "skipped"}, True),
        (drifting(lost=True, named=["seccomp"]), {}, True),
        (drifting(lost=True, state="nftables"), {}, True),
        (drifting(lost=True), {}, False),
        (drifting(lost=False), {"outcome": "skipped"}, False),
        (drifting(lost=True, previewed=True), {"outcome": "skipped"}, False),
        ({"unreachable": True}, {"outcome": "lost"}, False),
    ],
)
def test_a_lost_firewall_is_mended_where_the_run_would_not_see_to_it(survey, admission, mended):
    assert _drift.to_mend(survey, admission) == ({"netfilter": {"state": "nftables"}} if mended else {})


@pytest.mark.parametrize(("failure", "outcome"), [(None, "skipped"), ("It broke.", "drifted")])
def test_a_mend_that_fails_fails_the_run(failure, outcome):
    mending = {"requests": {"netfilter": {}}, "failure": failure}
    shown = _drift.with_drift({"outcome": "skipped", "reason": "Other hardware."}, drifting(lost=True), mending, {})
    assert (shown["outcome"], _roll_out.is_failure(shown)) == (outcome, bool(failure))


def test_a_host_that_cannot_be_read_is_not_passed_as_free_of_drift():
    variables = {"well": answer(), "gone": {"__inspect_answer": {"unreachable": True}}}
    assert _inspection.unproven(["well"], variables) == ""
    assert _inspection.unproven(["well", "gone"], variables) == "Could not be checked for drift: gone."


def test_a_skipped_hosts_refusal_stops_nothing():
    survey = {"machine": MACHINE, "plans": {}, "refusals": {"seccomp": "No."}}
    assert not _roll_out.is_failure(_roll_out.admission(survey, {"measured_on": []}, []))
    assert _roll_out.is_failure(_roll_out.admission(survey, None, []))


def test_only_what_this_run_may_have_changed_is_touched():
    waiting = {"changed": False, "pending": {**NOTHING, "restart": ["api"]}}
    latest = {
        "changed": {"changed": True},
        "broke": {"failed": True},
        "cut": {"unreachable": True},
        "locked out": {"failed": True, "refused": True},
        "not called": {"changed": False},
        "checked": {"changed": True, "previewed": True},
        "idle": {"unreachable": True},
        "waiting": waiting,
    }
    survey = {"plans": {name: {"idle": name == "idle"} for name in latest}}
    assert _way_back.touched(survey, latest, {"waiting": waiting}, NOTHING) == ["changed", "broke", "cut"]
    for due in ({"restart": ["api"]}, {"reboot": True}):
        assert _way_back.touched(survey, latest, {"waiting": waiting}, {**NOTHING, **due})[-1] == "waiting"


plans = st.fixed_dictionaries({"protects": st.booleans(), "way_back": st.lists(st.integers(), max_size=2)})


@given(st.dictionaries(st.sampled_from(list(SWITCHES)), plans), st.booleans())
def test_the_rounds_take_each_way_back_in_order_and_weaken_nothing_without_cause(by_switch, harmed):
    rounds = _way_back.rounds({"plans": by_switch}, list(by_switch), harmed)
    for name, plan in by_switch.items():
        expected = plan["way_back"] if harmed or not plan["protects"] else []
        assert [one[name] for one in rounds if name in one] == expected
    assert all(rounds)


@pytest.mark.parametrize(
    ("stage", "touched", "rounds", "outcome", "sound"),
    [
        ("reaching", ["a"], [], "lost", False),
        ("undoing", ["a"], [{"a": {}}], "failed", False),
        ("checking", ["a"], [{"a": {}}], "undone", False),
        ("ended", ["a"], [{"a": {}}], "undone", True),
        ("ended", ["a", "b"], [{"a": {}}], "failed", False),
        ("ended", [], [], "untouched", False),
    ],
)
def test_a_host_serves_again_only_when_all_is_undone_and_healthy(stage, touched, rounds, outcome, sound):
    survey = {"plans": {name: {"protects": False} for name in touched}}
    ending = _way_back.ending(stage, ["First.", "Second."], touched, rounds, [], survey)
    assert (ending["outcome"], ending["sound"]) == (outcome, sound)


@pytest.mark.parametrize(("rounds", "reverted"), [([{"netfilter": {}}], []), ([], ["netfilter"])])
def test_an_undone_restore_says_that_the_protection_is_off(rounds, reverted):
    survey = {"plans": {"netfilter": {"protects": True}}}
    ending = _way_back.ending("ended", ["First."], ["netfilter"], rounds, reverted, survey)
    assert (ending["outcome"], "protection of netfilter is still off" in ending["reason"]) == ("undone", True)


def test_the_summary_names_every_host_that_needs_attention():
    outcomes = ["done"] * 500 + ["pending"] * 40 + ["lost"] + [None] * 459
    variables = {f"h{n}": {"__switch_report": {"outcome": one} if one else {}} for n, one in enumerate(outcomes)}
    variables["h540"]["__switch_report"].update(reason="Gone.", stays=True)
    title, done, pending, lost, untouched, *advice = _summary.summary(list(variables), variables, "apply", False)
    assert (title, lost.split()) == ("apply stopped:", ["lost", "1", "h540"])
    assert (done.endswith("and 480 more"), untouched.endswith("and 439 more"), pending.count(", ")) == (True, True, 39)
    assert advice[2].endswith("hotpath.linux.restore -e hotpath_hosts=h540")


def test_a_tasks_file_is_sought_beside_the_playbook_then_in_the_working_directory(tmp_path, monkeypatch):
    for name in ("book/both.yml", "both.yml", "here.yml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    found = [_settings.tasks_file(name, "x", f"{tmp_path}/book") for name in ("both.yml", "here.yml", None)]
    assert found == [f"{tmp_path}/book/both.yml", f"{tmp_path}/here.yml", ""]
    with pytest.raises(Refusal, match=r"hotpath_drain_tasks names gone\.yml"):
        _settings.tasks_file("gone.yml", "hotpath_drain_tasks", str(tmp_path))


def test_a_tasks_file_is_never_one_of_our_own_playbooks(tmp_path, monkeypatch):
    ours = str(Path("playbooks").absolute())
    (tmp_path / "restore.yml").touch()
    monkeypatch.chdir(tmp_path)
    assert _settings.tasks_file("restore.yml", "x", ours) == f"{tmp_path}/restore.yml"
