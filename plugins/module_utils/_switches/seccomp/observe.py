"""Reads which filters services and containers are configured with, and which their processes carry."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field, replace

from ..._core.errors import HotpathError
from ..._core.host import Host
from ..._core.plan import Request
from ..._core.record import Record
from ..._system.containers import register
from ..._system.containers.model import DefaultProfile, Live, State, names_in
from ..._system.systemd import processes, services
from ..._system.systemd.units import UNIT_DIRECTORY, Unit
from . import directives
from .directives import DIRECTIVES

_DROP_IN = "hotpath-seccomp.conf"
_STORE_BYPASS = "/sys/devices/system/cpu/vulnerabilities/spec_store_bypass"
_SHELLS = ("sh", "bash", "dash")
_PROPERTIES = ["DynamicUser", "NoNewPrivileges", "DropInPaths", "ExecStart", *(one.name for one in DIRECTIVES)]


@dataclass(frozen=True)
class Observed:
    services: list[services.Service]
    # By service, then by path: each drop-in that is ours or would be.
    drop_ins: dict[str, dict[str, str | None]]
    init_is_filtered: bool
    # Whether each filtered process also pays for the store-bypass mitigation, as before Linux 5.16.
    tied_to_store_bypass: bool | None = None
    container_names: list[str] = field(default_factory=list)
    # Whether an engine's default is named or journalled.
    with_default: bool = False
    # None where neither that nor a container is, and where `problems` says by the engine's name why not.
    engine: State | None = None
    default: DefaultProfile | None = None
    problems: dict[str, str] = field(default_factory=dict)
    # Our drop-ins under a name that has become an alias, through which they still apply.
    renamed: dict[str, str | None] = field(default_factory=dict)
    # Of an engine that does not run, where its files can be read.
    stored: Live | None = None
    # The services that only start containers.
    launchers: list[str] = field(default_factory=list)


def drop_in_path(unit: Unit) -> str:
    """Drop-ins apply in name order, whichever folder holds them, and ours must come last."""
    names = map(os.path.basename, unit.properties.get("DropInPaths", "").split())
    last = max((name for name in names if not name.endswith(_DROP_IN)), default="")
    return f"{_folder(unit)}zz-{_DROP_IN}" if last < f"zz-{_DROP_IN}" else f"{_folder(unit)}{last}.{_DROP_IN}"


def observe(host: Host, request: Request, record: Record) -> Observed:
    found = [_readable(host, service) for service in services.observe(host, request, record, _PROPERTIES)]
    init, store_bypass = processes.read(host, 1, host.now().boot_id), host.read(_STORE_BYPASS)
    names = list(dict.fromkeys([*names_in(request), *record.things("containers")]))
    drop_ins = {service.unit.name: _drop_ins(host, service.unit, record) for service in found}
    placed = {path for files in drop_ins.values() for path in files}
    observed = Observed(
        services=found,
        drop_ins=drop_ins,
        init_is_filtered=bool(init and init.seccomp_mode),
        tied_to_store_bypass=None if store_bypass is None else "and seccomp" in store_bypass,
        container_names=names,
        with_default=bool(request.names("engines") or record.things("engines")),
        renamed={path: host.read(path) for path in record.files if path not in placed},
        launchers=[service.unit.name for service in found if _only_launches(service)],
    )
    if not names and not observed.with_default:
        return observed
    engine = register.choose(host, request, record)
    try:
        state = engine.observe(host)
    except HotpathError as error:
        return replace(observed, problems={engine.name: str(error)})
    stored = engine.stored(host, state) if state.installed and not state.live else None
    return replace(observed, engine=state, default=engine.default_profile(state), stored=stored)


def _only_launches(service: services.Service) -> bool:
    """Whether it runs an engine's client. The work and the filter are then a container's, outside the unit."""
    programs = {process.program for process in service.processes}.difference(_SHELLS)
    started = re.findall(r"path=\S*/(\S+)", service.unit.properties.get("ExecStart", ""))
    clients = tuple(engine.name for engine in register.ENGINES)
    return bool(own := programs or started) and all(name.partition("-")[0] in clients for name in own)


def _readable(host: Host, service: services.Service) -> services.Service:
    unit = service.unit
    hidden = directives.unprintable(unit.properties)
    text = host.run(["systemctl", "cat", "--", unit.name]) if hidden and unit.loaded else ""
    shown = {one.name: directives.shown_from_text(one, text) for one in hidden}
    return replace(service, unit=Unit({**unit.properties, **shown}))


def _drop_ins(host: Host, unit: Unit, record: Record) -> dict[str, str | None]:
    written = [path for path in record.files if path.startswith(_folder(unit))]
    return {path: host.read(path) for path in [*written, drop_in_path(unit)]}


def _folder(unit: Unit) -> str:
    return f"{UNIT_DIRECTORY}/{unit.name}.d/"
