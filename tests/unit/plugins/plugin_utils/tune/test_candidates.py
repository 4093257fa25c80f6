"""Whole tunings of model hosts with several candidates of one switch, with the user's own steps, and in pools."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils._core.errors import HostError
from plugins.plugin_utils._tune.decision import decision
from tests.support.tunings import Tuning, canary
from tests.unit.model_host import OWN, REBOOTS, RESTARTS, Fuse, ModelHost, at

pytestmark = pytest.mark.usefixtures("scratch")
STATES = ["iptables_nft", "nftables", "disabled"]
FIREWALLS = [{"name": state, "netfilter_state": state, "netfilter_accept": [f"risk_{state}"]} for state in STATES]


def tuning(steps, names=("api",), effects=None, **variables):
    variables = {"hotpath_pairs": 2, "hotpath_profile": False, "hotpath_alternate_seconds": 30} | variables
    return Tuning(**{name: canary(steps, ModelHost(**effects or {}), **variables) for name in names})


def firewall_of(found):
    return found.get("netfilter", [None])[0]


def by_firewall(**canaries):
    return lambda name, found: canaries[name].get(firewall_of(found), 1000)


def each_pays(dummy, found):
    return 1000 + 200 * len(found)


@settings(max_examples=20)
@given(st.lists(st.sampled_from([800, 1000, 1200, 1500]), min_size=3, max_size=3), st.sampled_from([0, 30]))
def test_a_candidate_is_measured_against_the_best_so_far_and_the_decision_holds_only_the_winner(rates, seconds):
    rates = dict(zip(STATES, rates, strict=True))
    done = tuning(FIREWALLS, hotpath_alternate_seconds=seconds).run(by_firewall(api=rates))
    best = None
    for state in STATES:
        loads = [load for load in done.loads + done.slices if load.step == state]
        assert {(load.side, firewall_of(load.settings)) for load in loads} == {("before", best), ("after", state)}
        assert done.standing.canaries["api"].evidence[state].is_alternated == bool(seconds)
        best = state if rates[state] > rates.get(best, 1000) else best
    decided = decision(done.standing)
    assert (done.problem, firewall_of(done.canaries["api"].host.settings)) == ("", best)
    assert decided.get("netfilter_state") == best
    assert decided["hotpath_decision"]["accepted"] == ({"netfilter": [f"risk_{best}"]} if best else {})
    assert decided["hotpath_decision"]["rejected"] == ([] if best else ["netfilter"])


@pytest.mark.parametrize(("rate", "winner"), [(1100, "a"), (1500, "b")])
def test_the_services_of_two_candidates_are_never_mixed(rate, winner):
    steps = [{"name": name, "seccomp_services": [name]} for name in "ab"]
    rates = {frozenset(): 1000, frozenset("a"): 1200, frozenset("b"): rate}
    done = tuning(steps, effects={"seccomp": RESTARTS})
    done.run(lambda _, found: rates[found["seccomp"][1] if found else frozenset()])
    assert done.canaries["api"].host.settings == {"seccomp": ("disabled", {winner})}
    assert decision(done.standing)["seccomp_services"] == [winner]


def test_a_candidate_whose_flips_stick_gives_way_to_the_one_that_was_kept():
    done = tuning(FIREWALLS[1:])
    host = done.canaries["api"].host

    def rate(canary, found):
        host.alternation = "sticks" if firewall_of(found) == "disabled" else host.alternation
        return each_pays(canary, found)

    assert "The step disabled failed on api. The revert failed." in done.run(rate).problem
    assert (firewall_of(host.settings), decision(done.standing)["netfilter_state"]) == ("nftables", "nftables")


@pytest.mark.parametrize(
    ("other", "state"), [({"nftables": 1200}, "nftables"), ({"disabled": 1500}, None)], ids=["the first", "the second"]
)
def test_unlike_canaries_decide_only_for_a_candidate_that_both_kept(other, state):
    done = tuning(FIREWALLS[1:], "ab")
    done.canaries["b"].host.machine = ModelHost({"cpus": 8}).machine
    done.run(by_firewall(a={"nftables": 1200, "disabled": 1000 if not state else 1500}, b=other))
    assert decision(done.standing).get("netfilter_state") == state


@pytest.mark.parametrize(("second", "pool"), [("works", ["a", "b"]), ("is late", ["a"]), ("is refused", ["a"])])
def test_blocks_of_slices_are_pooled_with_blocks_and_never_with_samples(second, pool):
    done = tuning("netfilter", "ab")
    done.canaries["b"].host.alternation = second
    first, other = (one.evidence["netfilter"] for one in done.run(each_pays).standing.canaries.values())
    assert (first.pooled_with, len(first.samples), len(other.samples)) == (pool, 2, 2 if second == "works" else 4)
    assert [one.verdict.gain_percent.estimate for one in (first, other)] == pytest.approx([20, 20])


def test_a_pool_of_alternations_does_not_open_a_canary_that_gains_nothing():
    done = tuning(FIREWALLS[2:], "ab").run(by_firewall(a={"disabled": 2000}, b={}))
    assert [one.evidence["disabled"].pooled_with for one in done.standing.canaries.values()] == [["a"], ["b"]]
    assert (done.switched["b"], decision(done.standing)["hotpath_decision"]["rejected"]) == (set(), ["netfilter"])


@pytest.mark.parametrize("rate", [1000, 1200])
def test_an_own_step_is_sampled_and_stays_only_if_it_pays(rate):
    done = tuning([OWN]).run(lambda _, found: rate if found else 1000)
    assert sorted((load.side, "mine" in load.settings) for load in done.loads if load.step == "mine") == [
        (side, side == "after") for side in ("after", "after", "before", "before")
    ]
    kept = {"mine": {"apply": OWN["apply"], "undo": OWN["undo"]}} if rate > 1000 else {}
    assert (decision(done.standing)["hotpath_decision"]["own_steps"], done.switched["api"]) == (kept, set(kept))


def test_a_kept_own_step_is_applied_again_after_each_reboot_of_a_later_step():
    done = tuning([OWN, "cpu_mitigations"], effects={"cpu_mitigations": REBOOTS}).run(each_pays)
    assert ["mine" in load.settings for load in done.loads if load.step == "cpu_mitigations"] == [True] * 4
    assert done.switched["api"] == {"mine", "cpu_mitigations"}


@pytest.mark.parametrize("order", [1, -1])
def test_a_kept_own_step_is_applied_again_after_a_reboot_in_the_tasks_of_another(tmp_path, order):
    rebooting = {"name": "kernel", **{key: shutil.copy(OWN[key], tmp_path) for key in ("apply", "undo")}}
    done = tuning([OWN, rebooting][::order], hotpath_keep="all")
    host = done.canaries["api"].host
    run_tasks = host.run_tasks
    host.run_tasks = lambda tasks: host.reboot(0) if tasks.file in rebooting.values() else run_tasks(tasks)
    done.run(each_pays)
    wanted = [load for load in done.loads if load.side == "after" or load.step == "kernel"]
    assert {"mine" in load.settings for load in wanted if order == 1 or load.step != "kernel"} == {True}
    assert (done.problem, done.switched["api"]) == ("", {"mine"})


def test_a_total_with_an_own_step_is_not_alternated():
    done = tuning([OWN, "netfilter"]).run(each_pays)
    assert {load.step for load in done.slices} == {"netfilter"}
    assert done.standing.canaries["api"].evidence["total"].verdict.gain_percent.estimate == pytest.approx(40)


def test_an_apply_that_breaks_off_is_undone():
    done = tuning([OWN]).watch(Fuse(HostError("It broke."), 0, at("run_tasks", "during"))).run(each_pays)
    assert ("It broke." in done.problem, "may still be switched" in done.problem) == (True, False)
    assert done.switched["api"] == set()


def test_an_undo_that_fails_is_not_taken_for_done():
    done = tuning([OWN])

    def hook(call, phase):
        if (call, phase) == ("run_tasks", "before") and done.canaries["api"].host.own:
            raise HostError("It broke.")

    assert "This may still be switched: mine on api." in done.watch(hook).run(each_pays).problem
    assert f"run {OWN['undo']}" in done.problem
    assert decision(done.standing)["hotpath_decision"]["own_steps"] == {}
