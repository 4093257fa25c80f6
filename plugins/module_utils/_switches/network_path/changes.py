"""The live change of one setting, as plain data."""

from __future__ import annotations

from dataclasses import dataclass

from ..._core.plan import LiveChange
from .settings import KINDS, Setting, Value


@dataclass(frozen=True)
class SetSetting(LiveChange):
    setting: Setting
    before: Value
    after: Value
    # Whether it is left out, where the driver or the kernel refuses it. Otherwise the whole change fails.
    is_optional: bool
    # What it resets, with the values that those had.
    resets: tuple[tuple[Setting, Value], ...] = ()
    # What it may reset, and must not: these are set again after it, in both directions.
    keeps: tuple[tuple[Setting, Value], ...] = ()
    # For a sysctl, the plan's other ones, each with its value before and after. The kernel may check it against them.
    beside: tuple[tuple[Setting, Value, Value], ...] = ()

    @property
    def is_quick(self) -> bool:
        return KINDS[self.setting.kind].is_quick
