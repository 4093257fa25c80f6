"""Whether what was counted may stand as a figure."""

from __future__ import annotations

from typing import Mapping, Sequence

from .run import NO_ERRORS, InvalidRun, Load, Tally

_ERRORS = {
    "connection": "requests or connections failed",
    "timeout": "requests timed out",
    "status": "responses had a status of 400 or more",
    "redirect": "responses were redirects",
}
# Servers close kept connections now and then, as when a worker is replaced, and clients ask again.
_USUAL_CLOSES = 0.01
_LEAST_OF_RATE = 0.95


def errors_of(tallies: Sequence[Tally], load: Load) -> dict[str, int]:
    """What counts against the budget. Closed connections do only where they are more than usual."""
    errors, closed = {kind: sum(tally.errors[kind] for tally in tallies) for kind in NO_ERRORS}, _closed(tallies, load)
    if closed > _USUAL_CLOSES * sum(tally.answers for tally in tallies):
        errors["connection"] += closed
    return errors


def failures_of(tallies: Sequence[Tally], load: Load) -> int:
    """With every request that a closed connection left unanswered, so that a step which causes more of them shows."""
    return sum(sum(tally.errors.values()) for tally in tallies) + _closed(tallies, load)


def _closed(tallies: Sequence[Tally], load: Load) -> int:
    """Those that the server's habits do not explain."""
    closed = sum(tally.closed for tally in tallies)
    # A connection that idles for seconds may time out.
    if load.habits.hangs_up or load.interval >= 1:
        closed -= sum(tally.answers for tally in tallies)
    return max(closed, 0)


def require_few_errors(tallies: Sequence[Tally], load: Load, probed: Mapping[str, int]) -> None:
    counted = errors_of(tallies, load)
    errors = {kind: count or probed[kind] for kind, count in counted.items()}
    answers, failed = sum(tally.answers for tally in tallies), sum(errors.values())
    percent = 100 * failed / max(answers + errors["connection"], failed, 1)
    # Where only the probe saw redirects, the tool took an unknown number of them for work.
    if percent > load.max_error_percent or errors["redirect"] > counted["redirect"]:
        failures = ", ".join(f"{errors[kind]} {words}" for kind, words in _ERRORS.items() if errors[kind])
        budget = load.max_error_percent
        over = f" That is {percent:.3g}%, and max_error_percent is {budget:g}." if 0 < budget < percent else ""
        raise InvalidRun(
            f"The run is invalid: {failures} ({answers} responses in all).{over} Fix the service, or lower "
            "connections until it copes."
        )


def require_work(tallies: Sequence[Tally], load: Load) -> None:
    if any(tally.requests <= 0 or tally.seconds <= 0 for tally in tallies):
        raise InvalidRun("The run is invalid: no request completed. Lengthen the duration, or lower connections.")
    if not load.rate:
        return
    requests, seconds = sum(tally.requests for tally in tallies), sum(tally.seconds for tally in tallies)
    # Failed requests were sent on time too. And each count may miss one at its edge.
    sent = requests + sum(sum(tally.errors.values()) + 1 for tally in tallies)
    if sent < _LEAST_OF_RATE * load.rate * seconds:
        raise InvalidRun(
            f"The run is invalid: it could not hold the rate of {load.rate:.10g} requests a second, and reached "
            f"{requests / seconds:.1f}. Lower the rate, or raise connections if the service has spare capacity."
        )
