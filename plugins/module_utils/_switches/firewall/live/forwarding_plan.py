"""Keeps a host from routing once the rules that prevented it are gone, and lets it forward again when they are back."""

from __future__ import annotations

import shlex
from typing import Collection

from ...._core import drop_in
from ...._core.drop_in import HEADER
from ...._core.plan import Plan, Request
from ...._core.record import Record
from ...._system.netfilter import walk
from ...._system.netfilter.filters import Filters
from ...._system.netfilter.rulesets import Rulesets
from ..observe import Observed
from .forwarding import KEYS, REDIRECTS, SYSCTL_FILE, Forwarding, SysctlSwap

# In the journal: the families whose routing the firewall limited, and the sysctls of those that we turned off.
_LIMITED, _SETTINGS = "routing limited", "forwarding"
# In the journal: the families that the latest plan gives back.
_RELEASED = "forwarding released"
_PROTOCOLS = ("tcp", "udp", "sctp", "gre", "esp")
_NAMES = {"ip": "IPv4", "ip6": "IPv6"}


def turn_off(
    plan: Plan, observed: Observed, rules: Rulesets, tables: Collection[str], request: Request, record: Record
) -> None:
    """`tables` are the native ones that go with the rules. Forwarding ends before either does."""
    now, fates = observed.forwarding, {family: _fate(observed, rules, tables, family) for family in KEYS}
    record = keep_journalled(plan, record)
    # The native tables are gone by the time that the change is verified.
    limited = [family for family in KEYS if not fates[family].is_open or family in record.things(_LIMITED)]
    if request.accepts("open_routing"):
        take_back(plan, observed, record)
        routed = [family for family in limited if now.on_now(family) or now.on_at_boot(family)]
        plan.gives_up += [
            f"The host routes any {_NAMES[family]} packet that a neighbour sends it." for family in routed
        ]
        return
    routers = [one for one in limited if now.on_now(one) and fates[one].may_pass and not fates[one].is_open]
    if routers:
        request.require_accepted(
            "open_routing",
            f"This host forwards {' and '.join(_NAMES[one] for one in routers)}, and its firewall lets only some "
            f"packets through ({fates[routers[0]].obstacle}). Without it, the host would route anything for its "
            "neighbours. If it need not route, and no container is on a bridge any more, run "
            f"'{_how_to_turn_off(now, routers)}' first.",
        )
    for family in limited:
        before = now.settings[family] if now.on_now(family) else {}
        plan.found.setdefault(_LIMITED, {})[family] = True
        if before:
            plan.found.setdefault(_SETTINGS, {})[family] = before
            after = {name: value if name == REDIRECTS else "0" for name, value in before.items()}
            plan.operations.insert(0, SysctlSwap(f"turn {_NAMES[family]} forwarding off", before, after))
            plan.on_trial += 1
        if before or now.on_at_boot(family) or family in record.things(_SETTINGS):
            plan.gives_up.append(f"{_NAMES[family]} forwarding is off, since no rule would limit what the host routes.")
    # On the disk before the next boot loses its firewall.
    at_boot, lines = Plan(), [f"{name} = 0\n" for family in limited for name in now.on_at_boot(family)]
    drop_in.put(at_boot, record, SYSCTL_FILE, now.our_file, HEADER + "".join(lines) if lines else None)
    plan.operations[plan.on_trial : plan.on_trial] = at_boot.operations


def take_back(plan: Plan, observed: Observed, record: Record, at_boot: bool = True) -> None:
    """After the rules, now and at boot. Once both are done, the settings are their owner's again."""
    now, record = observed.forwarding, keep_journalled(plan, record)
    for family, found in record.things(_SETTINGS).items():
        # An interface may have gone.
        left = Forwarding({family: {name: found[name] for name in found if name in now.settings.get(family, {})}})
        if left.on_now(family) and not now.on_now(family):
            swap = SysctlSwap(f"turn {_NAMES[family]} forwarding on again", now.settings[family], found)
            plan.operations.insert(plan.on_trial, swap)
            plan.on_trial += 1
    if at_boot:
        drop_in.take_back(plan, record, SYSCTL_FILE, now.our_file)
        if families := record.things(_LIMITED):
            plan.found[_RELEASED] = families


def keep_journalled(plan: Plan, record: Record) -> Record:
    """The settings stay in the journal until a run that gave them back has ended. Returns the record that counts."""
    spent = (_LIMITED, _SETTINGS) if record.things(_RELEASED) and record.applied_at else ()
    plan.supersedes += (_RELEASED, *spent)
    return record.with_findings({}, spent)


def _how_to_turn_off(now: Forwarding, families: list[str]) -> str:
    names = [[KEYS[family]] if KEYS[family] in now.on_now(family) else now.on_now(family) for family in families]
    return shlex.join(["sysctl", "-w", *(f"{name}=0" for its in names for name in its)])


def _fate(observed: Observed, rules: Rulesets, tables: Collection[str], family: str) -> walk.Fate:
    """Of a new connection between two other hosts. Docker's bridges go with the firewall, so they do not count."""
    natives = [Filters(native=[one.listing]) for one in observed.live.native or [] if str(one) in tables]
    packets = [walk.Packet(family, "forward", protocol, avoids_engine=True) for protocol in _PROTOCOLS]
    return walk.in_series(walk.side_by_side(map(one.fate, packets)) for one in (Filters(dict(rules)), *natives))
