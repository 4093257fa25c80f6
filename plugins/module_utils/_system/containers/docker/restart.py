"""The one guard of Docker's restart: the daemon must start again, and so must every container that runs."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from ...._core.errors import HotpathError, Refusal, listed
from ...._core.host import Host
from ...._core.plan import Plan, Request, SetFile
from ...systemd import units
from . import config, daemon, settings
from .daemon import UNIT, Daemon

# A restart of the second stops Docker too, where its unit is tied to it.
GUARDED = (UNIT, "containerd.service")
_TIES = ("Requires", "BindsTo", "PartOf")
_RISK = "stopped_containers"


def add(plan: Plan, found: Daemon, request: Request, may_refuse: bool) -> None:
    """An undo is not refused, since the rest of its protection must come back. `objections` holds its restart back."""
    written = [one.after for one in plan.operations if isinstance(one, SetFile) and one.path == found.path]
    after = settings.parse(written[-1], found.path) if written else found.settings
    try:
        _require_harmless(found, request, after)
    except Refusal as refusal:
        if may_refuse:
            raise
        plan.warnings.append(str(refusal))
    plan.pending.restart.append(UNIT)


def objections(host: Host, services: Sequence[str], request: Request) -> dict[str, str]:
    """By each of these services that must not be restarted now, the reason. It is asked just before every restart."""
    (unit,) = units.show(host, [UNIT], _TIES)
    tied = [UNIT, *(name for tie in _TIES for name in unit.properties.get(tie, "").split())]
    reaching = [name for name in services if name in tied]
    if not reaching:
        return {}
    try:
        found = _observe(host, request)
        if found and found.live:
            _require_harmless(found, request, found.settings)
    except HotpathError as error:
        return dict.fromkeys(reaching, str(error))
    return {}


def _observe(host: Host, request: Request) -> Daemon | None:
    try:
        return daemon.observe(host)
    except HotpathError as error:
        request.require_accepted(_RISK, f"It is unknown which containers a restart of Docker would stop: {error}")
        return None


def _require_harmless(found: Daemon, request: Request, after: Mapping[str, Any]) -> None:
    if found.live:
        config.require_startable(found, after)
    if found.stopped_by_restart:
        request.require_accepted(
            _RISK,
            f"Docker must restart, and these containers would stay down: {listed(found.stopped_by_restart)}. "
            "Give them a restart policy ('docker update --restart unless-stopped NAME'). One that was started with "
            "--rm can have none, and the restart would delete it: wait until it has ended.",
        )
