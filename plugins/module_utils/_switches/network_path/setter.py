"""Changes the settings under the timer. An exit code proves nothing, so each is read back."""

from __future__ import annotations

import json
import re
from typing import Sequence

from ..._core.errors import HostError
from ..._core.performer import Performer
from ..._core.plan import Operation
from . import observe, shell
from .settings import IRQBALANCE, SetSetting, Setting, Value, is_met
from .wish import attempt

# Another try may work, so these say nothing about what the driver can do.
_PASSING = re.compile(r"busy|memory|temporarily|timed out", re.IGNORECASE)


class Setter(Performer):
    def perform(self, operation: Operation) -> None:
        if not isinstance(operation, SetSetting):
            super().perform(operation)
            return
        setting = operation.setting
        fault = self._set(setting, operation.after)
        if fault and operation.beside:
            others = [(other, after) for other, dummy, after in operation.beside]
            fault = self._set_all([*others, (setting, operation.after)]).get(setting, "")
        if not fault:
            if lost := self._restore(operation.keeps):
                raise HostError(" ".join(lost))
            return
        if not operation.is_optional or _PASSING.search(fault):
            raise HostError(f"Could not set {setting.title}, because {fault}.")
        refused = {**observe.refusals(self._host), attempt(setting, operation.after): fault}
        self._host.write(observe.REFUSED_FILE, json.dumps(refused))
        # It may have taken a part of the value.
        if (remarks := self._restore(_before(operation))) or operation.resets:
            told = " ".join(remarks) or "The other settings were planned for that number."
            raise HostError(f"Could not set {setting.title}, because {fault}. {told} Run this again to leave it out.")

    def undo(self, operation: Operation) -> list[str]:
        """A failure is told, and not tried again: it must not hold up the undo of what has cut the connection."""
        if not isinstance(operation, SetSetting):
            return super().undo(operation)
        # The others may have been set ahead of their turn, for this one's sake.
        now = observe.read(self._host, [other for other, dummy, dummy in operation.beside]) if operation.beside else {}
        others = [(other, before) for other, before, after in operation.beside if now[other].holds(after)]
        return self._restore([*_before(operation), *others])

    def _restore(self, values: Sequence[tuple[Setting, Value]]) -> list[str]:
        return [
            f"Could not restore {setting.title}, because {fault}. A reboot does that."
            for setting, fault in self._set_all(values).items()
        ]

    def _set_all(self, values: Sequence[tuple[Setting, Value]]) -> dict[Setting, str]:
        """The faults. Of a lower and an upper limit, the kernel may take one only once the other has moved."""
        faults = {setting: fault for setting, value in values if (fault := self._set(setting, value))}
        again = [(setting, value) for setting, value in values if setting in faults]
        return self._set_all(again) if 0 < len(again) < len(values) else faults

    def _set(self, setting: Setting, value: Value) -> str:
        """Why it does not have the value now. Empty if it has."""
        before = observe.read(self._host, [setting])[setting]
        if before.value and before.holds(value):
            return ""
        done = self._host.attempt(["sh"], observe.fed(shell.script([setting.command(value)])))
        now = observe.read(self._host, [setting, *[IRQBALANCE] * (setting.kind == "interrupts")])
        if is_met(now, setting, value):
            return ""
        if error := " ".join(done.stderr.split()).rpartition(": ")[2].rstrip("."):
            return f"the kernel refuses it ({error})"
        return now[setting].obstacle or f"the kernel then shows {' '.join(now[setting].value.values())[:80]}"


def _before(operation: SetSetting) -> list[tuple[Setting, Value]]:
    return [(operation.setting, operation.before), *operation.resets, *operation.keeps]
