"""Reads root's Podman. It has no daemon, so it counts as running wherever it is installed."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Any, Mapping

from ...._core.errors import listed
from ...._core.host import Host
from ...._core.plan import Plan
from ...._core.record import Record
from ...systemd import processes, units
from ..inspect_parser import container_in
from ..model import KEPT_ASIDE, Container, Live, Managed, State
from ..recipe import Recipe
from . import cli, command_parser, quadlet_plan, rootless
from .copy_plan import UNIT_LABEL

_DOMAIN = "dns.podman"


@dataclass(frozen=True)
class Podman(State):
    name = cli.PROGRAM
    service = "podman.service"
    absence = "This host has no Podman."
    default_network = "podman"

    # By path: our drop-ins, and the Quadlet files of its containers.
    files: dict[str, str] = field(default_factory=dict, repr=False)

    def set_drop_in(self, plan: Plan, record: Record, unit: Managed, subject: str, recipe: Recipe | None) -> None:
        text = quadlet_plan.text_for(unit, recipe, self.version, self.files.get(unit.source, "")) if recipe else None
        quadlet_plan.put(plan, record, self.files, quadlet_plan.path_of(unit, subject), text)


def observe(host: Host) -> Podman:
    folders = [f"{quadlet_plan.FOLDER}/{name}" for name in host.names_in(quadlet_plan.FOLDER) if name.endswith(".d")]
    paths = [f"{one}/{name}" for one in folders for name in host.names_in(one) if name.startswith(quadlet_plan.PREFIX)]
    if not host.has(cli.PROGRAM):
        return Podman(units.Unit({}))
    described = [one for one in cli.described(host, "container", "--all") if not one["Name"].endswith(KEPT_ASIDE)]
    own = _units(host, described)
    containers = sorted((_read(host, one, described, own) for one in described), key=lambda one: one.name)
    version = re.search(r"(\d+)\.(\d+)", host.run([cli.PROGRAM, "--version"])) if cli.is_in_use(host) else None
    return Podman(
        unit=units.Unit({"LoadState": "loaded"}),
        version=tuple(map(int, version.groups())) if version else (),
        live=Live(None, False, containers),
        rootless=rootless.observe(host),
        files={path: host.read(path) or "" for path in (*paths, *(one.source for one in _quadlets(own).values()))},
    )


def units_of_running(host: Host) -> dict[str, Managed]:
    return _quadlets(_units(host, cli.described(host, "container")))


def why_irreplaceable(host: Host, name: str) -> str:
    live = observe(host).live
    return "".join(one.why_irreplaceable for one in (live.containers if live else []) if one.name == name)


def _units(host: Host, described: list[dict[str, Any]]) -> dict[str, units.Unit]:
    """By container."""
    labelled = {one["Name"]: (one["Config"].get("Labels") or {}).get(UNIT_LABEL, "") for one in described}
    services = {name: unit for name, unit in labelled.items() if re.fullmatch(r"[\w:.@\\-]+\.service", unit)}
    return dict(zip(services, units.show(host, list(services.values()), ["SourcePath"])))


def _quadlets(own: Mapping[str, units.Unit]) -> dict[str, Managed]:
    found = {name: Managed(unit.name, unit.properties.get("SourcePath", "")) for name, unit in own.items()}
    return {name: one for name, one in found.items() if one.source.endswith(".container")}


def _read(
    host: Host, described: Mapping[str, Any], every: list[dict[str, Any]], own: Mapping[str, units.Unit]
) -> Container:
    found = container_in(described, Podman.default_network)
    command = command_parser.parse(described["Config"].get("CreateCommand") or [])
    options, unit, why = command.options if command else [], _quadlets(own).get(found.name), ""
    if dependants := [one["Name"] for one in every if found.id in (one.get("Dependencies") or [])]:
        why = f"{listed(dependants)} depends on it, by --requires or a shared namespace. Run them without that."
    elif not unit and found.name in own and own[found.name].active:
        why = f"{own[found.name].name} runs it, and would replace a copy. Turn that into a Quadlet .container file."
    elif command is None:
        why = "Podman has no record of how it was made. Only one from 'podman run' or 'podman create' can be copied."
    qualified = [f"{name}.{_DOMAIN}" for name in found.own_names if set(found.networks) - {Podman.default_network}]
    return replace(
        found,
        unit=unit,
        why_irreplaceable=why,
        processes=processes.of_container(host, found.pid, found.id, found.name),
        sysctls=sorted(value.partition("=")[0] for name, value in options if name == "sysctl"),
        # It writes a container's name into its /etc/hosts on any network.
        own_names=sorted({found.name, *found.own_names, *qualified}),
    )
