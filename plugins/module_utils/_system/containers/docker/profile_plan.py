"""Plans the seccomp profile that Docker gives to containers which name none. It is a key in daemon.json."""

from __future__ import annotations

from dataclasses import dataclass

from ...._core.errors import Refusal
from ...._core.plan import Plan, Request
from ...._core.record import Record
from ..model import BUILTIN
from . import config, restart
from .daemon import Daemon

_KEY = "seccomp-profile"


@dataclass(frozen=True)
class ProfileSetting:
    daemon: Daemon

    def without_ours(self, record: Record) -> str:
        return str(config.as_found(record, self.daemon).get(_KEY) or self.daemon.flags.get(_KEY, [""])[-1] or BUILTIN)

    def change(self, plan: Plan, record: Record, profile: str) -> None:
        if profile == BUILTIN and _KEY in self.daemon.flags:
            raise Refusal(f"A flag of dockerd makes it unconfined. Remove --{_KEY}. {config.AFTER_REMOVING_A_FLAG}")
        if profile != BUILTIN and self.daemon.version < (23,):
            raise Refusal(
                f"Docker {'.'.join(map(str, self.daemon.version))} would mistake 'unconfined' for a file name and not "
                "start. Upgrade to 23.0 or later, or name the API in containers instead."
            )
        config.set_keys(plan, record, self.daemon, {_KEY: None if profile == BUILTIN else profile})

    def take_back(self, plan: Plan, record: Record) -> None:
        config.take_back(plan, record, self.daemon)

    def bring_into_effect(self, plan: Plan, request: Request, may_refuse: bool) -> None:
        # A reload does not pick the key up.
        restart.add(plan, self.daemon, request, may_refuse)
