"""What the host shows, without a plan: the fact hotpath_netfilter, and what is left of a change."""

from __future__ import annotations

from typing import Any

from ..._core.errors import Refusal
from ..._core.host import Host
from ..._system.netfilter import outline, reader, rulesets
from ..._system.netfilter.dump import BACKENDS
from ..._system.netfilter.reader import Live
from . import owners
from .boot import loaders
from .observe import Observed


def describe(observed: Observed) -> dict[str, Any]:
    live, loaded = observed.live, observed.modules.loaded
    native = live.native or []
    nftables = {str(table): {"rules": table.rules, "policies": table.policies} for table in native}
    return {
        "summary": _summary(live),
        "costs_time": bool(live.iptables) or any(table.tracks for table in native),
        "iptables": {
            command: {name: {"rules": one.rule_count, "policies": one.base_policies} for name, one in tables.items()}
            for command, tables in live.iptables.items()
        },
        "nftables": None if live.native is None else nftables,
        "translated": sorted(live.ours),
        "other_nftables_tables": live.others,
        "alternatives": observed.alternatives.backends,
        "hooks": [hook._asdict() for hook in live.hooks],
        "modules": None if loaded is None else sorted(loaded),
        "connection_tracking": _tracking(observed),
        "owners": sorted(
            observed.owners | owners.of_rules(live.iptables) | owners.of_native_tables(table.name for table in native)
        ),
        "loaded_at_boot_by": _loaders(observed.boot),
        "unconfirmed": observed.unconfirmed,
    }


def in_force(host: Host) -> str:
    """To follow "the host has"."""
    live = reader.observe(host)
    if not live.iptables and not live.ours:
        return "no firewall" + (" except other programs' nftables tables" if _has_native_rules(live) else "")
    parts = [
        f"{command} rules ({sum(one.rule_count for one in tables.values())})"
        for command, tables in live.iptables.items()
    ]
    return " and ".join(parts + (["the translated firewall in nftables"] if live.ours else []))


def _summary(live: Live) -> str:
    kinds = sorted({BACKENDS[command].kind for command in live.iptables})
    count = sum(table.rule_count for table in rulesets.tables_in(live.iptables))
    parts = [f"iptables-{'+'.join(kinds)}, {count} rules"] if kinds else []
    parts += ["nftables"] if live.ours or _has_native_rules(live) else []
    return " and ".join(parts) or ("no iptables" if live.native is None else "none")


def _has_native_rules(live: Live) -> bool:
    """The stock nftables.service loads a table that does nothing."""
    return any(table.rules or "drop" in table.policies.values() for table in live.native or [])


def _tracking(observed: Observed) -> dict[str, Any]:
    live, settings = observed.live, observed.modules.tracking
    needed = rulesets.need_tracking(live.iptables) or any(table.tracks for table in live.native or [])
    count, limit = (settings.get(f"nf_conntrack_{name}") for name in ("count", "max"))
    return {
        "loaded": bool(settings),
        "active": observed.tracks,
        "needed_by_rules": None if live.native is None and not needed else needed,
        "entries": int(count) if count else None,
        "limit": int(limit) if limit else None,
    }


def _loaders(now: loaders.BootFirewall) -> list[str]:
    known = [unit.name for unit in (now.unit, *now.loaders) if unit.enabled and unit.name not in now.held_back]
    return known + [unit for unit in now.other_units if "tables." in unit or unit.startswith(("ufw", "firewalld"))]


def require_no_remains(observed: Observed) -> None:
    remains = [f"the nftables table {family} {outline.TABLE}" for family in observed.live.ours]
    remains += [loaders.DROP_INS[loader] for loader in observed.boot.held_back]
    if remains:
        raise Refusal(
            f"This host has {', '.join(remains)}, but no undo journal to roll back with. Restore the undo journal "
            "from a backup, or follow 'Undoing it by hand' in the manual of netfilter."
        )
