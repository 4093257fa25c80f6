"""apply and restore: who takes part, draining, and drift."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import HostError
from plugins.module_utils._core.plan import Pending
from plugins.plugin_utils._change import roll_out
from plugins.plugin_utils._change.model import Drift, Other
from plugins.plugin_utils._input.variables import Variables
from tests.unit.model_host import MACHINE, RESTARTS, Fuse, Killed, ModelHost, ModelTarget, at, perform

pytestmark = pytest.mark.usefixtures("scratch")
BROKE = HostError("It broke.")
SECCOMP = {"seccomp_state": "disabled", "hotpath_allow_restart": True, "hotpath_health_url": "http://api/"}
DRAINING = SECCOMP | {"hotpath_drain_tasks": __file__, "hotpath_undrain_tasks": roll_out.__file__}
ELSEWHERE = {"hotpath_decision": {"measured_on": [{"cpu_model": "EPYC", "kernel": "6.12"}]}}


def batch(hosts, typed, playbook="apply"):
    """Whether the run stops, and each host's report."""
    roll_out.forget()
    return next_batch(hosts, typed, playbook)


def next_batch(hosts, typed, playbook):
    for name, host in hosts.items():
        roll_out.admit(ModelTarget(host), name, playbook, Variables(typed))
    for name, host in hosts.items():
        perform(roll_out.RollOutJob.of(name), host)
    roll_out.close_batch()
    return roll_out.is_held(), *map(roll_out.REPORTS.require, hosts)


def in_turn(hosts, typed, playbook="apply", size=1):
    """Each host's outcome, after batches of that size."""
    named = {f"web{number}": host for number, host in enumerate(hosts)}
    roll_out.forget()
    for start in range(0, len(hosts), size):
        some = dict(list(named.items())[start : start + size])
        if next_batch(some, typed | {"ansible_play_hosts_all": list(named)}, playbook)[0] and playbook == "apply":
            break
    return [(roll_out.REPORTS.get(name) or roll_out.UNREACHED).outcome.status for name in named]


def run(host, typed, playbook="apply"):
    stops, report = batch({"web": host}, typed, playbook)
    assert stops == (report.stops and playbook == "apply") or host.check_mode
    return report


def course(host):
    names = {__file__: "drain", roll_out.__file__: "undrain"}
    calls = host.made("run_tasks", "restart", "health_fault")
    return [names[call[1].file] if call[0] == "run_tasks" else call[0] for call in calls]


def drifting(lost=False, check_mode=False):
    host = ModelHost()
    host.drift = {
        "netfilter": Drift("none", ["A table is gone."], lost, {"state": "nftables", "untracked_ports": [80]})
    }
    host.check_mode = check_mode
    return host


def test_a_host_is_drained_while_it_changes_and_not_when_there_is_nothing_to_do():
    host = ModelHost(seccomp=RESTARTS)
    for dummy in range(2):
        report = run(host, DRAINING)
        assert (report.outcome.status, report.fails, report.drained, host.drained) == ("done", False, False, False)
    assert course(host) == ["drain", "restart", "health_fault", "undrain", "health_fault"]


def test_a_check_drains_and_changes_nothing():
    host = ModelHost(seccomp=RESTARTS)
    host.check_mode = True
    assert (run(host, DRAINING).outcome.status, [call[0] for call in host.calls]) == ("would change", ["survey"])


@pytest.mark.parametrize(("ill", "drained"), [(bool, False), (lambda _: True, True)])
def test_a_host_that_was_undone_serves_again_only_if_it_is_healthy(ill, drained):
    host = ModelHost()
    host.ailment = lambda in_force: ill(in_force) and "unhealthy"
    report = run(host, DRAINING)
    assert (report.outcome.status, report.stops, report.drained, host.drained) == ("undone", True, drained, drained)
    assert ("undrain" in course(host)) != drained


@pytest.mark.parametrize(("after", "status", "switched"), [(0, "untouched", set()), (1, "failed", {"seccomp"})])
def test_where_the_users_tasks_fail_the_host_stays_drained_until_a_run_finds_it_healthy(after, status, switched):
    host = ModelHost()
    host.hook = Fuse(BROKE, after, at("run_tasks"))
    report = run(host, DRAINING)
    assert (report.outcome.status, report.stops, report.drained, host.switched) == (status, True, True, switched)
    assert report.outcome.reason.endswith("It broke.")
    assert (run(host, DRAINING).drained, host.drained, course(host)[-1]) == (False, False, "undrain")


def test_a_host_that_ansible_drops_in_the_users_tasks_is_lost_and_stops_the_run():
    host = ModelHost()
    host.hook = Fuse(Killed, 0, at("run_tasks"))
    with pytest.raises(Killed):
        run(host, DRAINING)
    report = roll_out.REPORTS.require("web")
    roll_out.close_batch()
    assert (report.outcome.status, report.drained, roll_out.is_held()) == ("lost", True, True)


@pytest.mark.parametrize(
    ("trouble", "status"), [({"refusals": {"seccomp": "No."}}, "untouched"), ({"gone": True}, "lost")]
)
def test_one_host_that_is_refused_or_lost_holds_its_whole_batch(trouble, status):
    well, other = ModelHost(), ModelHost()
    vars(other).update(trouble)
    stops, first, second = batch({"well": well, "other": other}, SECCOMP)
    assert (stops, first, well.asked()) == (True, roll_out.UNREACHED, [])
    assert (second.outcome.status, second.fails) == (status, True)
    assert run(well, SECCOMP).outcome.status == "done", "the next roll-out is not held"


@pytest.mark.parametrize("trouble", [{"refusals": {"seccomp": "No."}}, {"gone": True}])
def test_a_host_that_is_refused_or_lost_holds_up_no_other_restore(trouble):
    well, other = (ModelHost().having(seccomp="disabled") for dummy in range(2))
    vars(other).update(trouble)
    stops, first, second = batch({"other": other, "well": well}, {}, "restore")
    assert (stops, first.fails, second.outcome.status, well.switched) == (False, True, "done", set())


def test_a_switch_that_is_refused_holds_up_no_other_restore():
    host = ModelHost().having(netfilter="disabled", network_path="tuned")
    host.refusals["network_path"] = "Its journal is damaged."
    report = run(host, DRAINING, "restore")
    assert (host.switched, report.drained) == ({"network_path"}, False)
    assert (report.outcome.status, report.fails, report.stops) == ("failed", True, False)
    assert report.outcome.reason.startswith("network_path: Its journal is damaged.")


@pytest.mark.parametrize(
    ("playbook", "state", "fails"), [("restore", None, True), ("apply", "original", True), ("apply", "disabled", False)]
)
def test_a_protection_that_is_still_off_for_want_of_a_restart_fails_the_run(playbook, state, fails):
    host = ModelHost(seccomp=RESTARTS).having(**{"seccomp": "disabled"} if fails else {})
    report = run(host, {"seccomp_state": state}, playbook)
    assert (report.outcome.status, report.fails, report.stops) == ("pending", fails, False)


@pytest.mark.parametrize("typed", [{"hotpath_allow_restart": True}, DRAINING], ids=["dies", "stays drained"])
def test_a_host_counts_against_a_restore_only_in_the_run_that_took_it_out_of_service(typed):
    host = ModelHost(seccomp=RESTARTS).having(seccomp="disabled")
    host.ailment = lambda in_force: "unhealthy" if typed is DRAINING else None if in_force else "dies"
    assert [run(host, typed, "restore").stops for dummy in range(2)] == [True, False]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"seccomp_state": "of"}, "seccomp"),
        ({"seccomp_state": None}, "_state"),
        ({"hotpath_health_retries": "many"}, "hotpath_health_retries"),
        ({"hotpath_health_url": "api/health"}, "hotpath_health_url"),
        ({"hotpath_drain_tasks": "gone.yml"}, "gone.yml"),
    ],
)
def test_a_bad_variable_is_the_reason_why_a_host_is_untouched(typed, cause):
    host = ModelHost()
    report = run(host, SECCOMP | typed)
    assert (report.outcome.status, report.fails, host.calls) == ("untouched", True, [])
    assert cause in report.outcome.reason


@pytest.mark.parametrize(
    ("measured", "accept", "status"),
    [
        ([(f" {MACHINE.cpu_model} ", "6.12.112")], [], "done"),
        ([(MACHINE.cpu_model, "6.1.0"), ("EPYC", "6.12.0")], [], "skipped"),
        ([], [], "skipped"),
        ([], "lost_nat, Other_Hardware", "done"),
    ],
)
def test_a_decision_holds_for_one_cpu_model_on_one_kernel_series(measured, accept, status):
    host, machines = ModelHost(), [{"cpu_model": model, "kernel": kernel} for model, kernel in measured]
    report = run(host, SECCOMP | {"hotpath_decision": {"measured_on": machines}, "hotpath_accept": accept})
    assert (report.outcome.status, report.fails, bool(host.switched)) == (status, False, status == "done")


def test_a_skipped_hosts_refusal_stops_nothing():
    host = ModelHost()
    host.refusals["seccomp"] = "No."
    assert (run(host, SECCOMP | ELSEWHERE).stops, run(host, SECCOMP).stops) == (False, True)


def test_a_decision_that_keeps_nothing_says_so_on_any_hardware():
    host = ModelHost()
    outcome = run(host, SECCOMP | {"hotpath_decision": {"rejected": ["seccomp"]}}).outcome
    assert (outcome.status, host.asked(), "decision" in outcome.reason) == ("done", [], True)


def test_restore_undoes_every_switch_the_last_first_whatever_the_variables_ask():
    host = ModelHost().having(seccomp="disabled", netfilter="nftables", container_network="host", network_path="tuned")
    assert run(host, SECCOMP | ELSEWHERE, "restore").outcome.status == "done"
    first = [(name, "original") for name in ("netfilter", "container_network", "network_path", "seccomp")]
    assert (host.switched, host.asked()[:4]) == (set(), first)


def test_restore_calls_no_switch_that_has_nothing_to_undo():
    host = ModelHost(seccomp=RESTARTS).having(seccomp="disabled")
    assert run(host, SECCOMP, "restore").outcome.status == "done"
    assert (host.switched, host.asked()) == (set(), [("seccomp", "original")] * 2)


@pytest.mark.parametrize("check_mode", [True, False])
@pytest.mark.parametrize(
    ("typed", "refusals", "words", "fails"),
    [
        (ELSEWHERE, {}, "EPYC", False),
        ({}, {"seccomp": "No."}, "seccomp: No.", True),
        ({}, {}, "A table is gone.", False),
        ({"hotpath_fail_on_drift": "yes"}, {}, "A table is gone.", True),
    ],
)
def test_no_skip_refusal_or_change_of_another_switch_hides_drift(check_mode, typed, refusals, words, fails):
    host = drifting(check_mode=check_mode)
    host.refusals = refusals
    report = run(host, SECCOMP | typed)
    assert (report.outcome.status, report.fails, report.stops) == ("drifted", fails, bool(refusals))
    assert [word for word in ("netfilter", "nftables", words) if word not in report.outcome.reason] == []


def test_a_run_that_names_the_switch_ends_its_drift_unless_it_fails():
    assert run(drifting(), {"netfilter_state": "nftables"}).outcome.status == "done"
    host = drifting(lost=True)
    host.hook = Fuse(BROKE, 0, at("switch"))
    outcome = run(host, {"netfilter_state": "disabled"}).outcome
    assert (outcome.status, "A table is gone." in outcome.reason) == ("undone", True)


@pytest.mark.parametrize(("playbook", "status"), [("apply", "drifted"), ("restore", "done")])
def test_what_only_the_hosts_owner_can_settle_is_told_and_fails_nothing(playbook, status):
    host = ModelHost().having(netfilter="iptables_nft")
    host.departures["netfilter"] = ["rules.v4 was edited."]
    report = run(host, {"netfilter_state": "nftables"}, playbook)
    assert (report.outcome.status, report.outcome.reason, report.fails) == (status, "rules.v4 was edited.", False)


def test_a_change_that_waits_for_its_revert_shows_as_drift():
    host = ModelHost()
    host.unconfirmed = ["netfilter"]
    outcome = run(host, SECCOMP).outcome
    assert (outcome.status, "netfilter" in outcome.reason) == ("drifted", True)


@pytest.mark.parametrize(
    ("drift", "typed", "mended"),
    [
        ({"lost": True}, {"netfilter_state": "disabled"} | ELSEWHERE, True),
        ({"lost": True}, SECCOMP, True),
        ({"lost": True}, {"netfilter_state": "nftables"}, True),
        ({"lost": True}, {"netfilter_state": "disabled"}, False),
        ({"lost": False}, SECCOMP | ELSEWHERE, False),
        ({"lost": True, "check_mode": True}, SECCOMP | ELSEWHERE, False),
    ],
)
def test_a_lost_firewall_is_mended_first_unless_the_run_asks_for_another_state(drift, typed, mended):
    host = drifting(**drift)
    reason = run(host, typed).outcome.reason
    assert ("netfilter" in reason and "A table is gone." not in reason) == mended
    first = [(asked["state"], asked.get("untracked_ports")) for dummy, dummy, asked in host.made("switch")[:1]]
    assert (first == [("nftables", [80])]) == mended


def test_a_mend_that_fails_fails_the_run():
    host = drifting(lost=True)
    host.hook = Fuse(BROKE, 0, at("switch"))
    report = run(host, SECCOMP)
    assert (report.outcome.status, report.stops, report.fails, host.switched) == ("drifted", True, True, set())
    assert str(BROKE) in report.outcome.reason


def test_drift_that_a_mend_leaves_is_still_shown():
    host = drifting(lost=True)
    switch = host.switch
    host.switch = lambda name, asked: switch(name, asked) | {"departures": ["Its file differs."] * (name != "seccomp")}
    report = run(host, SECCOMP | {"hotpath_fail_on_drift": True})
    assert (report.outcome.status, report.fails) == ("drifted", True)
    assert report.outcome.reason.startswith("Its file differs.")


def troubled(trouble):
    host = ModelHost()
    host.gone, host.refusals = trouble == "lost", {"seccomp": "No."} if trouble == "untouched" else {}
    host.ailment = lambda in_force: trouble == "undone" and in_force and "unhealthy"
    return host


@given(st.lists(st.sampled_from(["done", "lost", "untouched", "undone"]), min_size=1, max_size=8), st.integers(0, 100))
def test_apply_goes_on_until_more_than_the_share_has_failed_and_leaves_no_failed_host_changed(troubles, percent):
    hosts = list(map(troubled, troubles))
    found = in_turn(hosts, SECCOMP | {"hotpath_max_failed_percent": f"{percent}%"})
    is_reached = [100 * (n - troubles[:n].count("done")) <= percent * len(hosts) for n in range(len(hosts))]
    assert found == [one if reached else "untouched" for one, reached in zip(troubles, is_reached, strict=True)]
    assert [bool(host.switched) for host in hosts] == [one == "done" for one in found]


@pytest.mark.parametrize(("percent", "rest"), [(50, "done"), (49.9, "untouched")])
def test_a_batch_is_changed_only_if_its_dead_hosts_are_within_the_share(percent, rest):
    hosts = list(map(troubled, ["lost", "done", "lost", "done"]))
    assert in_turn(hosts, SECCOMP | {"hotpath_max_failed_percent": percent}, size=4) == ["lost", rest] * 2


@pytest.mark.parametrize("typed", ["many", 101, -1, True])
def test_a_share_that_is_none_tolerates_nothing(typed):
    report = run(ModelHost(), SECCOMP | {"hotpath_max_failed_percent": typed})
    assert (report.stops, "hotpath_max_failed_percent must" in report.outcome.reason) == (True, True)


def dying_of_a_restore(dies=True):
    host = ModelHost(seccomp=RESTARTS).having(seccomp="disabled", netfilter="nftables")
    host.ailment = lambda in_force: "dies" if dies and "seccomp" not in in_force else None
    return host


def test_restore_goes_on_past_dead_hosts_and_past_one_that_it_breaks():
    hosts = [troubled("lost"), troubled("lost"), dying_of_a_restore(), dying_of_a_restore(False)]
    assert in_turn(hosts, {"hotpath_allow_restart": True}, "restore") == ["lost", "lost", "failed", "done"]


@pytest.mark.parametrize(("percent", "status", "left"), [(0, "pending", {"seccomp"}), (100, "failed", set())])
def test_a_restore_that_breaks_every_host_reaches_them_all_and_takes_only_two_down(percent, status, left):
    hosts = [dying_of_a_restore() for dummy in range(4)]
    found = in_turn(hosts, {"hotpath_allow_restart": True, "hotpath_max_failed_percent": percent}, "restore")
    assert (found, [host.in_force for host in hosts[2:]]) == (["failed"] * 2 + [status] * 2, [left] * 2)


def test_a_restore_whose_undrain_fails_does_not_drain_the_fleet():
    hosts = [dying_of_a_restore(False) for dummy in range(4)]
    for host in hosts:
        host.hook = Fuse(BROKE, 1, at("run_tasks"))
    assert in_turn(hosts, DRAINING, "restore") == ["failed", "failed", "untouched", "untouched"]
    assert [host.drained for host in hosts] == [True, True, False, False]


BOTH = SECCOMP | {"netfilter_state": "nftables"}


@pytest.mark.parametrize("typed", [["netfilter"], "netfilter", " Netfilter, network_path", ["hotpath.linux.netfilter"]])
def test_an_exception_leaves_its_switch_out_and_is_reported(typed):
    host = ModelHost()
    host.refusals["netfilter"] = "No."
    report = run(host, BOTH | {"hotpath_skip": typed, "hotpath_fail_on_drift": True})
    assert (host.switched, report.outcome.status, report.fails) == ({"seccomp"}, "done", False)
    assert report.exceptions[0] == "netfilter"


def test_a_host_that_is_excepted_from_everything_is_done_on_any_hardware():
    report = run(ModelHost(), SECCOMP | ELSEWHERE | {"hotpath_skip": "seccomp"})
    assert (report.outcome.status, report.outcome.reason) == ("done", "")


@pytest.mark.parametrize("typed", [{"hotpath_skip": "firewall"}, {"hotpath_skip": True}, {"hotpath_skips": "seccomp"}])
def test_a_slip_in_an_exception_gives_nothing_up(typed):
    host = ModelHost()
    assert ("hotpath_skip" in run(host, BOTH | typed).outcome.reason, host.calls) == (True, [])


@pytest.mark.parametrize(("playbook", "typed"), [("restore", {}), ("apply", {"seccomp_state": "original"})])
def test_no_exception_keeps_a_protection_from_coming_back(playbook, typed):
    host = ModelHost().having(seccomp="disabled")
    report = run(host, typed | {"hotpath_skip": "seccomp"}, playbook)
    assert (host.switched, report.exceptions) == (set(), ())


def with_other(host, name, other):
    survey = host.survey
    host.survey = lambda *asked, **how: replace(survey(*asked, **how), others={name: other})
    return host


def test_an_exception_that_is_switched_already_is_not_passed_as_protected():
    host = with_other(ModelHost(), "netfilter", Other("disabled", Pending()))
    assert "has set it to disabled" in run(host, BOTH | {"hotpath_skip": "netfilter"}).outcome.reason


@pytest.mark.parametrize(("effects", "fails"), [({}, True), ({"seccomp": RESTARTS}, False)])
def test_work_that_is_pending_outside_the_run_is_drift_unless_the_run_has_done_it(effects, fails):
    host = with_other(ModelHost(**effects), "syscall_audit", Other("disabled", Pending(restart=["api"])))
    report = run(host, SECCOMP | {"hotpath_fail_on_drift": True})
    assert (report.fails, "syscall_audit" in report.outcome.reason) == (fails, fails)


@pytest.mark.parametrize("is_strict", [True, False])
@pytest.mark.parametrize(
    ("typed", "check_mode", "status"),
    [({}, True, "would change"), (ELSEWHERE, False, "skipped"), ({"hotpath_allow_restart": False}, False, "pending")],
)
def test_a_host_that_lacks_what_was_asked_fails_on_request_and_stops_nothing(typed, check_mode, status, is_strict):
    host = ModelHost(seccomp=RESTARTS)
    host.check_mode = check_mode
    report = run(host, SECCOMP | typed | {"hotpath_fail_on_drift": is_strict})
    assert (report.outcome.status, report.fails, report.stops) == (status, is_strict, False)


def test_a_host_that_has_it_all_is_done_and_is_told_that_the_decision_has_aged():
    report = run(ModelHost().having(seccomp="disabled"), SECCOMP | ELSEWHERE | {"hotpath_fail_on_drift": True})
    assert (report.outcome.status, report.fails, "measured on EPYC" in report.outcome.reason) == ("done", False, True)


@pytest.mark.parametrize(("is_allowed", "status"), [(True, "would change"), (False, "pending")])
def test_a_check_asks_for_no_permission_that_it_has(is_allowed, status):
    host = ModelHost(seccomp=RESTARTS)
    host.switch("seccomp", {"state": "disabled"})
    host.check_mode = True
    outcome = run(host, SECCOMP | {"hotpath_allow_restart": is_allowed}).outcome
    assert (outcome.status, "hotpath_allow_restart" in outcome.reason) == (status, not is_allowed)
    assert "a restart of api" in outcome.reason


@pytest.mark.parametrize(("listed", "is_refused"), [(["mds"], True), (["mds", "tsa"], False), (None, False)])
def test_a_vulnerability_that_no_canary_had_is_not_left_open_unasked(listed, is_refused):
    host = ModelHost()
    returned = host._returned
    host._returned = lambda *asked: returned(*asked) | {"opens": ["mds", "tsa"]}
    canary = replace(MACHINE, vulnerabilities=listed).for_comparing()
    report = run(host, {"cpu_mitigations_state": "disabled", "hotpath_decision": {"measured_on": [canary]}})
    assert (report.fails, "add tsa to accept" in report.outcome.reason, not host.switched) == (is_refused,) * 3


def test_a_rejected_switch_that_is_still_off_is_named_and_the_advice_undoes_it():
    host = with_other(ModelHost().having(seccomp="disabled"), "seccomp", Other("disabled", Pending()))
    typed = SECCOMP | {"hotpath_decision": {"rejected": ["seccomp"], "measured_on": [MACHINE.for_comparing()]}}
    assert "-e seccomp_state=original" in run(host, typed).outcome.reason
    assert (run(host, typed | {"seccomp_state": "original"}).outcome.status, host.switched) == ("done", set())


def test_a_decision_that_was_given_without_its_at_sign_is_not_passed_over():
    host = ModelHost()
    assert ("-e @decision.yml" in run(host, SECCOMP | {"_raw_params": "decision.yml"}).outcome.reason, host.calls) == (
        True,
        [],
    )
