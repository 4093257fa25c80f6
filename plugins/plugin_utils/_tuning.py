"""A tuning under way: each event changes its results, and tells the playbook what to do next."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from ..module_utils._core.errors import HotpathError
from . import _announcements, _schedule, _verdict
from ._likeness import hardware_of, set_up_of
from ._plan import Stored, measured_steps, unmeasured
from ._results import left_in_hand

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
            "undo": self._undo,
            "rest": rest if slots and slots[-1]["side"] != home else None,
        }

    def switched(self, switches: Mapping[str, Any]) -> None:
        """Notes each journal's latest change, by which a later run tells this tuning's from someone else's."""
        self._record["applied_at"].update(
            {name: result["applied_at"] for name, result in switches.items() if "applied_at" in result}
        )

    def sample(
        self, result: Mapping[str, Any], switches: Mapping[str, Any], machine: Mapping[str, Any], at: float
    ) -> dict[str, Any]:
        """`switches` holds the latest result of each."""
        step = self._step
        if hardware_of(machine) != hardware_of(self._record["machine"]):
            now, planned = (", ".join(map(str, hardware_of(one))) for one in (machine, self._record["machine"]))
            raise HotpathError(
                f"The CPU or kernel has changed since the plan, from {planned} to {now}, as after a reboot into a "
                "newer kernel. The next tuning starts afresh on it."
            )
        if waiting := [switch for switch in step["states"] if any(switches[switch]["pending"].values())]:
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
        undo = self._undo
        # The others are named, and not switched back: this canary may be down.
        for record in self._stored["hosts"].values():
            if falling := self._falling_with_it(record):
                record["in_hand"] = _schedule.undo_of(*falling)
            for step in falling:
                step["kept"] = False
        self._record["in_hand"] = undo
        self._step.update(_verdict.UNJUDGED, verdict="invalid", reason=reason)
        self._stored["failure"] = f"The step {self._name} failed on {self._canary}. {reason}"
        return {}

    def judge(self) -> dict[str, Any]:
        """For all canaries at once."""
        if self._stored["failure"]:
            return {"lines": []}
        pools: dict[object, dict[str, Step]] = defaultdict(dict)
        for canary, record in self._stored["hosts"].items():
            if (step := self._step_of(record)) is not None:
                in_force = [one for one in record["steps"][: self._place] if one["kept"]]
                in_force += [] if self._name == TOTAL else [step]
                pools[set_up_of(record, in_force), bool(step["order"])][canary] = step
        for pool in pools.values():
            verdict = self._verdict_of(pool)
            for step in pool.values():
                step.update(verdict)
        return {"lines": [_announcements.verdict(next(iter(pool.values()))) for pool in pools.values()]}

    def keep(self) -> dict[str, Any]:
        """The states that the verdict asks of this canary. Until they are reached, the step is in hand and not kept."""
        step = self._step_of(self._record)
        if step is None or self._name == TOTAL or self._stored["failure"] or not (step["chosen"] or step["kept"]):
            return {"states": None}
        self._record["in_hand"] = _schedule.undo_of(step)
        step["kept"] = False
        return {"states": step["states"] if step["chosen"] else step["baseline"], "undo": self._undo}

    def kept(self) -> dict[str, Any]:
        self._step["kept"] = self._step["chosen"]
        return self.rested()

    @property
    def _undo(self) -> dict[str, Any]:
        """What this canary does if the step fails."""
        return _schedule.undo_of(self._step, *self._falling_with_it(self._record))

    @property
    def _place(self) -> int:
        return [*(step["name"] for step in self._record["steps"]), TOTAL].index(self._name)

    @property
    def _step(self) -> Step:
        step = self._step_of(self._record)
        assert step is not None
        return step

    def _step_of(self, record: Mapping[str, Any]) -> Step | None:
        found: Step | None = next((step for step in record["steps"] if step["name"] == self._name), record["total"])
        return found

    def _falling_with_it(self, record: Mapping[str, Any]) -> list[Step]:
        """The kept steps that a failure takes back: this one and those measured on top of it, or all of the total."""
        return [step for step in record["steps"][0 if self._name == TOTAL else self._place :] if step["kept"]]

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
        steps = 1 if self._name == TOTAL else measured_steps(self._stored["hosts"])
        samples = {canary: step["samples"] for canary, step in pool.items()}
        return _verdict.judged(samples, self._stored["settings"], steps)


def ending(stored: Stored, now: str) -> str | None:
    """Marks the tuning as finished, or else says why it is not and how the canaries were left."""
    if not stored["failure"]:
        stored["finished"] = now
        return None
    left = left_in_hand(stored) or "The step in hand was undone."
    return f"{stored['failure']} {left} Run tune again to resume, or hotpath.linux.restore to go back."
