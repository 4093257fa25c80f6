"""What an inconclusive verdict says, and whether that holds."""

import random
import re
from dataclasses import replace
from statistics import fmean

import pytest

from plugins.plugin_utils._sources.figures import Surroundings
from plugins.plugin_utils._tune import judge
from plugins.plugin_utils._tune.designs.alternation import Seconds
from plugins.plugin_utils._tune.judging.budget import Budget
from plugins.plugin_utils._tune.judging.unclear import sources_of_noise
from plugins.plugin_utils._tune.judging.verdicts import Look
from plugins.plugin_utils._tune.log.model import Continued, Settings
from tests.support.simulation import planned, share_kept, steady, tunings
from tests.support.tunings import figures, simulate

ALONE = ("seccomp",)


def verdict(after, alternated=False, seconds=None):
    budget = (Seconds if alternated else Budget)(Settings(len(after), 2, "paying", "throughput", 60), seconds=seconds)
    return Look({"api": [(figures(1000), one) for one in after]}, budget).at_step()


def test_it_says_what_is_ruled_out_and_how_long_an_answer_would_take_at_the_real_pace():
    found = verdict([figures(rate) for rate in (1000, 1150, 980, 1100)], seconds=30)
    gain, pairs = found.gain_percent, found.pairs_needed
    assert found.reason == (
        f"The samples rule out a gain of more than {gain.high:.1f}%, and a loss of more than {-gain.low:.1f}%. "
        f"To show a gain of {gain.high / 2:.1f}% at this noise would take hotpath_pairs={pairs}, about {pairs} min."
    )


@pytest.mark.parametrize("alternated", [False, True])
@pytest.mark.parametrize("rates", [(30, 9000), (300, 1200, 400, 1300)])
def test_an_interval_that_allows_anything_is_not_said_to_point_to_a_loss(rates, alternated):
    found = verdict(list(map(figures, rates)), alternated)
    assert (found.verdict, found.gain_percent.estimate < -30) == ("inconclusive", True)
    assert found.reason.startswith("The samples rule out neither a large gain nor a large loss. To show a gain of 10")


def test_a_tuning_with_the_advised_pairs_mostly_finds_that_gain():
    verdicts = [one.canaries["api"].evidence["seccomp"].verdict for one in tunings(steady, 0.1, 60, 10, 1, ALONE)]
    advised = [one.pairs_needed for one in verdicts if re.search(r"gain of (9|10)\.\d% at", one.reason or "")]
    assert len(advised) > 10
    assert share_kept(tunings(steady, 0.1, 100, 10, 1, ALONE, hotpath_pairs=round(fmean(advised)))) >= 0.7


@pytest.mark.parametrize(
    ("change", "doubt"),
    [
        ([{"latency_ms": {"p99": p99}} for p99 in (0.5, 2, 0.6, 1.9)], "its p99 latency may be up to"),
        ([{"failed_percent": share} for share in (0, 0.8, 0, 0)], "of all requests may fail because of it"),
    ],
)
def test_a_clear_gain_is_not_kept_while_a_harm_is_not_ruled_out(change, doubt):
    found = verdict([replace(figures(1500), **one) for one in change])
    assert (found.verdict, found.chosen, doubt in found.reason) == ("inconclusive", False, True)


def test_noise_that_the_budget_cannot_beat_is_said_at_the_first_look(monkeypatch):
    looks, real = [], judge.due_verdicts
    monkeypatch.setattr(judge, "due_verdicts", lambda standing: looks.extend(due := real(standing)) or due)

    def outlooks(noise):
        dice = random.Random(1)
        looks.clear()
        for seed in range(40):
            simulate(
                planned(ALONE), lambda _, on: 1000 * 1.1 ** len(on) * dice.lognormvariate(0, noise), seed=str(seed)
            )
        return [one.outlook for one in looks if isinstance(one, Continued) and one.pairs == 4]

    assert fmean(map(bool, outlooks(0.03))) < 0.1
    assert fmean("10 pairs will probably not settle it" in one for one in outlooks(0.25)) > 0.6


@pytest.mark.parametrize(
    ("disturbed", "named"),
    [
        ({}, ""),
        ({"stolen": 0.3}, "the hypervisor took up to 30% of a CPU"),
        ({"troubles": ["the load tool on client was short of CPU"]}, "the load tool on client was short of CPU"),
        ({"outside_container": 1.2}, "outside the server's container used up to 120% of a CPU"),
        ({"units": {"api.service": 3, "redis.service": 0.7, "cron.service": 0.9}}, "cron.service used 0% to 90%"),
    ],
)
def test_what_disturbed_the_samples_is_named_and_the_service_itself_is_not(disturbed, named):
    calm = Surroundings(0.001, 0, {"api.service": 3.5, "redis.service": 0.6})
    told = sources_of_noise([calm, replace(calm, **disturbed), calm])
    assert (named in told, bool(told), "api" in told or "redis" in told) == (True, bool(named), False)
