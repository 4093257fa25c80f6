"""One host's part in a roll-out: whether it takes part, what that involves, and how it went."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..module_utils._core.errors import listed
from . import _outcome
from ._settings import names_of

OTHER_HARDWARE = "other_hardware"


def objection(survey: Mapping[str, Any]) -> str:
    refusals = survey.get("refusals", {})
    return _outcome.lost_connection({"survey": survey}) or " ".join(f"{name}: {refusals[name]}" for name in refusals)


def admission(survey: Mapping[str, Any], decided: Mapping[str, Any] | None, accept: object) -> dict[str, str]:
    """The report of a host that takes no part; empty for one that does."""
    if survey.get("unreachable"):
        return {"outcome": "lost", "reason": f"{objection(survey)} It was not changed."}
    wanted = survey["plans"] or survey["refusals"]
    if decided is not None and wanted and OTHER_HARDWARE not in names_of(accept):
        ours, measured = hardware_class(survey["machine"]), list(map(hardware_class, decided.get("measured_on") or []))
        if ours not in measured:
            reason = f"It has {ours}, and the gain was measured on {'; '.join(dict.fromkeys(measured)) or 'nothing'}."
            return {"outcome": "skipped", "reason": reason}
    return {"outcome": "untouched", "reason": objection(survey)} if survey["refusals"] else {}


def hardware_class(machine: Mapping[str, Any]) -> str:
    series = re.match(r"\d+\.\d+|.*", str(machine.get("kernel")))
    return f"{' '.join(str(machine.get('cpu_model')).split())}, Linux {series and series[0]}"


def work(survey: Mapping[str, Any], allowed: Mapping[str, bool]) -> dict[str, bool]:
    plans = {name: survey["plans"][name] for name in survey["plans"]}
    planned = _outcome.combined({name: plan["result"] for name, plan in plans.items()})
    live = not planned["previewed"]
    disturbs = live and bool(planned["changes"] or any(_outcome.due(planned, allowed, {}).values()))
    # A host that we never changed must not hold up the restore of the others.
    weakened = any(not plan["undoes"] for plan in plans.values())
    return {
        "idle": all(plan["idle"] for plan in plans.values()),
        "disturbs": disturbs,
        "restores": disturbs and any(plan["protects"] and not plan["idle"] for plan in plans.values()),
        "needs_health": live and (disturbs or weakened or bool(survey["drained"])),
    }


def success(results: Mapping[str, Mapping[str, Any]], states: Mapping[str, str]) -> dict[str, str]:
    if not states:
        return {"outcome": "done", "reason": "The decision keeps no step, so there is nothing to apply."}
    outcome = _outcome.combined(results)
    if outcome["previewed"] and outcome["changes"]:
        return {"outcome": "would change", "reason": f"A real run would {listed(outcome['changes'], '; ')}."}
    needs = _outcome.still_needed(outcome)
    return {"outcome": "pending", "reason": f"It needs {' and '.join(needs)}."} if needs else {"outcome": "done"}


def is_failure(report: Mapping[str, Any]) -> bool:
    """A host that is untouched for no reason of its own has not failed."""
    failing = report.get("outcome") in ("undone", "failed", "lost", "untouched") and bool(report.get("reason"))
    return bool(report.get("fails", failing))


def any_failure(hosts: Sequence[str], variables: Mapping[str, Mapping[str, Any]], name: str) -> bool:
    return any(is_failure(variables[host].get(name) or {}) for host in hosts)
