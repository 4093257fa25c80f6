"""Drift in a roll-out: it shows whatever else happens to the host, and a lost firewall is mended."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._roll_out import is_failure

Answer = Mapping[str, Any]


def to_mend(survey: Answer, admission: Answer) -> dict[str, Any]:
    """By switch, the journal's request, where its protection is lost and the run itself will not see to it."""
    if survey.get("previewed", True):
        return {}
    named = [] if admission.get("outcome") == "skipped" else [*survey["plans"], *survey["refusals"]]
    drift = survey["drift"]
    # Where the run asks for that same state, the failure of another switch must not come in between.
    staying = [
        name
        for name in survey["plans"]
        if survey["plans"][name]["state"] == drift.get(name, {}).get("request", {}).get("state")
    ]
    return {
        name: drift[name]["request"] for name in drift if drift[name]["lost"] and (name in staying or name not in named)
    }


def with_drift(report: Answer, survey: Answer, mending: Answer, results: Mapping[str, Answer]) -> dict[str, Any]:
    """`mending` has the `requests` from to_mend, and the `failure` if they failed."""
    if "drift" not in survey:
        return dict(report)
    mended = [] if mending.get("failure") else list(mending.get("requests") or {})
    changed = not survey["previewed"] and report["outcome"] in ("done", "pending")
    settled = [*mended, *(survey["plans"] if changed else [])]
    told = report.get("reason", "")
    drift = [_drifted(name, one, told) for name, one in survey["drift"].items() if name not in settled]
    drift += [
        f"A change of its {name} is not confirmed. Its timer reverts it; without one, a run for {name} or a boot does."
        for name in survey["unconfirmed"]
        if name not in settled
    ]
    notes = [f"Its {name} had lost its rules, and has them again." for name in mended]
    if changed:
        for name in survey["plans"]:
            # Once it is restored, a host has no journal to drift from.
            (notes if survey["plans"][name]["undoes"] else drift).extend(results[name]["departures"])
    if mending.get("failure"):
        drift.append(f"Mending that failed: {mending['failure']}")
    reason = " ".join(filter(None, [*drift, told, *notes]))
    result = {**report, "reason": reason, "fails": is_failure(report) or bool(mending.get("failure"))}
    keeps_outcome = not drift or report["outcome"] in ("undone", "failed", "lost")
    return result if keeps_outcome else {**result, "outcome": "drifted"}


def _drifted(name: str, drift: Answer, told: str) -> str:
    state = drift["request"]["state"]
    loss = " Its rules are not all in force." if drift["lost"] else ""
    problems = "".join(f" {problem}" for problem in drift["problems"] if problem not in told)
    return f"Its {name} has left the state in its journal ({state}), and shows '{drift['summary']}'.{loss}{problems}"
