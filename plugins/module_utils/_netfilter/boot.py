"""What loads the firewall at boot: Debian's netfilter-persistent, or our own unit in its place."""

from __future__ import annotations

from dataclasses import dataclass

from .._core.drop_in import HEADER
from .._core.errors import Refusal
from .._core.host import Host
from .._systemd import units
from . import dump

RULESET = "/etc/hotpath/firewall.nft"
UNIT = "hotpath-nftables.service"
UNIT_FILE = f"{units.UNIT_DIRECTORY}/{UNIT}"
LOADER = "netfilter-persistent.service"
LOADER_DROP_IN = f"{units.UNIT_DIRECTORY}/{LOADER}.d/zz-hotpath.conf"
SAVED_RULES = {"ip": "/etc/iptables/rules.v4", "ip6": "/etc/iptables/rules.v6"}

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
# The runtime directory exists only while our unit is active. So if ours fails at boot, the old firewall loads.
LOADER_STANDS_BY = f"{HEADER}[Unit]\nAfter={UNIT}\nConditionPathExists=!/run/hotpath-nftables\n"
LOADER_OFF = f"{HEADER}[Unit]\nConditionPathExists=!{LOADER_DROP_IN}\n"

_PLUGINS = "/usr/share/netfilter-persistent/plugins.d"
_OTHER_UNITS = ("nftables", "iptables", "ip6tables", "firewalld", "fail2ban", "kubelet", "tailscaled")


@dataclass(frozen=True)
class Boot:
    unit: units.Unit
    loader: units.Unit
    # Other units with a hand in the firewall that are enabled or running.
    other_units: list[str]
    # Plugins of the loader that load something else than iptables rules.
    other_plugins: list[str]
    # By family, the text that the loader would load.
    saved: dict[str, str]
    files: dict[str, str | None]

    def saved_rules(self, family: str) -> str:
        """What the loader would load, without comments and counters. Empty if that does nothing."""
        text = self.saved.get(family, "")
        try:
            return dump.render(dump.parse(text, SAVED_RULES[family]))
        except Refusal:
            return text


def observe(host: Host) -> Boot:
    unit, loader, *others = units.show(host, [UNIT, LOADER, *(f"{name}.service" for name in _OTHER_UNITS)])
    plugins = host.names_in(_PLUGINS) if loader.enabled else []
    return Boot(
        unit=unit,
        loader=loader,
        # On Debian, iptables.service is an alias of the loader.
        other_units=[one.name for one in others if one.name != LOADER and (one.enabled or one.active)],
        other_plugins=[name for name in plugins if not name.endswith(("ip4tables", "ip6tables"))],
        saved={family: host.read(path) or "" for family, path in SAVED_RULES.items() if loader.enabled},
        files={path: host.read(path) for path in (RULESET, UNIT_FILE, LOADER_DROP_IN)},
    )
