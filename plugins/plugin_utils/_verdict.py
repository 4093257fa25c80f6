"""From a step's samples to its verdict, and whether it stays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from statistics import median
from typing import Any

from ._statistics import Gain, gain

# For all steps of a tuning together.
ERROR_RATE = 0.05


def judged(
    step: Mapping[str, Any],
    samples: Sequence[Mapping[str, Any]],
    settings: Mapping[str, Any],
    all_steps: Sequence[Mapping[str, Any]],
) -> dict[str, Any]:
    if not step["order"]:
        return _result(step, [], "nothing to change")
    # Bonferroni's correction: each measured step is one more chance of a fluke.
    confidence = 1 - ERROR_RATE / sum(1 for one in all_steps if one["order"])
    rates = {(sample["pair"], sample["side"]): sample["requests_per_second"] for sample in samples}
    measured = gain([(rates[pair, "before"], rates[pair, side]) for pair, side in rates if side == "after"], confidence)
    verdict = _verdict(measured, settings["min_gain_percent"])
    return {
        **_result(step, samples, verdict),
        "kept": settings["keep"] == "all" or (settings["keep"] == "paying" and verdict == "faster"),
        "gain_percent": {**asdict(measured), "confidence": confidence},
        "medians": {side: _medians([one for one in samples if one["side"] == side]) for side in ("before", "after")},
    }


def invalid(
    step: Mapping[str, Any], samples: Sequence[Mapping[str, Any]], failure: Mapping[str, Any]
) -> dict[str, Any]:
    """`failure` is the failed task's result. A command gives its cause on stderr."""
    reason = " ".join(str(failure.get("stderr") or failure.get("msg") or "A task failed.").split())
    return {**_result(step, samples, "invalid"), "reason": reason}


def _verdict(measured: Gain, least: float) -> str:
    if measured.low > 0 and measured.estimate >= least:
        return "faster"
    if measured.high < 0:
        return "slower"
    return "no worthwhile gain" if measured.high < least else "inconclusive"


def _result(step: Mapping[str, Any], samples: Sequence[Mapping[str, Any]], verdict: str) -> dict[str, Any]:
    return {
        **{key: step[key] for key in ("name", "states", "options", "changes", "gives_up")},
        "verdict": verdict,
        "kept": False,
        "reason": None,
        "gain_percent": None,
        "medians": None,
        "samples": list(samples),
    }


def _medians(samples: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    return {
        "requests_per_second": median(sample["requests_per_second"] for sample in samples),
        "p99_ms": median(sample["latency_ms"]["p99"] for sample in samples),
    }
