"""Drift in a roll-out: it shows whatever else happens to the host, and a lost firewall is mended."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from .._input.requests import Parameters
from .model import Drift, Survey
from .outcome import Outcome


@dataclass(frozen=True)
class Mending:
    # By switch, the drift that is left.
    mended: dict[str, list[str]] = field(default_factory=dict)
    failure: str = ""


def to_mend(survey: Survey, requests: Mapping[str, Parameters]) -> list[str]:
    """The switches whose protection is lost, unless the run asks for another state or is refused for this one."""
    return [
        name
        for name, drift in survey.drift.items()
        if drift.lost
        # Where the run asks for that same state, the failure of another switch must not come in between.
        if name not in requests or (name in survey.plans and requests[name]["state"] == drift.request["state"])
    ]


def with_drift(
    outcome: Outcome, survey: Survey, mending: Mending, departures: Mapping[str, list[str]] | None
) -> Outcome:
    """`departures` has an entry for each switch that this run has brought into the state asked for."""
    settled = {**mending.mended, **(departures or {})}
    drift = [_drifted(name, one, outcome.reason) for name, one in survey.drift.items() if name not in settled]
    drift += [
        f"A change of its {name} is not confirmed. Its timer reverts it; without a timer, the next run for {name} or "
        "a reboot does."
        for name in survey.unconfirmed
        if name not in settled
    ]
    notes = [f"Its {name} had lost its rules, and they were restored." for name in mending.mended]
    for name, lines in settled.items():
        # Once it is restored, a host has no journal to drift from.
        (notes if name in (departures or {}) and survey.plans[name].undoes else drift).extend(lines)
    if mending.failure:
        drift.append(f"Repairing that failed: {mending.failure}")
    keeps_status = not drift or outcome.status in ("undone", "failed", "lost")
    reason = " ".join(filter(None, [*drift, outcome.reason, *notes]))
    return replace(outcome, status=outcome.status if keeps_status else "drifted", reason=reason)


def _drifted(name: str, drift: Drift, told: str) -> str:
    loss = " Its rules are not all in force." if drift.lost else ""
    problems = "".join(f" {problem}" for problem in drift.problems if problem not in told)
    left = f"Its {name} has drifted from the state in its undo journal ({drift.request['state']})"
    return f"{left}, and shows '{drift.summary}'.{loss}{problems}"
