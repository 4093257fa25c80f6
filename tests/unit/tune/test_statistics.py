"""The interval, against SciPy."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from plugins.plugin_utils._tune import statistics


@given(st.floats(0.5, 0.9999), st.integers(1, 199))
def test_the_t_quantile_agrees_with_scipy(confidence, degrees):
    assert statistics.t_critical(confidence, degrees) == pytest.approx(stats.t.ppf((1 + confidence) / 2, degrees))


@given(st.integers(), st.integers(3, 20))
def test_the_interval_agrees_with_scipy(seed, count):
    dice = random.Random(seed)
    pairs = [(dice.uniform(900, 1100), dice.uniform(900, 1300)) for _ in range(count)]
    before, after = ([math.log(rate) for rate in side] for side in zip(*pairs, strict=True))
    expected = stats.ttest_rel(after, before).confidence_interval(0.9875)
    gain = statistics.gain(pairs, 0.9875)
    assert [gain.low, gain.high] == pytest.approx([100 * math.expm1(bound) for bound in expected])


def test_the_pairs_that_would_settle_it_have_that_power_by_scipy():
    logs = [0.05 + 0.1 * sign for sign in (1, -1, 0.5, -0.5)]
    needed = statistics.pairs_needed([(1, math.exp(value)) for value in logs], 0.95, 0, 200)

    def power(count):
        return stats.nct.sf(stats.t.ppf(0.975, count - 1), count - 1, 0.05 / stats.tstd(logs) * math.sqrt(count))

    assert power(needed - 2) < 0.8 <= power(needed) + 0.005
    assert statistics.pairs_needed([(1, 2), (2, 1)], 0.95, 0, 200) is None
