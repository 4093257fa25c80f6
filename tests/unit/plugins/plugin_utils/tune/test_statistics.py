"""The interval, against SciPy."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from plugins.plugin_utils._tune.judging import statistics
from plugins.plugin_utils._tune.judging.statistics import Change


@given(st.floats(0.5, 0.9999), st.integers(1, 199))
def test_the_t_quantile_agrees_with_scipy(confidence, degrees):
    assert statistics.t_critical(confidence, degrees) == pytest.approx(stats.t.ppf((1 + confidence) / 2, degrees))


@given(st.integers(), st.integers(3, 20))
def test_the_interval_agrees_with_scipy(seed, count):
    dice = random.Random(seed)
    pairs = [(dice.uniform(900, 1100), dice.uniform(900, 1300)) for dummy in range(count)]
    before, after = ([math.log(rate) for rate in side] for side in zip(*pairs, strict=True))
    expected = stats.ttest_rel(after, before).confidence_interval(0.9875)
    gain = Change.paired(pairs).at(0.9875)
    assert [gain.low, gain.high] == pytest.approx([100 * math.expm1(bound) for bound in expected])


def test_the_pairs_that_would_settle_it_have_that_power_by_scipy():
    logs = [0.05 + 0.1 * sign for sign in (1, -1, 0.5, -0.5)]
    needed = Change.paired([(1, math.exp(value)) for value in logs]).pairs_needed(0.05, 0.95, 200)

    def power(count):
        return stats.nct.sf(stats.t.ppf(0.975, count - 1), count - 1, 0.05 / stats.tstd(logs) * math.sqrt(count))

    assert power(needed - 2) < 0.8 <= power(needed) + 0.005
    assert Change.paired([(1, 2), (2, 1)]).pairs_needed(0.02, 0.95, 200) is None


@given(st.lists(st.floats(-1, 1), min_size=2, max_size=12))
def test_the_jackknife_of_a_mean_is_its_standard_error(logs):
    without_each = [math.exp((sum(logs) - one) / (len(logs) - 1)) for one in logs]
    assert Change.jackknifed(1, without_each).error == pytest.approx(stats.sem(logs), abs=1e-9)


@given(st.floats(3.5, 9), st.sampled_from([1, -1]))
def test_a_mean_that_had_to_clear_a_hurdle_is_corrected_to_where_such_means_average(size, sign):
    corrected = sign * Change(sign * size, 1, 10).corrected_for(3)
    assert stats.truncnorm.mean(3 - corrected, math.inf, loc=corrected) == pytest.approx(size, abs=1e-4)
