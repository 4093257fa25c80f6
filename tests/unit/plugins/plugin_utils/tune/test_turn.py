"""What a failure leaves of the canaries."""

import pytest

from plugins.module_utils._core.errors import HostError, Reverted, Unreachable
from plugins.plugin_utils._tune import scheduler
from plugins.plugin_utils._tune.decision import decision
from plugins.plugin_utils._tune.log.model import Failed, Moving
from plugins.plugin_utils._tune.running import session
from tests.support import tunings
from tests.support.tunings import NOW, Tuning, canary, sampling
from tests.unit.model_host import CONFINED, MACHINE, OWN, REBOOTS, RECREATES, RESTARTS, Fuse, ModelHost, at

MEASUREMENT = tunings.measurement
ILL = HostError("It is ill.")


def pair(steps="seccomp,netfilter", **effects):
    return Tuning(**{name: sampling(steps, ModelHost(**effects), hotpath_pairs=2) for name in "ab"})


def evidence(tuning, step, name="a"):
    return tuning.standing.canaries[name].evidence[step]


def test_a_failure_stops_every_canary_and_its_undo_makes_the_container_as_it_was_found():
    tuning = pair("seccomp", seccomp=RECREATES)
    tuning.watch(Fuse(ILL, 1, at("run_tasks", "during"))).run()
    a, b = (one.host for one in tuning.canaries.values())
    assert (a.containers, a.switched, b.made("switch")) == ({"web": CONFINED}, set(), [])
    assert (tuning.failures, tuning.in_hand, str(ILL) in tuning.problem) == ([("a", "seccomp")], {}, True)
    assert (tuning.standing.finished, evidence(tuning, "seccomp").verdict.verdict) == (None, "invalid")


def test_no_sample_is_taken_while_an_unplanned_reboot_is_pending():
    tuning = pair("seccomp")
    tuning.asked["a"] = Tuning(a=sampling("seccomp", hotpath_pairs=2, hotpath_allow_reboot=False)).asked["a"]
    host = tuning.canaries["a"].host
    tuning.watch(lambda call, _: call == "sample" and host.effects.update(seccomp=REBOOTS)).run()
    assert [sample.side for sample in evidence(tuning, "seccomp").samples] == ["before"]
    assert ("reboot" in tuning.problem, host.switched, host.boots) == (True, set(), 0)


def test_no_sample_is_taken_on_another_kernel():
    tuning = pair("seccomp", seccomp=REBOOTS)
    host = tuning.canaries["a"].host

    def upgrade(call, dummy):
        if call == "reboot":
            host.machine = ModelHost({"kernel": "6.13"}).machine

    tuning.watch(upgrade).run()
    assert (MACHINE.kernel in tuning.problem, "6.13" in tuning.problem) == (True, True)
    assert (evidence(tuning, "seccomp").samples, host.switched) == ([], set())


def fails_to_keep(tuning, name):
    """The canary's first call fails once there is a verdict."""
    tuning.canaries[name].host.hook = Fuse(
        ILL, 0, lambda call, _: call == "switch" and evidence(tuning, "netfilter", name).verdict
    )
    return tuning.run()


def test_a_failure_to_keep_a_step_takes_it_from_the_canaries_that_have_kept_it():
    tuning = fails_to_keep(pair("netfilter"), "b")
    assert ("netfilter", "nftables") in tuning.canaries["a"].host.asked()[-2:]
    assert tuning.switched == {"a": set(), "b": set()}
    assert (tuning.failures, tuning.in_hand) == ([("b", "total")], {})


def test_a_failed_total_takes_all_steps_from_all_canaries_and_keeps_their_samples():
    tuning = pair()
    tuning.watch(Fuse(ILL, 21, at("sample"))).run()
    assert tuning.failures == [("b", "total")]
    assert tuning.switched == {"a": set(), "b": set()}
    assert [len(evidence(tuning, step, name).samples) for name in "ab" for step in ("seccomp", "netfilter")] == [4] * 4
    assert tuning.standing.kept("a") == tuning.standing.kept("b") == ()


def test_a_failed_step_leaves_those_kept_before_it_and_names_them():
    tuning = pair()
    tuning.watch(Fuse(ILL, 9, at("sample"))).run()
    assert tuning.switched == {"a": {"seccomp"}, "b": set()}
    assert (tuning.standing.kept("a"), tuning.in_hand, "seccomp on a" in tuning.problem) == (("seccomp",), {}, True)


def test_while_the_failed_canary_may_be_down_the_others_are_named_and_not_restarted():
    tuning = pair(seccomp=RESTARTS)
    a, b = (one.host for one in tuning.canaries.values())
    calls = []

    def vanish(*_):
        if not b.gone and tuning.results and evidence(tuning, "total", "b").samples:
            b.gone, calls[:] = True, a.calls

    b.hook = vanish
    tuning.run()
    assert a.calls == calls
    assert tuning.in_hand == dict.fromkeys("ab", ("seccomp", "netfilter"))
    assert all(f"seccomp, netfilter on {name}" in tuning.problem for name in "ab")


def test_the_others_wait_until_the_failed_canary_is_put_back():
    standing = pair().plan().standing
    for event in (Moving("a", ("seccomp",)), Moving("b", ("seccomp",)), Failed("b", "seccomp", "It is ill.")):
        standing.take(event)
    assert [scheduler.turns(standing, name) for name in "ab"] == [0, 1]


def test_a_way_back_that_the_host_has_reverted_is_not_taken_for_done():
    tuning = Tuning(a=canary("netfilter"))
    host = tuning.canaries["a"].host
    host.hook = Fuse(Reverted("It was not confirmed."), 0, lambda *point: point == ("switch", "before") and host.stored)
    tuning.run()
    assert (tuning.failures, tuning.in_hand, host.switched) == ([("a", "netfilter")], {}, set())


@pytest.mark.parametrize("call", ["switch", "boot_id", "sample"])
def test_one_dropped_connection_does_not_leave_the_firewall_off(call):
    tuning = Tuning(a=canary("netfilter", netfilter_state="disabled"))
    host = tuning.canaries["a"].host
    tuning.watch(Fuse(Unreachable("The connection broke."), 0, lambda name, _: name == call and host.stored)).run()
    assert ("The connection broke." in tuning.problem, host.switched) == (True, set())


def test_a_step_that_is_put_back_stays_back_though_the_service_is_still_ill():
    tuning = Tuning(a=canary("netfilter", hotpath_health_url="http://api/"))
    host = tuning.canaries["a"].host

    def fall_ill(call, dummy):
        if call == "sample" and host.stored:
            host.ailment = lambda _: "unhealthy"
            raise ILL

    tuning.watch(fall_ill).run()
    assert host.switched == set()
    assert (tuning.failures, tuning.standing.failures[-1].halts) == ([("a", "netfilter"), ("a", None)], True)
    assert "health_url" not in host.made("switch")[-1][2], "or the host's timer would revert the way back"


def test_a_canary_that_ansible_has_dropped_halts_the_tuning():
    standing = pair().plan().standing
    standing.take(Moving("b", ("seccomp",)))
    assert [(type(one), one.halts) for one in session.between_rounds(standing, ["a"], NOW)] == [(Failed, True)]
    assert (session.between_rounds(standing, ["a"], NOW), scheduler.turns(standing, "a")) == ([], 0)
    assert "seccomp on b" in session.problem(standing)


def losing_its_backend(step, **variables):
    """With the step, the service answers a short error with status 200, and does so 22 times as fast."""
    tuning = Tuning(a=canary(step, **variables))
    tuning.size = lambda in_force: 47 if in_force else 4011
    return tuning.run(lambda _, switched: 22_000 if switched else 1000)


@pytest.mark.parametrize("keep", ["paying", "all"])
@pytest.mark.parametrize("step", ["seccomp", "netfilter"])
def test_a_step_that_is_fast_because_it_answers_an_error_is_invalid_and_undone(step, keep):
    tuning = losing_its_backend(step, hotpath_keep=keep)
    verdict = evidence(tuning, step).verdict
    assert (verdict.verdict, verdict.gain_percent, tuning.switched) == ("invalid", None, {"a": set()})
    assert all(named in tuning.problem for named in ("GET /", "4,011", "47 ", "hotpath_compare_answers"))
    assert (len(tuning.loads), tuning.slices) == (2, []), "the first pair shows it"
    assert decision(tuning.standing)["hotpath_decision"]["rejected"] == [step]


def editing_the_fast_side(monkeypatch, edit):
    def measurement(asked, rate=1000, *others):
        measured = MEASUREMENT(asked, rate, *others)
        for answer in measured.sent.values():
            answer["bytes_per_answer"] = None
            if rate > 1000:
                edit(answer)
        return measured

    monkeypatch.setattr(tunings, "measurement", measurement)


def test_an_error_that_comes_only_under_load_shows_without_the_mean_size(monkeypatch):
    editing_the_fast_side(monkeypatch, lambda answer: answer["answers"][0].update(least_bytes=47))
    tuning = Tuning(a=canary("seccomp")).run()
    assert (tuning.failures, "47 to 4,011" in tuning.problem) == ([("a", "seccomp")], True)
    assert tuning.switched == {"a": set()}


def test_a_step_that_makes_requests_fail_within_the_budget_is_not_kept(monkeypatch):
    editing_the_fast_side(monkeypatch, lambda answer: answer["runs"][0].update(failed=500))
    tuning = Tuning(a=canary("seccomp", benchmark_max_error_percent=5)).run()
    assert "4.00%" in evidence(tuning, "seccomp").verdict.reason
    assert tuning.switched == {"a": set()}


def test_a_service_that_the_load_kills_makes_the_step_invalid():
    tuning = Tuning(a=canary([OWN], hotpath_services="api.service,worker.service"))
    host, dead = tuning.canaries["a"].host, set()
    running = host.running
    host.running = lambda services, containers: running(set(services) - dead, containers)
    tuning.watch(lambda call, _: call == "sample" and host.own and dead.add("worker.service")).run()
    assert "worker.service" in tuning.problem
    assert (evidence(tuning, "mine").verdict.verdict, host.own) == ("invalid", set())


def test_a_step_may_change_the_answers_where_that_is_meant():
    tuning = losing_its_backend("seccomp", hotpath_compare_answers=False)
    assert (tuning.problem, tuning.switched) == ("", {"a": {"seccomp"}})
