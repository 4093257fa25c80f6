"""Canaries that differ, fail apart or change, and what a later run makes of them."""

import pytest

from plugins.module_utils._core.errors import HotpathError, Refusal
from plugins.plugin_utils import _plan, _results, _tuning
from tests.tunings import LOAD, MACHINE, MOMENT, SETTLED, Interrupted, begin, figures, in_force, plan, tune

LATER = MOMENT | {"seconds_since_boot": 99}


def pays(_, switched):
    return 1000 + 200 * len(switched)


def with_options(switch, **options):
    return plan(switch, {"options": {switch: options}})


def interrupted(after, **plans):
    """Each step takes 16 samples on each canary."""
    stored = begin(**plans)
    with pytest.raises(Interrupted):
        tune(stored, pays, most_samples=after)
    return stored


def progress(stored, canary="a"):
    return [(len(step["samples"]), step["kept"]) for step in stored["hosts"][canary]["steps"]]


def kept_on_a_and_in_hand_on_b():
    stored = begin(a=plan("netfilter"), b=plan("netfilter"))
    a, b = (_tuning.Tuning(stored, "netfilter", canary) for canary in "ab")
    for tuning in (a, b):
        for slot in tuning.turn()["slots"]:
            tuning.sample(figures(1200 if slot["side"] == "after" else 1000), SETTLED, MACHINE, 0)
        tuning.rested()
    a.judge()
    a.keep()
    a.kept()
    assert b.keep()["states"] == {"netfilter": "nftables"}
    return stored, b


@pytest.mark.parametrize(
    ("load", "options", "pooled"),
    [
        ({"url": "http://other:81/", "senders": {"another": "wrk"}, "startup_timeout": 9}, {"services": ["b"]}, True),
        ({}, {"services": ["a"], "accept": ["x"]}, True),
        ({}, {"containers": ["a"]}, False),
        ({"url": "http://api/other"}, {"services": ["a"]}, False),
        ({"senders": {"client": "h2load"}}, {"services": ["a"]}, False),
        ({"connections": 8}, {"services": ["a"]}, False),
    ],
)
def test_only_like_loads_and_options_are_pooled(load, options, pooled):
    stored = begin(
        a=with_options("seccomp", services=["a"]), b=with_options("seccomp", **options) | {"load": LOAD | load}
    )
    tune(stored, pays)
    assert stored["hosts"]["a"]["steps"][0]["canaries"] == (["a", "b"] if pooled else ["a"])


@pytest.mark.parametrize(
    ("other", "decided", "accepted"),
    [
        ({"services": ["b", " a"], "accept": ["x"]}, {"seccomp_services": ["a", "b"]}, {"seccomp": ["x"]}),
        ({"services": ["c"], "accept": ["x"]}, {}, {"seccomp": ["x"]}),
        ({"services": ["a", "b"]}, {"seccomp_services": ["a", "b"]}, {}),
    ],
)
def test_a_hosts_own_names_do_not_reject_a_step(other, decided, accepted):
    stored = begin(a=with_options("seccomp", services=["a", "b"], accept=["x"]), b=with_options("seccomp", **other))
    tune(stored, pays)
    decision = _results.decision(stored)
    about = decision.pop("hotpath_decision")
    assert (about["rejected"], about["accepted"], decision) == ([], accepted, {"seccomp_state": "disabled", **decided})


def test_options_that_really_differ_are_refused_in_the_plan():
    first = with_options("netfilter", untracked_ports=[80, 443])
    begin(a=first, b=with_options("netfilter", untracked_ports=[443, 80]))
    with pytest.raises(Refusal, match="a and b differ in netfilter_untracked_ports,"):
        begin(a=first, b=with_options("netfilter"))
    with pytest.raises(Refusal, match="differ in netfilter_state,"):
        begin(a=first, b=first | {"asked": [first["asked"][0] | {"states": {"netfilter": "disabled"}}]})


def test_a_step_in_hand_is_not_kept_and_an_unfinished_decision_is_not_applied():
    stored, b = kept_on_a_and_in_hand_on_b()
    for unfinished in (stored, interrupted(33, a=plan())):
        decision = _results.decision(unfinished)
        assert list(decision) == ["hotpath_decision"]
        with pytest.raises(Refusal, match="has not finished"):
            _results.to_apply({"netfilter": "nftables", "seccomp": None}, decision["hotpath_decision"])
    b.kept()
    _tuning.ending(stored, "now")
    assert _results.to_apply({"netfilter": "nftables"}, _results.decision(stored)["hotpath_decision"])


def test_a_failure_to_keep_names_the_canaries_that_kept_the_step():
    stored, b = kept_on_a_and_in_hand_on_b()
    b.failure("It is ill")
    b.rested()
    assert "may still be switched: netfilter on a." in _tuning.ending(stored, "now")
    assert list(_plan.leftovers(stored, dict.fromkeys("ab", plan("netfilter")["asked"]))) == ["a"]


def test_a_failed_total_names_the_other_canaries():
    stored = interrupted(81, a=plan(), b=plan())
    b = _tuning.Tuning(stored, "total", "b")
    b.failure("It is ill")
    b.rested()
    assert "may still be switched: netfilter, seccomp on a." in _tuning.ending(stored, "now")
    assert progress(stored, "a") == progress(stored, "b") == [(16, False)] * 2


def test_a_sample_on_another_kernel_fails():
    stored = begin(a=plan())
    with pytest.raises(HotpathError, match=r"from .*6\.12\.0-1-amd64 to .*6\.13"):
        _tuning.Tuning(stored, "seccomp", "a").sample(figures(1), SETTLED, MACHINE | {"kernel": "6.13"}, 0)
    assert progress(stored) == [(0, False)] * 2


def test_a_kept_step_that_fails_takes_the_later_ones_with_it():
    stored = begin(interrupted(34, a=plan()), a=in_force(plan(), "seccomp", "netfilter"))
    tuning = _tuning.Tuning(stored, "seccomp", "a")
    assert list(tuning.keep()["undo"]["states"]) == ["netfilter", "seccomp"]
    tuning.failure("It is ill")
    tuning.rested()
    again = begin(stored, a=plan())
    assert (progress(again), again["hosts"]["a"]["total"]) == ([(0, False)] * 2, None)


@pytest.mark.parametrize("change", [{"reboot": True}, {"changes": ["Another."]}, {"changes": []}])
def test_a_step_that_does_something_else_now_starts_again_and_so_do_all_later_ones(change):
    stored, changed = interrupted(66, a=plan(), b=plan()), plan()
    changed["previews"][0] |= change
    again = begin(stored, a=plan(), b=changed)
    assert (progress(again, "a"), progress(again, "b")) == ([(16, False), (0, False)], [(0, False)] * 2)
    assert again["hosts"]["b"]["steps"] == begin(b=changed)["hosts"]["b"]["steps"]
    with pytest.raises(Refusal, match=r"a: netfilter is still switched.*seccomp starts again.*restore"):
        begin(stored, a=in_force(plan(), "netfilter"), b=changed)


def test_a_resumed_step_has_the_fresh_preview():
    stored, fresh = interrupted(4, a=plan("seccomp")), plan("seccomp", {"gives_up": ["More."]})
    (step,) = begin(stored, a=fresh)["hosts"]["a"]["steps"]
    assert (step["gives_up"], len(step["samples"])) == (["More."], 4)
    _tuning.Tuning(stored, "seccomp", "a").failure("It is ill")
    fresh = plan("seccomp", {"recreate": ["web"]})
    assert begin(stored, a=fresh)["hosts"]["a"]["steps"] == begin(a=fresh)["hosts"]["a"]["steps"]


def test_only_the_tunings_own_change_is_undone_or_resumed():
    leftover = _plan.leftovers(interrupted(1, a=plan()), {"a": plan()["asked"]})["a"]
    for state, moment in (("disabled", MOMENT), ("original", LATER), (None, None)):
        _plan.require_ours(leftover, {"seccomp": {"earlier_state": state, "applied_at": moment}})
    for moment in (LATER, None):
        with pytest.raises(Refusal, match="no record of that change"):
            _plan.require_ours(leftover, {"seccomp": {"earlier_state": "disabled", "applied_at": moment}})
    with pytest.raises(Refusal, match="seccomp is already switched"):
        begin(interrupted(20, a=plan()), a=in_force(plan(), "seccomp", applied_at=LATER))


def test_a_changed_load_after_a_kept_step_is_refused_with_the_difference():
    stored, again = interrupted(20, a=plan()), in_force(plan(), "seccomp")
    assert progress(begin(stored, a=again | {"load": LOAD | {"startup_timeout": 9}})) == [(16, True), (4, False)]
    with pytest.raises(Refusal, match=r"the load \(connections\) changed.*seccomp is still switched on a.*restore"):
        begin(stored, a=again | {"load": LOAD | {"connections": 32}})
