"""Reads the devices and every setting that a request or the journal concerns."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from typing import Sequence

from ..._core.host import Host
from ..._core.plan import Request
from ..._core.record import Record
from ..._system.network import devices, namespaces, packet_sockets, sysctl_files, sysctl_parser, table_parser
from ..._system.network.devices import Device, Place
from ..._system.network.packet_sockets import Holder
from ..._system.systemd import units
from ..._timer import trial
from . import renaming, rivals, settings
from .options import NAME, SYSCTL_OF, options_of
from .settings import DEVICE_KINDS, IRQBALANCE, Reading, Setting

# Not in /etc/hotpath, which the firewall's undo removes.
SCRIPT = "/etc/hotpath-network-path.sh"
UNIT = "hotpath-network-path.service"
UNIT_FILE = f"{units.UNIT_DIRECTORY}/{UNIT}"
UNIT_LINK = f"{units.UNIT_DIRECTORY}/multi-user.target.wants/{UNIT}"
SYSCTL_FILE = "/etc/sysctl.d/zz-hotpath-network-path.conf"
# Only trying shows what a driver refuses. The timer notes it here, and the journal keeps it past a boot.
REFUSED_FILE = f"{trial.directory_of(NAME)}.refused"
# The kinds of finding.
VALUES, RELEASED, REFUSED = "values", "released", "refused"
# Each value that we have set, and what the host's own files said of each sysctl at first.
SET, CONFIGURED = "set", "configured"


@dataclass(frozen=True)
class Observed:
    default_interface: str | None
    # By interface. One that does not exist has none.
    devices: dict[str, list[Device]]
    cpus: dict[int, Place]
    readings: dict[Setting, Reading]
    holders: list[Holder] = field(default_factory=list)
    # Where sockets are held, the interfaces with an address that something other than systemd-networkd must renew.
    leased: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    rivals: list[rivals.Rival] = field(default_factory=list)
    files: dict[str, str | None] = field(default_factory=dict)
    is_enabled: bool = False
    unconfirmed: bool = False
    boot_id: str = ""
    # As the kernel lists them.
    online_cpus: str = ""
    # The names of all interfaces.
    present: list[str] = field(default_factory=list)
    # By sysctl, the value that a boot would give it without our file.
    configured: dict[str, str] = field(default_factory=dict)
    # The programs that have a network stack of their own.
    bridged: list[str] = field(default_factory=list)
    # By the journal's name of a device, the one that it has now.
    new_names: dict[str, str] = field(default_factory=dict)
    # By pattern, the sysctls that it stands for; and by each other name, the last words of those in its folder.
    matches: dict[str, list[str]] = field(default_factory=dict)
    neighbours: dict[str, list[str]] = field(default_factory=dict)
    # Whether the kernel has a route from an IPv6 router's advertisement.
    is_advertised: bool = False

    @property
    def old_names(self) -> dict[str, str]:
        return {new: old for old, new in self.new_names.items()}

    def holders_on(self, devices: Sequence[Device]) -> list[Holder]:
        indexes = {0, *(index for device in devices for index in device.path.values())}
        return [holder for holder in self.holders if holder.index in indexes]

    def most_queues(self, device: str) -> int:
        """What the device offers, which no change of ours alters."""
        offered = self.readings[Setting("queues", device)].about.values()
        return max(map(int, offered), default=len(self.readings[Setting("rps", device)].value))


def observe(host: Host, request: Request, record: Record) -> Observed:
    asked, default = [options_of(request), options_of(record.request)], devices.default_interface(host)
    interfaces = [name for one in asked for name in one.interfaces]
    if default and (not interfaces or _takes_default(request, record)):
        interfaces.append(default)
    found = {name: devices.under(host, name) for name in interfaces}
    holders, seats = packet_sockets.holders(host), record.things(renaming.SEATS)
    uppers = {upper for seat in seats.values() for upper in seat[2:]}
    named = [one for name in (*seats, *uppers) for one in devices.under(host, name)]
    new_names = renaming.new_names(seats, named, devices.under(host, default) if default else [])
    record = replace(record, found=renaming.renamed(record.found, new_names))
    keys = [key for one in asked for key in one.sysctls]
    matches = {key: sysctl_files.matching(host, key) for key in keys if sysctl_parser.is_pattern(key)}
    sysctls = [name for key in keys for name in matches.get(key, [key])]
    sysctls += [sysctl_parser.default_for(name) for names in matches.values() for name in names]
    wanted = [
        *(Setting(kind, one.name) for under in found.values() for one in under for kind in DEVICE_KINDS),
        IRQBALANCE,
        *(Setting("service", one.service) for one in holders if one.service),
        *(Setting("sysctl", name) for name in (*SYSCTL_OF.values(), *sysctls)),
        *map(Setting.of, record.things(VALUES)),
    ]
    return Observed(
        default,
        found,
        devices.usable_cpus(host),
        read(host, list(dict.fromkeys(wanted))),
        holders,
        _leased(host) if holders else [],
        {**record.things(REFUSED), **refusals(host)},
        rivals.observe(host, SYSCTL_FILE) if "tuned" in (request.state, record.state) else [],
        {path: host.read(path) for path in (SCRIPT, UNIT_FILE, SYSCTL_FILE)},
        host.link_target(UNIT_LINK) is not None,
        trial.live_trial(host, NAME) is not None,
        host.now().boot_id,
        (host.read(devices.ONLINE_CPUS) or "").strip(),
        host.names_in(devices.FOLDER),
        sysctl_files.configured(host, SYSCTL_FILE) if request.state == "tuned" or record.exists else {},
        namespaces.programs(host) if request.state == "tuned" else [],
        new_names,
        matches,
        {key: host.names_in(sysctl_parser.path_of(key).rpartition("/")[0]) for key in keys if key not in matches},
        bool(keys) and table_parser.is_advertised(host.read("/proc/net/ipv6_route") or ""),
    )


def read(host: Host, wanted: Sequence[Setting]) -> dict[Setting, Reading]:
    return settings.readings(wanted, host.run(["sh"], fed(settings.showing(wanted))))


def fed(script: str) -> str:
    """As standard input, which has no limit on its length. No command in it may read the rest."""
    return f"{{\n{script}}} < /dev/null\n"


def refusals(host: Host) -> dict[str, str]:
    return dict(json.loads(host.read(REFUSED_FILE) or "{}"))


def _takes_default(request: Request, record: Record) -> bool:
    return any(one and one.state == "tuned" and not one.names("interfaces") for one in (request, record.request))


def _leased(host: Host) -> list[str]:
    """An IPv6 address is renewed without a packet socket."""
    rows = map(str.split, host.run(["ip", "-oneline", "-4", "address", "show", "dynamic"]).splitlines())
    return [row[1] for row in rows if not host.exists(f"/run/systemd/netif/leases/{row[0].rstrip(':')}")]
