"""What a later run makes of a tuning that has not finished. Each step takes four samples on each canary."""

import time
from dataclasses import replace

import pytest

from plugins.module_utils._core.errors import HostError, Refusal
from plugins.plugin_utils._change.model import Journalled, SwitchPlan
from plugins.plugin_utils._tune.log.model import TOTAL, Discarded
from plugins.plugin_utils._tune.planning import resuming
from tests.support.tunings import Tuning, canary, sampling
from tests.unit.model_host import RECREATES, RESTARTS, Effect, Fuse, ModelHost, at

MOMENT = {"boot_id": "boot", "seconds_since_boot": 1.5}
LATER = MOMENT | {"seconds_since_boot": 99}


def killed(samples, names="a", steps="seccomp,netfilter"):
    return Tuning(**{name: sampling(steps, hotpath_pairs=2) for name in names}).killed(samples)


def progress(tuning, name="a"):
    evidence = tuning.standing.canaries[name].evidence
    return [len(evidence[step].samples) for step in (*tuning.standing.step_names, TOTAL)]


def test_a_run_first_puts_back_all_that_the_last_one_switched_and_drops_half_a_pair():
    earlier = Tuning(a=sampling(hotpath_pairs=2)).killed_while_on(TOTAL)
    assert earlier.switched == {"a": {"seccomp", "netfilter"}}
    again = earlier.again().plan()
    assert earlier.canaries["a"].host.asked()[-2:] == [("netfilter", "original"), ("seccomp", "original")]
    assert (again.switched, progress(again), again.results.tuning) == ({"a": set()}, [4, 4, 0], earlier.results.tuning)
    assert again.standing.resumed == [again.now]
    assert progress(killed(7).again().plan()) == [4, 2, 0]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"hotpath_pairs": 4}, "(pairs)"),
        ({"benchmark_connections": 32}, "(connections)"),
        ({"netfilter_untracked_ports": 80}, "(netfilter_untracked_ports)"),
        ({"hotpath_steps": "cpu_mitigations"}, "steps"),
    ],
)
def test_samples_of_another_set_up_are_not_resumed_and_nothing_stays_switched(change, cause):
    earlier = killed(6)
    again = earlier.again(a=earlier.canaries["a"].asking(**change)).plan()
    (remark,) = again.remarks
    assert cause in remark
    assert (any(progress(again)), again.switched) == (False, {"a": set()})


def test_samples_of_another_kernel_are_not_resumed():
    earlier = killed(6)
    host = earlier.canaries["a"].host
    host.machine = replace(host.machine, kernel="7")
    again = earlier.again().plan()
    assert ("kernel" in again.remarks[0], progress(again)) == (True, [0, 0, 0])


def test_a_setting_that_affects_no_figure_may_change():
    earlier = killed(6)
    assert progress(earlier.again(a=earlier.canaries["a"].asking(benchmark_startup_timeout=9)).plan()) == [4, 2, 0]


@pytest.mark.parametrize(("step", "left"), [("seccomp", "seccomp"), ("netfilter", "seccomp, netfilter")])
def test_a_canary_that_is_switched_cannot_be_left_out(step, left):
    with pytest.raises(Refusal, match=f" {left} .*on a"):
        Tuning(Tuning(a=sampling()).killed_while_on(step).stored, b=canary()).plan()


@pytest.mark.parametrize(("hours", "kept"), [(23, [4, 2, 0]), (25, [0, 0, 0]), (2 * 365 * 24, [0, 0, 0])])
def test_samples_expire_after_a_day(hours, kept):
    again = killed(6).again()
    again.now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 3600 * hours))
    assert progress(again.plan()) == kept
    assert any("24 hours" in remark for remark in again.remarks) == (hours > 24)
    assert (again.run().problem, len(again.loads)) == ("", 12 - sum(kept))


def test_a_resumed_tuning_keeps_its_order_whatever_seed_the_run_has_drawn():
    whole, again = Tuning(a=sampling()).run(), Tuning(a=sampling()).killed(2).again()
    again.seed = "another"
    assert [load.side for load in again.run().loads] == [load.side for load in whole.loads[2:]]


@pytest.mark.parametrize("effect", [RESTARTS, Effect(changes=("Another.",)), Effect(changes=())])
def test_a_step_that_does_something_else_now_starts_again_and_so_do_all_later_ones(effect):
    earlier = killed(18, "ab")
    fresh = earlier.canaries["b"]
    again = earlier.again(b=replace(fresh, host=ModelHost(seccomp=effect))).plan()
    assert (progress(again, "a"), progress(again, "b")) == ([4, 0, 0], [0, 0, 0])
    assert Discarded("a", "netfilter") in again.results.log
    alone = Tuning(b=replace(fresh, host=ModelHost(seccomp=effect))).plan()
    assert again.standing.canaries["b"].plan == alone.standing.canaries["b"].plan
    assert again.run().problem == ""


def test_a_step_that_no_canary_changes_any_more_alters_every_interval():
    earlier = killed(6)
    again = earlier.again(a=replace(earlier.canaries["a"], host=ModelHost(netfilter=Effect(changes=())))).plan()
    assert (progress(again), again.results.tuning) == ([0, 0, 0], earlier.results.tuning)


def test_a_resumed_step_has_the_fresh_plan():
    earlier = killed(2, steps="seccomp")
    earlier.canaries["a"].host.effects["seccomp"] = Effect(gives_up=("More.",))
    again = earlier.again().plan()
    assert (again.standing.canaries["a"].plan.step("seccomp").gives_up, progress(again)) == (["More."], [2, 0])


def test_a_step_that_failed_starts_again_with_the_fresh_plan():
    earlier = Tuning(a=canary("seccomp")).watch(Fuse(HostError("It is ill."), 5, at("sample"))).run()
    earlier.canaries["a"].host.effects["seccomp"] = RECREATES
    again = earlier.again().plan()
    assert list(again.standing.canaries["a"].plan.step("seccomp").repeat.recreate) == ["web"]
    assert (progress(again), again.results.log[-1]) == ([0, 0], Discarded("a", "seccomp"))


def test_a_kept_step_that_fails_takes_the_later_ones_with_it():
    again = killed(6).again()
    host = again.canaries["a"].host
    host.hook = Fuse(HostError("It is ill."), 0, lambda call, _: call == "switch" and len(again.standing.resumed))
    assert again.run().failures == [("a", "seccomp")]
    assert again.switched == {"a": set()}
    assert progress(again.again().plan()) == [0, 0, 0]


@pytest.mark.parametrize("samples", [1, 6])
def test_a_switch_that_someone_else_has_made_since_is_left_alone(samples):
    earlier = killed(samples)
    host = earlier.canaries["a"].host.having(seccomp="disabled")
    calls = host.made("switch")
    with pytest.raises(Refusal, match=r"^seccomp .*hotpath\.linux\.restore"):
        earlier.again().plan()
    assert host.made("switch") == calls


def test_only_the_tunings_own_change_is_undone():
    plan = replace(killed(1).standing.canaries["a"].plan, applied_at={"seccomp": MOMENT})

    def check(*entry):
        resuming.require_ours("ours", plan, {"seccomp": SwitchPlan(journalled=Journalled(*entry) if entry else None)})

    for entry in (("disabled", "ours", None), ("disabled", None, MOMENT), ("original", None, LATER), ()):
        check(*entry)
    for entry in (("disabled", None, LATER), ("disabled", None, None), ("disabled", "another", LATER)):
        with pytest.raises(Refusal):
            check(*entry)


def test_keeping_someone_elses_switch_does_not_forget_the_rest_of_the_step():
    earlier = Tuning(a=sampling("[[seccomp,netfilter]]")).killed_while_on("seccomp + netfilter")
    earlier.canaries["a"].host.having(seccomp="disabled")
    with pytest.raises(Refusal, match="netfilter with state=original"):
        earlier.again().plan()
