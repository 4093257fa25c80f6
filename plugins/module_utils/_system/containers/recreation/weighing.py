"""What a new container would lose. A plan asks this, and needs nothing that makes one."""

from __future__ import annotations

from typing import Mapping

from ...._core.errors import HotpathError
from ...._core.host import Host
from ...._core.plan import Plan, Request
from ..model import FILES_RISK
from . import layer
from .connecting import connect


def weigh_files(host: Host, plan: Plan, request: Request) -> str:
    """Adds the files that would go with its containers to the plan. Returns the refusal, unless that is accepted."""
    try:
        clients = {name: connect(host, name) for name in plan.pending.recreate}
        lost = {loss: client.name for name, client in clients.items() for loss in layer.losses(client, name)}
    except HotpathError:
        # The engine may be about to start. It is asked again before any container is touched.
        return ""
    if not lost or request.accepts(FILES_RISK):
        plan.gives_up += lost
        return ""
    plan.warnings += lost
    return str(layer.refusal(next(iter(lost.values())), list(lost)))


def weigh_restarts(host: Host, services: Mapping[str, str]) -> dict[str, str]:
    """`services` has the unit of each container. By each whose restart would lose files, the refusal."""
    refusals = {}
    for name, service in services.items():
        client = connect(host, name)
        container = client.find(name)
        lost = layer.losses(client, name) + [
            f"Restarting {service} deletes the volume at {one.split(':')[1]} of {name}, which has no name."
            for one in (container.volumes if container else [])
        ]
        refusals.update({service: str(layer.refusal(client.name, lost))} if lost else {})
    return refusals
