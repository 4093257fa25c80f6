"""The state disabled: the rules go, with the programs that manage them and the modules that they need."""

from __future__ import annotations

from ..._core import drop_in
from ..._core.plan import Plan, Request
from ..._core.record import Record
from ..._system.netfilter import rulesets
from ..._system.netfilter.rulesets import Rulesets
from . import docker, exposure, guards, owners
from .boot import persistence
from .boot.loaders import MODULE_BLOCK
from .live import connections, edits, forwarding_plan, ipsets, running
from .live.running import NO_TRANSLATION
from .managers import stop_plan
from .managers.installed import Manager
from .modules import unloading
from .observe import Observed


def remove(observed: Observed, request: Request, record: Record, rules: Rulesets, going: list[Manager]) -> Plan:
    live, files = observed.live, observed.boot.files
    stop_plan.require_stoppable(observed, going, record)
    guards.require_replaceable_loaders(observed.boot, observed.boot.ipset_plugins)
    edits.require_none(observed, live.iptables, rules, request, record)
    # Containers that need the bridge come first, since no risk that the user accepts could help.
    for_docker = Plan()
    of_docker = docker.tables_among(live.others or [])
    docker.turn_off(for_docker, observed.docker, live.iptables, of_docker, request, record)
    going_tables = [name for one in going for name in one.tables]
    opened = exposure.opened(observed.exposure, observed.docker.moving, going_tables, request)
    losses = _losses(rules, observed, request)
    lost_with_managers = stop_plan.losses(observed, going, request)
    result = running.change(observed, live.iptables, {}, NO_TRANSLATION, [])
    running.unhook_idle_tables(result, observed)
    stop_plan.switch_off(result, observed, going, record)
    ipsets.remember(result, observed.ipsets)
    result.operations += for_docker.operations
    result.gives_up = list(dict.fromkeys([*lost_with_managers, *losses, *opened, *for_docker.gives_up]))
    result.exposes += opened
    result.warnings += opened
    result.pending, result.found = for_docker.pending, {**result.found, **for_docker.found}
    staying = live.others and [name for name in live.others if not any(name in one.tables for one in going)]
    if left := [name for name in staying or [] if name in live.foreign and name not in of_docker]:
        result.warnings.append(
            f"These nftables tables were not created by this collection, and are left in place: {', '.join(left)}."
        )
    blocking = bool(request.options.get("block_modules"))
    if rules or losses or blocking or observed.boot.held_back:
        persistence.use_nothing(result, observed.boot, request, record)
    remaining = _other_users_of_nftables(observed, staying, [one.name for one in going])
    if blocking:
        unloading.block(result, observed.modules, remaining, record, files[MODULE_BLOCK])
    else:
        drop_in.take_back(result, record, MODULE_BLOCK, files[MODULE_BLOCK])
    unloading.unload(result, observed.modules, remaining)
    unloading.report_tracking(result, observed)
    forwarding_plan.turn_off(result, observed, rules, going_tables, request, record)
    connections.spare(result, live.iptables, bool(live.ours or going))
    return result


def _other_users_of_nftables(observed: Observed, others: list[str] | None, going: list[str]) -> list[str]:
    users = ["tables that nft is not there to list"] if others is None else [f"the table {name}" for name in others]
    users += [unit for unit in observed.boot.other_units if unit == owners.NFTABLES and unit not in going]
    return users + ([owners.DOCKER] if observed.docker.uses_nftables else [])


def _losses(rules: Rulesets, observed: Observed, request: Request) -> list[str]:
    """What goes with the firewall, once the user has accepted that."""
    files = {path: observed.meaning_of(path).tables for path in observed.boot.saved}
    sources = [observed.live.iptables, rules, {path: tables for path, tables in files.items() if tables}]
    tables = [table for source in sources for table in rulesets.tables_in(source)]
    unread = " and ".join(path for path, found in files.items() if found is None)
    doubt = unread and f"The rules in {unread} could not be read, so assume the worst. "
    losses = []
    if unread or any(table.name != "nat" and rulesets.blocks({table.name: table}) for table in tables):
        request.require_accepted(
            "open_firewall",
            f"{doubt}The firewall stops or alters packets; without it, every port is open to the network.",
        )
        losses.append("The host has no iptables firewall: every listening port is open to whoever can reach it.")
    if unread or any(table.name == "nat" for table in tables):
        request.require_accepted("lost_nat", f"{doubt}The firewall translates addresses or ports, and that would stop.")
        losses.append(stop_plan.LOST_NAT)
    return losses
