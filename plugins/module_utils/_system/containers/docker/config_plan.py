"""Plans changes to daemon.json, which we share with its owner and between switches, and the restart that they need."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, Collection, Mapping

from ...._core.errors import Refusal, listed
from ...._core.plan import Plan, Request, SetFile
from ...._core.record import Record
from ..model import BUILTIN
from . import flags, settings
from .daemon import EARLIER_TEXTS, UNIT, Daemon

# In the journal: each key as we found it, and each setting that we made.
_FOUND = "docker keys"
_OURS = "docker settings"
# Each daemon that ran while we changed its file, with the settings that it had started with.
_DAEMONS = "docker daemons"
_PROFILE = "seccomp-profile"
RESTART_RISK = "stopped_containers"
_AFTER_REMOVING_A_FLAG = (
    "'systemctl cat docker' shows where it comes from. Then run 'systemctl daemon-reload' and restart Docker, "
    "which can leave containers without a restart policy down."
)


@dataclass(frozen=True)
class ProfileSetting:
    """The seccomp profile that Docker gives to containers which name none."""

    daemon: Daemon

    def without_ours(self, record: Record) -> str:
        return str(as_found(record, self.daemon).get(_PROFILE) or self.daemon.flags.get(_PROFILE, [""])[-1] or BUILTIN)

    def change(self, plan: Plan, record: Record, profile: str) -> None:
        if profile == BUILTIN and _PROFILE in self.daemon.flags:
            raise Refusal(f"A flag of dockerd makes it unconfined. Remove --{_PROFILE}. {_AFTER_REMOVING_A_FLAG}")
        if profile != BUILTIN and self.daemon.version < (23,):
            raise Refusal(
                f"Docker {'.'.join(map(str, self.daemon.version))} would mistake 'unconfined' for a file name and not "
                "start. Upgrade to 23.0 or later, or name the API in containers instead."
            )
        set_keys(plan, record, self.daemon, {_PROFILE: None if profile == BUILTIN else profile})

    def take_back(self, plan: Plan, record: Record) -> None:
        take_back(plan, record, self.daemon)

    def bring_into_effect(self, plan: Plan, request: Request, may_refuse: bool) -> None:
        # A reload does not pick the key up.
        add_restart(plan, self.daemon, request, may_refuse)


def was_changed(record: Record) -> bool:
    return bool(record.things(_FOUND))


def set_keys(plan: Plan, record: Record, daemon: Daemon, wanted: Mapping[str, Any]) -> None:
    """Give keys their values; None removes one. Refuses where the daemon would not start afterwards."""
    current = daemon.settings
    changes = {key: value for key, value in wanted.items() if current.get(key) != value}
    if not changes:
        return
    for key, found in record.things(_FOUND).items():
        if key in changes and as_found(record, daemon).get(key) != found.get(key):
            raise Refusal(
                f"Someone has changed {key} in {daemon.path} since this collection first changed it, and a rollback "
                "would not restore that value. Run state=original first, which keeps it, and then run this again."
            )
    after = _changed(current, changes)
    _require_startable(daemon, after)
    plan.found[_FOUND] = {key: {key: current[key]} if key in current else {} for key in changes}
    plan.found[_OURS] = {json.dumps(change): True for change in changes.items()}
    plan.found[EARLIER_TEXTS] = {daemon.path: list(dict.fromkeys([daemon.text, *daemon.earlier_texts]))}
    _write(plan, record, daemon, after)


def as_found(record: Record, daemon: Daemon) -> dict[str, Any]:
    """The settings without ours. A key that someone has set since stays theirs."""
    result = daemon.settings
    for key, found in record.things(_FOUND).items():
        if json.dumps([key, result.get(key)]) in record.things(_OURS):
            result = {**result, **found} if found else _changed(result, {key: None})
    return result


def take_back(plan: Plan, record: Record, daemon: Daemon) -> None:
    if was_changed(record) and as_found(record, daemon) != daemon.settings:
        _write(plan, record, daemon, as_found(record, daemon))


def is_outdated(plan: Plan, record: Record, daemon: Daemon, wanted: Mapping[str, Any], keys: Collection[str]) -> bool:
    """Whether it runs with other values of these. One that the journal does not know started after our last write."""
    if not daemon.identity:
        return False
    running = record.things(_DAEMONS).get(daemon.identity, {key: daemon.settings.get(key) for key in keys})
    differs = bool(running != {key: wanted.get(key) for key in keys})
    if differs:
        plan.found[_DAEMONS] = {daemon.identity: running}
    return differs


def add_restart(plan: Plan, daemon: Daemon, request: Request, may_refuse: bool) -> None:
    """An undo is not refused, since the rest of its protection must come back. The engine objects to its restart."""
    written = [one.after for one in plan.operations if isinstance(one, SetFile) and one.path == daemon.path]
    after = settings.parse(written[-1], daemon.path) if written else daemon.settings
    try:
        require_harmless_restart(daemon, request, after)
    except Refusal as refusal:
        if may_refuse:
            raise
        plan.warnings.append(str(refusal))
    plan.pending.restart.append(UNIT)


def require_harmless_restart(daemon: Daemon, request: Request, after: Mapping[str, Any]) -> None:
    """The one guard of Docker's restart: the daemon must start again, and so must every container that runs."""
    if daemon.live is None:
        return
    _require_startable(daemon, after)
    lasting = ("always", "unless-stopped")
    stopped = [one.name for one in daemon.live.containers if one.running and one.restart_policy not in lasting]
    if not daemon.keeps_containers and stopped:
        request.require_accepted(
            RESTART_RISK,
            f"Docker must restart, and these containers would stay down: {listed(stopped)}. "
            "Give them a restart policy ('docker update --restart unless-stopped NAME'). One that was started with "
            "--rm can have none, and the restart would delete it: wait until it has ended.",
        )


def _require_startable(daemon: Daemon, after: Mapping[str, Any]) -> None:
    """An old fault in the file shows only at the next start, which would be ours."""
    if daemon.unit.needs_reload:
        raise Refusal(
            "Docker's unit has changed on disk, so the flags of its next start are unknown. Run 'systemctl "
            "daemon-reload', and then run this again."
        )
    clashing = flags.clashes(daemon.flags, after)
    if clashing:
        raise Refusal(
            f"Docker would not start again: {', '.join(clashing)} would be set both in {daemon.path} and by a flag of "
            "dockerd. Put the flag's value into the file, so that it is not lost, and then remove the flag. "
            + _AFTER_REMOVING_A_FLAG
        )
    if daemon.complaint:
        raise Refusal(
            f"Docker would not start again, with or without this change: {daemon.complaint}. Repair that first."
        )


def _changed(current: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in {**current, **changes}.items() if key not in changes or value is not None}


def _write(plan: Plan, record: Record, daemon: Daemon, after: dict[str, Any]) -> None:
    earlier = record.things(EARLIER_TEXTS).get(daemon.path, [])
    same = [text for text in earlier if settings.parse(text, daemon.path) == after]
    text = same[0] if same else settings.render(after, daemon.text)
    if text is not None and not text.strip():
        plan.warnings.append(
            f"{daemon.path} is empty again, as it was. Older daemons, such as 19.03, do not start with that."
        )
    plan.operations.append(SetFile(daemon.path, daemon.text, text))
