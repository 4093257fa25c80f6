"""How often whole tunings are wrong. The benchmark `verdicts` has more tunings, and every size of noise."""

import itertools
from statistics import fmean

import pytest

from plugins.plugin_utils._tune.log.model import TOTAL
from tests.support.simulation import NOISES, STEPS, Announced, share_kept, steady, tunings

ALONE = ("seccomp",)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(("steps", "count"), [(STEPS, 300), (ALONE, 600)], ids=["of four", "alone"])
def test_a_worthless_step_is_rarely_kept(noise, steps, count):
    assert share_kept(tunings(noise, 0.15, count, steps=steps)) <= 0.05


@pytest.mark.parametrize("noise", NOISES)
def test_a_step_with_half_again_the_p99_is_rarely_kept_however_large_its_gain(noise):
    assert share_kept(tunings(noise, 0.25, 200, gain=100, tail=1.5, steps=ALONE)) <= 0.05


@pytest.mark.parametrize("noise", NOISES)
def test_ten_percent_is_found_at_three_percent_noise(noise):
    assert share_kept(tunings(noise, 0.03, 150, gain=10), "seccomp") >= 0.95


def test_the_announced_gain_is_true_where_only_lucky_samples_choose_the_step():
    kept = (one for one in tunings(steady, 0.08, 10_000, gain=8, steps=ALONE) if one.kept("api"))
    kept = list(itertools.islice(kept, 400))
    told = Announced.of(kept, 8)
    assert (abs(told.bias) < 1, told.coverage >= 0.93) == (True, True), told
    assert fmean(one.canaries["api"].evidence["seccomp"].verdict.gain_percent.estimate for one in kept) > 8 + 2


@pytest.mark.parametrize(
    ("steps", "gain", "step", "most"),
    [(ALONE, 28, "seccomp", 9), (STEPS, 28, "seccomp", 13), (STEPS, 28, TOTAL, 9), (STEPS, 0, "seccomp", 12)],
)
def test_a_clear_step_stops_early(steps, gain, step, most):
    ended = tunings(steady, 0.03, 100, gain, steps=steps)
    assert fmean(len(one.canaries["api"].evidence[step].samples) for one in ended) <= most
