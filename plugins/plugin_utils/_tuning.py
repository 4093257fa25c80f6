"""A tuning under way: each event changes its results, and tells the playbook what to do next."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from ..module_utils._core.errors import HotpathError
from . import _announcements, _schedule, _verdict
from ._plan import Stored, hardware_of, unmeasured

Step = dict[str, Any]
TOTAL = "total"
_SAMPLE_KEYS = ("requests_per_second", "latency_ms", "server_cpu", "warnings")


class Tuning:
    """`step` is a step's name or `total`, and `canary` the host that reports the event."""

    def __init__(self, stored: Stored, step: str, canary: str) -> None:
        self._stored = stored
        self._name = step
        self._canary = canary
        self._record = stored["hosts"][canary]

    def turn(self) -> dict[str, Any]:
        """The samples for this canary to take, and the states to leave it in."""
        if self._name == TOTAL and not self._stored["failure"]:
            self._plan_total()
        step = self._step_of(self._record)
        if step is None or self._stored["failure"]:
            return {"slots": []}
        home, rest = ("after", step["states"]) if self._name == TOTAL else ("before", step["baseline"])
        slots = _schedule.remaining(step, home, profiled=not self._record["profile_problem"])
        if slots:
            self._record["in_hand"] = _schedule.undo_of(step)
        return {
            "slots": slots,
            "repeat": step["repeat"],
            "undo": _schedule.undo_of(step),
            "rest": rest if slots and slots[-1]["side"] != home else None,
        }

    def sample(self, result: Mapping[str, Any], pending: Mapping[str, Any], at: float) -> dict[str, Any]:
        step = self._step
        if waiting := [switch for switch in step["states"] if any(pending[switch].values())]:
            raise HotpathError(
                f"{', '.join(waiting)} had not taken effect: it needs a reboot or restart that was not planned."
            )
        slot = step["order"][len(step["samples"])]
        step["samples"].append({**slot, "at": round(at, 1), **{key: result[key] for key in _SAMPLE_KEYS}})
        return {"progress": _announcements.progress(self._canary, step)}

    def profile(self, profile: Mapping[str, Any]) -> dict[str, Any]:
        """Of the side that the latest sample was taken on."""
        self._step["profiles"][self._step["samples"][-1]["side"]] = profile
        return {}

    def rested(self) -> dict[str, Any]:
        self._record["in_hand"] = None
        return {}

    def failure(self, cause: object) -> dict[str, Any]:
        reason = " ".join(str(cause or "A task failed").split()).rstrip(".") + "."
        self._step.update(_verdict.UNJUDGED, verdict="invalid", reason=reason, kept=False)
        self._record["in_hand"] = _schedule.undo_of(self._step)
        if self._name == TOTAL:
            for step in self._record["steps"]:
                step["kept"] = False
        self._stored["failure"] = f"The step {self._name} failed on {self._canary}. {reason}"
        return {}

    def judge(self) -> dict[str, Any]:
        """For all canaries at once."""
        if self._stored["failure"]:
            return {"lines": []}
        pools: dict[object, dict[str, Step]] = defaultdict(dict)
        for canary, record in self._stored["hosts"].items():
            if (step := self._step_of(record)) is not None:
                kept = [one["states"] for one in self._steps_before(record) if one["kept"]]
                pools[hardware_of(record["machine"]), repr([step["states"], kept]), bool(step["order"])][canary] = step
        for pool in pools.values():
            verdict = self._verdict_of(pool)
            for step in pool.values():
                step.update(verdict)
        return {"lines": [_announcements.verdict(next(iter(pool.values()))) for pool in pools.values()]}

    def keep(self) -> dict[str, Any]:
        """The states that the verdict asks of this canary. It is noted first, so that a new run expects them."""
        step = self._step_of(self._record)
        if step is None or self._name == TOTAL or self._stored["failure"] or not (step["chosen"] or step["kept"]):
            return {"states": None}
        self._record["in_hand"] = _schedule.undo_of(step)
        step["kept"] = step["chosen"]
        return {"states": step["states"] if step["kept"] else step["baseline"], "undo": _schedule.undo_of(step)}

    @property
    def _step(self) -> Step:
        step = self._step_of(self._record)
        assert step is not None
        return step

    def _step_of(self, record: Mapping[str, Any]) -> Step | None:
        found: Step | None = next((step for step in record["steps"] if step["name"] == self._name), record["total"])
        return found

    def _steps_before(self, record: Mapping[str, Any]) -> list[Step]:
        names = [*(step["name"] for step in record["steps"]), TOTAL]
        return list(record["steps"][: names.index(self._name)])

    def _plan_total(self) -> None:
        """A single kept step was itself measured against the baseline."""
        kept = [step for step in self._record["steps"] if step["kept"]]
        if len(kept) < 2:
            self._record["total"] = None
            return
        total = unmeasured(_schedule.total_of(kept, self._stored["settings"]["pairs"]))
        if (self._record["total"] or {}).get("states") != total["states"]:
            self._record["total"] = total

    def _verdict_of(self, pool: Mapping[str, Step]) -> dict[str, Any]:
        if not any(step["order"] for step in pool.values()):
            return {**_verdict.UNJUDGED, "verdict": "nothing to change", "canaries": list(pool)}
        measured = {one["name"] for record in self._stored["hosts"].values() for one in record["steps"] if one["order"]}
        samples = {canary: step["samples"] for canary, step in pool.items()}
        return _verdict.judged(samples, self._stored["settings"], 1 if self._name == TOTAL else len(measured))


def ending(stored: Stored, now: str) -> str | None:
    """Marks the tuning as finished, or else says why it is not and how the canaries were left."""
    if not stored["failure"]:
        stored["finished"] = now
        return None
    unsure = [
        f"{', '.join(record['in_hand']['states'])} on {name}"
        for name, record in stored["hosts"].items()
        if record["in_hand"]
    ]
    left = f"This may still be switched: {'; '.join(unsure)}." if unsure else "The step in hand was undone."
    return f"{stored['failure']} {left} Run tune again to resume, or hotpath.linux.restore to go back."
