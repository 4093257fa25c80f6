"""From the samples of a step to its verdict. Pure."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import median

from .._benchmark.figures import Figures
from . import scheduler
from .comparable import set_up_of
from .model import TOTAL, Canary, Judged, Medians, Sampled, Settings, Verdict
from .standing import Standing
from .statistics import Gain, gain, pairs_needed

# For all steps of a tuning together.
ERROR_RATE = 0.05
MAX_PAIRS = 200
Pair = tuple[Figures, Figures]


def due_verdicts(standing: Standing) -> list[Judged]:
    """Those of the current step, once every canary has all its samples."""
    step = scheduler.current_step(standing)
    if step is None or standing.failures:
        return []
    pools: dict[str | None, list[str]] = defaultdict(list)
    for name, canary in standing.canaries.items():
        comparison = scheduler.comparison_of(standing, name)
        if comparison and scheduler.samples_left(standing, name, comparison):
            return []
        if comparison or step != TOTAL:
            pools[set_up_of(canary.plan, comparison.configurations["after"]) if comparison else None].append(name)
    steps = 1 if step == TOTAL else measured_steps(canary.plan for canary in standing.canaries.values())
    verdicts = []
    for set_up, names in pools.items():
        samples = {name: standing.canaries[name].evidence[step].samples for name in names}
        verdict = verdict_of(samples, standing.settings, steps) if set_up else Verdict("nothing to change")
        verdicts.append(Judged(names, step, verdict))
    return verdicts


def measured_steps(canaries: Iterable[Canary]) -> int:
    return len({step.name for canary in canaries for step in canary.steps if step.changes})


def verdict_of(samples: Mapping[str, Sequence[Sampled]], settings: Settings, steps: int) -> Verdict:
    """`samples` are by canary, and `steps` is the number of steps that are measured."""
    # Bonferroni's correction: each measured step is one more chance of a fluke.
    confidence = 1 - ERROR_RATE / steps
    least = settings.min_gain_percent
    pairs = {canary: _pairs(own) for canary, own in samples.items()}
    pooled = [pair for own in pairs.values() for pair in own]
    measured, p99 = gain(_rates(pooled), confidence), gain(_tails(pooled), confidence)
    verdict, reason, needed = _verdict(measured, least), None, None
    pays = verdict == "faster"
    if pays and (losers := _left_behind(pairs, confidence, least)):
        verdict, pays = "inconclusive", False
        reason = (
            f"The canaries disagree: {', '.join(losers)} did not share the gain. "
            "Tune them apart, each with its own hotpath_results_dir."
        )
    elif pays and p99.low > 0:
        pays, reason = False, f"Its p99 latency is clearly worse, by {p99.estimate:.1f}%."
    elif verdict == "inconclusive" and measured.estimate < -least:
        reason = "It looks slower, so more pairs would most likely only confirm that it does not pay."
    elif verdict == "inconclusive":
        # A gain that is large enough has to clear zero, and a smaller one has to be shown too small.
        total = pairs_needed(
            _rates(pooled), confidence, 0 if measured.estimate >= least else least, MAX_PAIRS * len(pairs)
        )
        needed = total and math.ceil(total / len(pairs))
        reason = (
            f"A new tuning with hotpath_pairs={needed} would probably settle it."
            if needed
            else f"Even {MAX_PAIRS} pairs would hardly settle it. Lengthen benchmark_duration, or use a quieter host."
        )
    chosen = settings.keep == "all" or (settings.keep == "paying" and pays)
    before, after = zip(*pooled, strict=True)
    return Verdict(
        verdict,
        reason,
        chosen,
        confidence,
        measured,
        p99,
        needed,
        {"before": _medians(before), "after": _medians(after)},
    )


def _verdict(measured: Gain, least: float) -> str:
    if measured.low > 0 and measured.estimate >= least:
        return "faster"
    if measured.high < 0:
        return "slower"
    return "no worthwhile gain" if measured.high < least else "inconclusive"


def _left_behind(pairs: Mapping[str, list[Pair]], confidence: float, least: float) -> list[str]:
    """The canaries that are not faster by themselves, and lie clearly below the least gain or below the others."""
    behind = []
    for canary in pairs:
        own = gain(_rates(pairs[canary]), confidence)
        others = [pair for other in pairs if other != canary for pair in pairs[other]]
        if others and _verdict(own, least) != "faster" and own.high < max(least, gain(_rates(others), confidence).low):
            behind.append(canary)
    return behind


def _pairs(samples: Sequence[Sampled]) -> list[Pair]:
    by_slot = {(sample.pair, sample.side): sample.figures for sample in samples}
    return [(by_slot[pair, "before"], after) for (pair, side), after in by_slot.items() if side == "after"]


def _rates(pairs: Sequence[Pair]) -> list[tuple[float, float]]:
    return [(before.requests_per_second, after.requests_per_second) for before, after in pairs]


def _tails(pairs: Sequence[Pair]) -> list[tuple[float, float]]:
    # The tools count whole microseconds.
    return [(max(before.latency_ms["p99"], 0.001), max(after.latency_ms["p99"], 0.001)) for before, after in pairs]


def _medians(figures: Sequence[Figures]) -> Medians:
    return Medians(
        median(one.requests_per_second for one in figures),
        median(one.latency_ms["p50"] for one in figures),
        median(one.latency_ms["p99"] for one in figures),
        median(one.server_cpu.microseconds_per_request for one in figures),
    )
