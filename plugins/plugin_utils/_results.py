"""The stored formats: results.json, and decision.yml, which follows from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..module_utils._core.errors import Refusal

RESULTS_VERSION = 1
DECISION_VERSION = 1


def results(canaries: Sequence[str], variables: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """A canary that tune has not reached is null."""
    return {"version": RESULTS_VERSION, "hosts": {name: variables[name].get("__tune_record") for name in canaries}}


def readable(stored: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    newest = {"results.json": RESULTS_VERSION, "decision.yml": DECISION_VERSION}[name]
    version = stored.get("version") if isinstance(stored, Mapping) else None
    if str(version) not in map(str, range(1, newest + 1)):
        raise Refusal(
            f"This {name} has format version {version}, and this release reads up to {newest}. "
            "Upgrade hotpath.linux, or run tune again."
        )
    return stored


def decision(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The variables for apply: each state that every canary kept, with the options it was measured with."""
    records = list(stored["hosts"].values())
    first, *others = [_kept(record) for record in records]
    machines = {(record["machine"]["cpu_model"], record["machine"]["kernel"]) for record in records if record}
    variables: dict[str, Any] = {
        "hotpath_decision": {
            "version": DECISION_VERSION,
            "measured_on": [{"cpu_model": model, "kernel": kernel} for model, kernel in sorted(machines)],
        }
    }
    for switch, choice in first.items():
        if all(other.get(switch) == choice for other in others):
            variables.update({f"{switch}_{option}": value for option, value in choice.items()})
    return variables


def _kept(record: Mapping[str, Any] | None) -> dict[str, dict[str, Any]]:
    return {
        switch: {"state": state, **step["options"][switch]}
        for step in (record["steps"] if record else [])
        if step["kept"]
        for switch, state in step["states"].items()
    }
