"""What loads the firewall at boot: netfilter-persistent or iptables-services, or our own unit in their place."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ...._core.drop_in import HEADER
from ...._core.host import Host
from ...._core.journal import DIRECTORY
from ...._system.netfilter.dump import LOADERS
from ...._system.systemd import units
from .. import owners

RULESET = "/etc/hotpath/firewall.nft"
UNIT = "hotpath-nftables.service"
UNIT_FILE = f"{units.UNIT_DIRECTORY}/{UNIT}"
UNIT_LINK = f"{units.UNIT_DIRECTORY}/multi-user.target.wants/{UNIT}"
HANDOVER = "/etc/hotpath/saved-rules.sh"
COMPARER = "hotpath-saved-rules.service"
COMPARER_FILE = f"{units.UNIT_DIRECTORY}/{COMPARER}"
# Its folder exists only while our unit is active. So if ours fails at boot, the old firewall loads.
UNCHANGED = "/run/hotpath-nftables/saved-rules-unchanged"
MODULE_BLOCK = "/etc/modprobe.d/hotpath-netfilter.conf"
# While the return of a manager is unfinished, the journal's native tables as a script for nft.
COPY = f"{DIRECTORY}/earlier-rules.nft"
UFW_SETTINGS = "/etc/ufw/ufw.conf"
PERSISTENT = "netfilter-persistent.service"
FAMILY_OF = {path: family for files in LOADERS.values() for path, family in files.items()}
LOADER_OF = {path: loader for loader, files in LOADERS.items() for path in files}
DROP_INS = {loader: f"{units.UNIT_DIRECTORY}/{loader}.d/zz-hotpath.conf" for loader in LOADERS}

# No ExecStop: stopping the unit must not open the host.
UNIT_TEXT = f"""{HEADER}[Unit]
Description=The iptables firewall, translated to nftables
DefaultDependencies=no
After=local-fs.target systemd-modules-load.service nftables.service
Before=network-pre.target shutdown.target
Wants=network-pre.target
Conflicts=shutdown.target
StartLimitIntervalSec=0

[Service]
Type=oneshot
RemainAfterExit=yes
RuntimeDirectory=hotpath-nftables
ExecStart=/usr/sbin/nft -f {RULESET}

[Install]
WantedBy=multi-user.target
"""

# A unit of its own, because ExecCondition needs systemd 243.
COMPARER_TEXT = f"""{HEADER}[Unit]
Description=Whether the saved iptables rules are still those that were translated
DefaultDependencies=no
After=local-fs.target {UNIT}
StartLimitIntervalSec=0

[Service]
Type=oneshot
ExecStart=/bin/sh {HANDOVER} compare
"""

OUR_FILES = (RULESET, UNIT_FILE, HANDOVER, COMPARER_FILE, MODULE_BLOCK, COPY, *DROP_INS.values())
_PLUGINS = "/usr/share/netfilter-persistent/plugins.d"
_OTHER_UNITS = ("nftables.service", "docker.service", "docker.socket", *owners.BY_UNIT)
_PROPERTIES = ("ExecStart", "RequiredBy", "BoundBy", "ConsistsOf", "TriggeredBy")


def standing_by(_loader: str) -> str:
    return (
        f"{HEADER}[Unit]\nWants={COMPARER}\nAfter={UNIT} {COMPARER}\nConditionPathExists=!{UNCHANGED}\n\n"
        f"[Service]\nExecStartPost=-/bin/sh {HANDOVER} hand-over\n"
    )


def switched_off(loader: str) -> str:
    return f"{HEADER}[Unit]\nConditionPathExists=!{DROP_INS[loader]}\n"


def loading_only(plugins: list[str]) -> str:
    """For netfilter-persistent. A flush at its stop, and a reload, would act on the rules too."""
    starts = "".join(f"ExecStart={_PLUGINS}/{name} start\n" for name in plugins)
    return f"{HEADER}[Service]\nExecStart=\n{starts}ExecReload=\nExecStop=\n"


def how_to_load(path: str) -> str:
    return f"'systemctl restart {LOADER_OF[path].partition('.')[0]}'"


@dataclass(frozen=True)
class BootFirewall:
    unit: units.Unit
    # The old loaders that are installed.
    loaders: list[units.Unit]
    # By path, the text that the enabled loaders would load.
    saved: dict[str, str]
    # Our own files.
    files: dict[str, str | None]
    # Other units with a hand in the firewall that are enabled or running.
    other_units: list[str] = field(default_factory=list)
    # Plugins of netfilter-persistent that load something else than iptables rules.
    other_plugins: list[str] = field(default_factory=list)
    # Settings that make a loader overwrite its file with the live rules when it stops.
    saves_by_itself: list[str] = field(default_factory=list)
    # By name, those that are installed.
    manager_units: dict[str, units.Unit] = field(default_factory=dict)
    ufw_is_on: bool = False

    @property
    def ipset_plugins(self) -> list[str]:
        return [name for name in self.other_plugins if re.fullmatch(r"\d+-ipset", name)]

    def file_of(self, family: str) -> str | None:
        return next((path for path in self.saved if FAMILY_OF[path] == family), None)

    @property
    def held_back(self) -> list[str]:
        return [loader for loader, path in DROP_INS.items() if self.files[path] is not None]


def observe(host: Host) -> BootFirewall:
    unit, *shown = units.show(host, [UNIT, *LOADERS, *_OTHER_UNITS], _PROPERTIES)
    # On Debian, iptables.service is an alias of netfilter-persistent.
    distinct = {one.name: one for one in shown if one.loaded}.values()
    loaders = [one for one in distinct if _is_known_loader(one)]
    others = [one.name for one in distinct if one not in loaders and (one.enabled or one.active)]
    ufw_is_on = _is_yes(host.read(UFW_SETTINGS), "ENABLED")
    if "ufw.service" in others and not ufw_is_on:
        # Its unit is active whether ufw is on or off.
        others.remove("ufw.service")
    enabled = [loader.name for loader in loaders if loader.enabled]
    plugins = host.names_in(_PLUGINS) if PERSISTENT in enabled else []
    services = [one.name.partition(".")[0] for one in loaders if one.name != PERSISTENT and (one.enabled or one.active)]
    return BootFirewall(
        # Until it is reloaded, systemd shows a unit as it was before an interrupted run enabled or disabled it.
        unit=units.Unit({**unit.properties, "UnitFileState": "enabled" if host.link_target(UNIT_LINK) else "disabled"}),
        loaders=loaders,
        saved={path: host.read(path) or "" for loader in enabled for path in _files_of(loader, plugins)},
        files={path: host.read(path) for path in OUR_FILES},
        other_units=others,
        other_plugins=[name for name in plugins if not name.endswith(("ip4tables", "ip6tables"))],
        saves_by_itself=[setting for service in services for setting in _saving_settings(host, service)],
        manager_units={one.name: one for one in distinct if one.name in owners.MANAGERS.values()},
        ufw_is_on=ufw_is_on,
    )


def _files_of(loader: str, plugins: list[str]) -> list[str]:
    """netfilter-persistent stays enabled when iptables-persistent is removed, and then loads no rules."""
    loads = {"ip": "ip4tables", "ip6": "ip6tables"}
    files = LOADERS[loader].items()
    return [path for path, its in files if loader != PERSISTENT or any(one.endswith(loads[its]) for one in plugins)]


def _is_known_loader(unit: units.Unit) -> bool:
    # Other distributions have an iptables.service too, which reads other files.
    return unit.name == PERSISTENT or (unit.name in LOADERS and "tables.init" in unit.properties.get("ExecStart", ""))


def _saving_settings(host: Host, service: str) -> list[str]:
    path = f"/etc/sysconfig/{service}-config"
    names = [f"{service.upper()}_SAVE_ON_{event}" for event in ("STOP", "RESTART")]
    return [f"{name} in {path}" for name in names if _is_yes(host.read(path), name)]


def _is_yes(text: str | None, name: str) -> bool:
    values = re.findall(rf"""^[ \t]*(?:export[ \t]+)?{name}=["']?(\w*)""", text or "", re.MULTILINE)
    return bool(values) and values[-1].lower() == "yes"
