"""From the samples of one step, on canaries of one kind, to its verdict."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from statistics import median
from typing import Any

from ._settings import MAX_PAIRS
from ._statistics import Gain, gain, pairs_needed

Sample = Mapping[str, Any]

# For all steps of a tuning together.
ERROR_RATE = 0.05
UNJUDGED: dict[str, Any] = {
    "verdict": None,
    "reason": None,
    "chosen": False,
    "canaries": [],
    "gain_percent": None,
    "p99_change_percent": None,
    "pairs_needed": None,
    "medians": None,
}
_SIDES = ("before", "after")


def judged(samples: Mapping[str, Sequence[Sample]], settings: Mapping[str, Any], steps: int) -> dict[str, Any]:
    """`samples` are by canary, and `steps` is the number of steps that are measured."""
    # Bonferroni's correction: each measured step is one more chance of a fluke.
    confidence = 1 - ERROR_RATE / steps
    least = settings["min_gain_percent"]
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
    return {
        "verdict": verdict,
        "reason": reason,
        "chosen": settings["keep"] == "all" or (settings["keep"] == "paying" and pays),
        "canaries": list(samples),
        "gain_percent": {**asdict(measured), "confidence": confidence},
        "p99_change_percent": asdict(p99),
        "pairs_needed": needed,
        "medians": {side: _medians([pair[index] for pair in pooled]) for index, side in enumerate(_SIDES)},
    }


def _verdict(measured: Gain, least: float) -> str:
    if measured.low > 0 and measured.estimate >= least:
        return "faster"
    if measured.high < 0:
        return "slower"
    return "no worthwhile gain" if measured.high < least else "inconclusive"


def _left_behind(pairs: Mapping[str, list[tuple[Sample, Sample]]], confidence: float, least: float) -> list[str]:
    """The canaries that are not faster by themselves, and lie clearly below the least gain or below the others."""
    behind = []
    for canary in pairs:
        own = gain(_rates(pairs[canary]), confidence)
        others = [pair for other in pairs if other != canary for pair in pairs[other]]
        if others and _verdict(own, least) != "faster" and own.high < max(least, gain(_rates(others), confidence).low):
            behind.append(canary)
    return behind


def _pairs(samples: Sequence[Sample]) -> list[tuple[Sample, Sample]]:
    by_slot = {(sample["pair"], sample["side"]): sample for sample in samples}
    return [(by_slot[pair, "before"], after) for (pair, side), after in by_slot.items() if side == "after"]


def _rates(pairs: Sequence[tuple[Sample, Sample]]) -> list[tuple[float, float]]:
    return [(before["requests_per_second"], after["requests_per_second"]) for before, after in pairs]


def _tails(pairs: Sequence[tuple[Sample, Sample]]) -> list[tuple[float, float]]:
    def p99(sample: Sample) -> float:
        # The tools count whole microseconds.
        return max(float(sample["latency_ms"]["p99"]), 0.001)

    return [(p99(before), p99(after)) for before, after in pairs]


def _medians(samples: Sequence[Sample]) -> dict[str, float]:
    return {
        "requests_per_second": median(sample["requests_per_second"] for sample in samples),
        "p50_ms": median(sample["latency_ms"]["p50"] for sample in samples),
        "p99_ms": median(sample["latency_ms"]["p99"] for sample in samples),
        "cpu_microseconds": median(sample["server_cpu"]["microseconds_per_request"] for sample in samples),
    }
