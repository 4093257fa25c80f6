"""Plans the profile that Docker gives to containers which name none."""

from __future__ import annotations

from typing import Any, Mapping

from ..._core.errors import Refusal
from ..._core.plan import Plan, Request
from ..._core.record import Record
from ..._system.containers.docker import config, restart
from ..._system.containers.docker.containers import BUILTIN, UNCONFINED
from ..._system.containers.docker.daemon import UNIT, Daemon

KEY = "seccomp-profile"


def add(result: Plan, docker: Daemon, request: Request, record: Record) -> bool:
    """Returns whether the default is unconfined once Docker has restarted."""
    operations_before = len(result.operations)
    profile = (_put_back if request.state != "disabled" else _unconfine)(result, docker, request, record)
    live, changing = docker.live, len(result.operations) > operations_before
    if live and changing:
        bare = [one.id for one in live.containers if one.unconfined]
        result.found["engines"] = {"docker": {"unconfined": bare}}
    # A reload does not pick the key up, so ask the daemon and not its file.
    outdated = live is not None and (live.seccomp_profile == UNCONFINED) != (profile == UNCONFINED)
    if outdated and request.state == "disabled":
        after = {**docker.settings, **({KEY: profile} if changing else {})}
        restart.add(result, docker, request, after, may_refuse=changing or not record.things("engines"))
    elif outdated:
        restart.add(
            result, docker, request, config.as_found(record, docker), may_refuse=changing and result.keeps_record
        )
    elif docker.broken and request.state != "disabled":
        result.pending.restart.append(UNIT)
    elif docker.broken:
        result.unmet.append("Docker does not start; 'journalctl -u docker' says why. Roll back with state=original.")
    return profile == UNCONFINED


def _unconfine(result: Plan, docker: Daemon, request: Request, record: Record) -> str:
    current = profile_of(docker, docker.settings)
    if current != UNCONFINED:
        if docker.version < (23,):
            raise Refusal(
                f"Docker {'.'.join(map(str, docker.version))} would mistake 'unconfined' for a file name and not "
                "start. Upgrade to 23.0 or later, or name the API in containers instead."
            )
        config.set_keys(result, record, docker, {KEY: UNCONFINED})
        if current != BUILTIN:
            request.require_accepted("custom_seccomp_profile", f"Docker's default is your own profile, {current}.")
    if current != UNCONFINED or record.things("engines"):
        result.gives_up += [
            "Every Docker container without a profile of its own may make any system call.",
            "A container that starts meanwhile stays unconfined after the undo, until it is recreated.",
        ]
    return UNCONFINED


def _put_back(result: Plan, docker: Daemon, request: Request, record: Record) -> str:
    found = profile_of(docker, config.as_found(record, docker))
    if request.state == "original" or found != UNCONFINED:
        config.take_back(result, record, docker)
        return found
    if KEY in docker.flags:
        raise Refusal(f"A flag of dockerd makes it unconfined. Remove --{KEY}. {config.AFTER_REMOVING_A_FLAG}")
    config.set_keys(result, record, docker, {KEY: None})
    result.keeps_record = True
    return BUILTIN


def profile_of(docker: Daemon, settings: Mapping[str, Any]) -> str:
    return str(settings.get(KEY) or docker.flags.get(KEY, [BUILTIN])[-1] or BUILTIN)
