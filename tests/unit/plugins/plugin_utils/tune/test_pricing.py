"""hotpath_price_each, from the design of its trials to the decision."""

import itertools
import math
import random
import re
from collections import Counter
from dataclasses import replace
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils._core.errors import HostError, Refusal
from plugins.plugin_utils._report.terminal import announcements
from plugins.plugin_utils._report.terminal.announcements import verdict_table
from plugins.plugin_utils._tune.decision import decision
from plugins.plugin_utils._tune.judging.prices import Fit, design
from tests.support.simulation import drifting, every_other, periodic, sample
from tests.support.tunings import Tuning, canary, report, simulate, simulate_figures
from tests.unit.model_host import Effect, Fuse, ModelHost, at

STEP = "cpu_mitigations"
PRICES = {"spectre_v2": 1.18, "meltdown": 1.06, "mds": 1.06, "spectre_v1": 1, "tsa": 1}
PAYING = ["spectre_v2", "meltdown", "mds"]


def priced(parts=tuple(PRICES), steps=STEP, **variables):
    host = ModelHost(cpu_mitigations=Effect(reboot=True, parts=parts))
    return canary(steps, host, hotpath_price_each="CPU_mitigations", **variables)


def off(settings):
    return settings.get(STEP, ("", frozenset()))[1]


def costing(prices=PRICES, noise=0.002):  # pylint: disable=dangerous-default-value
    dice = random.Random(0)
    return lambda _, settings: 1000 * math.prod(prices[part] for part in off(settings)) * dice.lognormvariate(0, noise)


def given_up_in(standing):
    return standing.canaries["api"].plan.step(STEP).part_names if standing.kept("api") else []


@given(st.integers(2, 31))
@settings(max_examples=12)
def test_no_part_is_mixed_up_with_another_or_with_a_shared_cost(count):
    parts = list(map(str, range(count)))
    trials = design(parts)
    signs = {part: [1 if part in taken else -1 for taken in trials] for part in parts}
    assert len(trials) == (16 if count < 8 else 32 if count < 16 else 64)
    for size in (1, 2, 3):
        for some in itertools.combinations(parts, size):
            assert sum(map(math.prod, zip(*map(signs.get, some), strict=True))) == 0


@given(st.lists(st.floats(0.5, 2), min_size=2, max_size=9), st.lists(st.floats(1, 1e5), min_size=1, max_size=3))
def test_without_noise_each_price_is_found_exactly_whatever_each_canarys_level(factors, levels):
    true = {str(number): factor for number, factor in enumerate(factors)}
    values = [[(taken, level * math.prod(map(true.get, taken))) for taken in design(list(true))] for level in levels]
    fit = Fit(list(true), values)
    for parts in (*([part] for part in true), list(true)):
        expected = pytest.approx(100 * math.prod(map(true.get, parts)) - 100, abs=1e-3)
        assert list(vars(fit.change(parts).at(0.95)).values()) == [expected] * 3


def test_with_three_percent_noise_the_dear_parts_are_found_and_the_cheap_ones_stay_on():
    dice, planned = random.Random(1), Tuning(api=priced(hotpath_profile=False)).plan()

    def tuning(prices):
        def speed(on):
            return math.prod(prices.get(part, 1) for part in on) * dice.lognormvariate(0, 0.03)

        moves = []
        end = simulate(planned, lambda _, on: 1000 * speed(on), lambda on: 10 / speed(on), moves, str(dice.random()))
        return given_up_in(end), len(moves)

    given_up, boots = zip(*(tuning(PRICES) for dummy in range(1000)), strict=True)
    found = {part: fmean(part in one for one in given_up) for part in PRICES}
    flukes = fmean(bool(set(one) - set(PAYING)) for one in given_up)
    all_worthless = fmean(bool(tuning({})[0]) for dummy in range(500))
    print(f"Given up: {found}. A worthless part: {flukes:.1%}, or {all_worthless:.1%} where all five are.")
    print(f"Boots: {fmean(boots):.1f} on average, and {max(boots)} at most.")
    assert (found["spectre_v2"], min(found["meltdown"], found["mds"]) >= 0.8) == (1, True)
    assert max(flukes, all_worthless) <= 0.05
    assert max(boots) <= 30


def test_each_trial_runs_with_its_parts_and_only_those_that_pay_are_confirmed_kept_and_decided(tmp_path):
    tuning = Tuning(api=priced()).run(costing())
    host, standing = tuning.canaries["api"].host, tuning.standing
    assert Counter(off(load.settings) for load in tuning.loads[:16]) == Counter(map(frozenset, design(list(PRICES))))
    assert {off(load.settings) for load in tuning.loads[16:]} == {frozenset(), frozenset(PAYING)}
    assert (off(host.settings), host.boots <= 30) == (set(PAYING), True)
    decided = decision(standing)
    assert decided["cpu_mitigations_vulnerabilities"] == PAYING
    assert [one["part"] for one in decided["hotpath_decision"]["parts"] if one["stays_on"]] == ["spectre_v1", "tsa"]
    rows = [" ".join(line.split()) for line in verdict_table(standing)]
    assert any(row.startswith("spectre_v2 +1") and row.endswith("faster given up") for row in rows)
    assert any(row.startswith("tsa ") and row.endswith("no worthwhile gain stays on") for row in rows)
    assert not any("add up to" in row for row in rows)
    page = (report(tuning.stored, tmp_path)[0] / "report.html").read_text()
    staying = re.findall(r"<b>(\w+)</b>: it costs at most", page)
    assert (sorted(staying), "No mds." in page, "No tsa." in page) == (["spectre_v1", "tsa"], True, False)


def test_the_plan_names_the_parts_and_the_most_reboots():
    lines = " ".join(announcements.plan(Tuning(api=priced()).plan().standing))
    assert sum(map(int, re.findall(r"up to (\d+) reboots", lines))) == 30
    assert "these samples price spectre_v2, meltdown, mds, spectre_v1, tsa." in lines


def test_where_no_part_pays_nothing_is_confirmed_or_left_switched():
    tuning = Tuning(api=priced()).run(costing(dict.fromkeys(PRICES, 1)))
    assert (len(tuning.loads), tuning.switched, tuning.canaries["api"].host.boots <= 17) == (16, {"api": set()}, True)
    assert decision(tuning.standing)["hotpath_decision"]["rejected"] == [STEP]


def test_parts_that_share_a_cost_gain_more_together_than_their_sum_and_the_table_says_so():
    rate = costing({"a": 1.1, "b": 1.1, "c": 1.1})
    tuning = Tuning(api=priced(tuple("abc"))).run(lambda name, on: rate(name, on) * 1.4 ** (len(off(on)) == 3))
    assert any("gained +86." in line and "add up to +71." in line for line in verdict_table(tuning.standing))


@pytest.mark.parametrize("others", [(), ("mds", "spectre_v1", "tsa")])
def test_of_two_parts_that_remove_the_same_cost_only_one_is_given_up(others):
    dice, planned = random.Random(1), Tuning(api=priced(("a", "b", *others), hotpath_profile=False)).plan()

    def rate(dummy, on):
        return 1000 * (1.3 if {"a", "b"} & {*on} else 1) * dice.lognormvariate(0, 0.03)

    counts = Counter(len({"a", "b"} & {*given_up_in(simulate(planned, rate, seed=str(n)))}) for n in range(200))
    assert (counts[2] <= 10, counts[1] >= 160) == (True, True), counts


def test_a_job_that_recurs_gives_no_worthless_part_up():
    dice, planned = random.Random(1), Tuning(api=priced(hotpath_profile=False)).plan()

    def tuning(host):
        return simulate_figures(
            planned, lambda *at: sample(1000 * math.exp(0.15 * host(at[2])), 10), seed=str(dice.random())
        )

    for noise in (periodic, every_other, drifting):
        assert fmean(bool(given_up_in(tuning(noise(dice)))) for dummy in range(400)) <= 0.05


def test_parts_with_a_much_worse_tail_stay_on():
    dice, planned = random.Random(1), Tuning(api=priced(hotpath_profile=False)).plan()

    def tuning():
        return simulate(
            planned,
            lambda _, on: 1000 * 1.5 ** ("mds" in on) * dice.lognormvariate(0, 0.03),
            lambda on: 1.5 ** ("mds" in on) * dice.lognormvariate(0, 0.25),
            seed=str(dice.random()),
        )

    assert fmean(bool(given_up_in(tuning())) for dummy in range(300)) <= 0.05


def test_a_part_that_stalls_in_one_trial_stays_on():
    with_it, planned = itertools.count(), Tuning(api=priced(hotpath_profile=False)).plan()

    def measure(dummy, on, __):
        found = sample(1300 if "mds" in on else 1000, 4)
        return replace(found, latency_histogram="3000:800 53000:200") if "mds" in on and next(with_it) == 3 else found

    standing = simulate_figures(planned, measure)
    assert (given_up_in(standing), standing.canaries["api"].evidence[STEP].verdict.verdict) == ([], "inconclusive")


def test_canaries_whose_prices_disagree_are_not_pooled():
    rates = {"a": costing({**PRICES, "mds": 1.4}), "b": costing()}
    standing = Tuning(a=priced(), b=priced()).run(lambda name, on: rates[name](name, on)).standing
    parts = decision(standing)["hotpath_decision"]["parts"]
    prices = {tuple(one["canaries"]): round(one["gain_percent"]["estimate"]) for one in parts if one["part"] == "mds"}
    assert prices == {("a",): 40, ("b",): 6}


def test_trials_that_settle_nothing_say_what_they_rule_out_and_what_would_do():
    standing = Tuning(api=priced()).run(costing(dict.fromkeys(PRICES, 1), noise=0.1)).standing
    reason = standing.canaries["api"].evidence[STEP].verdict.reason
    assert re.match(r"No part gains more than [\d.]+%\..* would take hotpath_pairs=\d+", reason), reason


def test_the_price_of_a_part_that_was_given_up_does_not_run_high():
    dice, planned = random.Random(1), Tuning(api=priced(hotpath_profile=False)).plan()

    def rate(dummy, on):
        return 1000 * 1.1 ** ("mds" in on) * dice.lognormvariate(0, 0.08)

    decided = [decision(simulate(planned, rate, seed=str(n)))["hotpath_decision"]["parts"] for n in range(300)]
    told = [
        one["gain_percent"]["estimate"]
        for parts in decided
        for one in parts
        if one["part"] == "mds" and not one["stays_on"]
    ]
    assert (len(told) > 50, fmean(told) < 11) == (True, True), fmean(told)


def test_a_set_that_fails_its_confirmation_stays_on():
    rate, count = costing(), itertools.count()
    tuning = Tuning(api=priced(hotpath_profile=False)).run(lambda name, on: rate(name, on if next(count) < 16 else {}))
    decided = decision(tuning.standing)
    assert (tuning.switched, "cpu_mitigations_state" in decided) == ({"api": set()}, False)
    assert all(one["stays_on"] for one in decided["hotpath_decision"]["parts"])


@pytest.mark.parametrize("samples", [1, 15, 16, 18])
def test_a_killed_pricing_resumes_and_takes_no_sample_twice(samples):
    resumed = Tuning(api=priced()).killed(samples, costing()).again().run(costing())
    assert (len(resumed.loads), off(resumed.canaries["api"].host.settings)) == (28 - samples, set(PAYING))


def test_a_later_step_and_the_total_stand_on_the_chosen_parts():
    rate = costing()
    tuning = Tuning(api=priced(steps=f"{STEP},netfilter", hotpath_alternate_seconds=0))
    tuning.run(lambda name, on: rate(name, on) * 1.2 ** ("netfilter" in on))
    later = {(load.step, load.side, off(load.settings)) for load in tuning.loads if load.step != STEP}
    sides = [("netfilter", "before"), ("netfilter", "after"), ("total", "after")]
    assert later == {("total", "before", frozenset()), *((*side, frozenset(PAYING)) for side in sides)}


@pytest.mark.parametrize(("dear", "decided"), [("meltdown", ["meltdown"]), ("tsa", None)])
def test_unlike_canaries_give_up_only_what_all_of_them_did(dear, decided):
    other = priced()
    other.host.machine = ModelHost({"cpus": 64}).machine
    rates = {"a": costing(), "b": costing({**dict.fromkeys(PRICES, 1), dear: 1.3})}
    variables = decision(Tuning(a=priced(), b=other).run(lambda name, on: rates[name](name, on)).standing)
    assert variables.get("cpu_mitigations_vulnerabilities") == decided
    assert ("cpu_mitigations_state" in variables) == bool(decided)


def test_like_canaries_share_their_prices():
    standing = Tuning(a=priced(), b=priced()).run(costing()).standing
    assert standing.canaries["b"].evidence[STEP].priced.canaries == ["a", "b"]


def test_a_part_that_one_of_like_canaries_does_not_gain_from_stays_on():
    rates = {"a": costing(), "b": costing({**PRICES, "mds": 1})}
    standing = Tuning(a=priced(), b=priced()).run(lambda name, on: rates[name](name, on)).standing
    assert decision(standing)["cpu_mitigations_vulnerabilities"] == ["spectre_v2", "meltdown"]


def test_canaries_with_other_parts_are_refused():
    with pytest.raises(Refusal, match=r"mds, tsa on a.* mds on b"):
        Tuning(a=priced(("mds", "tsa")), b=priced(("mds",))).plan()


def test_after_a_kill_no_part_that_is_off_is_said_to_be_on():
    rows = verdict_table(Tuning(api=priced()).killed_while_on("total", costing()).standing)
    assert [row.split()[0] for row in rows if "stays on" in row] == ["spectre_v1", "tsa"]


@pytest.mark.parametrize(("samples", "again"), [(5, 28), (19, 12)])
def test_a_failed_sample_costs_only_its_half_of_the_pricing(samples, again):
    failed = Tuning(api=priced()).watch(Fuse(HostError("It broke."), samples, at("sample"))).run(costing())
    assert (failed.switched, len(failed.again().run(costing()).loads)) == ({"api": set()}, again)


def test_a_single_part_needs_no_trials():
    tuning = Tuning(api=priced(("meltdown",))).run(costing())
    assert (len(tuning.loads), decision(tuning.standing)["cpu_mitigations_vulnerabilities"]) == (8 + 8, ["meltdown"])


@pytest.mark.parametrize(
    ("steps", "each", "cause"),
    [
        ("seccomp", "seccomp", "'seccomp'.*cpu_mitigations"),
        (STEP, True, "hotpath_price_each.*'true'"),
        (f"[[{STEP}, seccomp]]", STEP, "hotpath_steps.*hotpath_price_each"),
        ([STEP, {"name": "all", "cpu_mitigations_preset": "all"}], STEP, "hotpath_steps.*hotpath_price_each"),
    ],
)
def test_what_cannot_be_priced_is_refused(steps, each, cause):
    with pytest.raises(Refusal, match=cause):
        Tuning(api=canary(steps, hotpath_price_each=each))
