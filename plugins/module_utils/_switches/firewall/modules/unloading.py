"""Plans which kernel modules go, which stay and why, and which are kept from loading again."""

from __future__ import annotations

from typing import Sequence

from ...._core import drop_in
from ...._core.drop_in import HEADER
from ...._core.errors import listed
from ...._core.plan import Operation, Plan, Run
from ...._core.record import Record
from ..boot.loaders import MODULE_BLOCK
from ..observe import Observed
from .loaded import SETTINGS, Module, Modules

_TABLES = ("filter", "nat", "mangle", "raw", "security")
_LEGACY = ("ip_tables", "ip6_tables", *(f"{prefix}table_{name}" for prefix in ("ip", "ip6") for name in _TABLES))
# No hook is registered without one of these.
_BLOCKABLE = (*_LEGACY, "nf_tables", "nf_conntrack")
# These register none themselves, and systemd loads them at every boot.
_HOOKLESS = {"ip_tables", "ip6_tables", "x_tables", "nfnetlink"}
_READ_ONLY = ("nf_conntrack_count", "nf_conntrack_buckets")

# The kernel lets go of a module a moment after its last user, so this ends after two idle rounds.
_UNLOAD = """idle=0
for round in $(seq 20); do
    idle=$((idle + 1))
    for name; do if [ -d "/sys/module/$name" ] && rmmod "$name"; then idle=0; fi; done
    [ $idle -lt 2 ] || break
    [ $idle = 0 ] || sleep 1
done"""
# A newer kernel may lack one of them, which must not keep the rules from coming back.
_RELOAD = f'modprobe -qa "$@"; while read -r name value; do echo "$value" > "{SETTINGS}/$name"; done; true'


def unload(plan: Plan, now: Modules, remaining: Sequence[str]) -> None:
    """`remaining` says what else may have rules in nftables. Call this last: earlier operations free the modules."""
    kept = _kept(now, remaining)
    loaded = now.loaded or {}
    if plan.operations:
        going = [name for name in loaded if name not in kept]
    else:
        kept = _with_dependencies(loaded, {**_in_use(loaded), **kept})
        going = [name for name in loaded if name not in kept]
        if _HOOKLESS.issuperset(going):
            kept.update(dict.fromkeys(going, "it registers no hook"))
            going = []
        _report(plan, now, kept)
    if going:
        plan.operations.append(Run(f"unload the modules {listed(going)}", ("sh", "-c", _UNLOAD, "sh", *going)))
    if "nf_conntrack" in going:
        # No rule loads the helpers again, and nothing would set the sysctls.
        helpers = [name for name in going if name.startswith(("nf_conntrack", "nf_nat"))]
        settings = {name: value for name, value in now.tracking.items() if name not in _READ_ONLY}
        plan.found["tracking"] = {"modules": helpers, "settings": settings}


def report_tracking(plan: Plan, observed: Observed) -> None:
    """Only a host that has arrived shows what is left."""
    if plan.operations or observed.tracks is False:
        return
    loaded = observed.modules.loaded or {}
    holders = [f"the nftables table {table}" for table in observed.live.native or [] if table.tracks]
    if not observed.modules.in_container and "nf_conntrack" in loaded:
        holders += [f"the module {name}" for name in loaded["nf_conntrack"].holders if name not in loaded]
    if observed.tracks:
        holders = holders or ["something that neither iptables nor nft shows"]
    plan.returns["tracking_held_by"] = holders
    if holders:
        plan.warnings.append(f"Connections are still tracked, because of {listed(holders)}.")


def reloading(now: Modules, record: Record) -> list[Operation]:
    """What must come before the rules do, where we unloaded connection tracking."""
    found = record.things("tracking")
    if not found or now.tracking:
        return []
    settings = "".join(f"{name} {value}\n" for name, value in found["settings"].items())
    return [Run("load connection tracking as it was", ("sh", "-c", _RELOAD, "sh", *found["modules"]), settings)]


def block(plan: Plan, now: Modules, remaining: Sequence[str], record: Record, current: str | None) -> None:
    if now.in_container:
        plan.warnings.append("block_modules does nothing in a container: the modules belong to the container's host.")
        return
    kept = _kept(now, remaining)
    spared = [name for name in _BLOCKABLE if now.obstacle or name in kept or (remaining and name not in _LEGACY)]
    if spared:
        cause = now.obstacle or "something else may need them"
        plan.warnings.append(f"These modules are not blocked, because {cause}: {listed(spared)}.")
    # blacklist alone stops only aliases. install alone would fail systemd-modules-load.
    lines = [f"blacklist {name}\ninstall {name} /bin/false\n" for name in _BLOCKABLE if name not in spared]
    drop_in.put(plan, record, MODULE_BLOCK, current, HEADER + "".join(lines) if lines else None)


def _kept(now: Modules, remaining: Sequence[str]) -> dict[str, str]:
    """The modules that stay even once our rules are gone, each with the reason."""
    loaded, kept = now.loaded or {}, {}
    for name, module in loaded.items():
        outsiders = [holder for holder in module.holders if holder not in loaded]
        if now.in_container or now.obstacle:
            kept[name] = now.obstacle or "this host is a container, and the modules belong to the container's host"
        elif module.uses is None:
            kept[name] = "this kernel cannot unload it"
        elif outsiders:
            kept[name] = f"{', '.join(outsiders)} needs it"
        elif remaining and name not in _LEGACY:
            kept[name] = f"{listed(remaining)} may need it"
    return _with_dependencies(loaded, kept)


def _in_use(loaded: dict[str, Module]) -> dict[str, str]:
    busy = [name for name, module in loaded.items() if (module.uses or 0) > len(module.holders)]
    return dict.fromkeys(busy, "a program, or a rule that this collection does not manage, uses it")


def _with_dependencies(loaded: dict[str, Module], kept: dict[str, str]) -> dict[str, str]:
    needed = {name: holder for name in loaded if name not in kept for holder in loaded[name].holders if holder in kept}
    reasons = {name: f"{holder} needs it" for name, holder in needed.items()}
    return _with_dependencies(loaded, {**kept, **reasons}) if needed else kept


def _report(plan: Plan, now: Modules, kept: dict[str, str]) -> None:
    plan.returns["kept_modules"] = kept
    for reason in sorted(set(kept.values())):
        names = sorted(name for name in kept if kept[name] == reason)
        plan.warnings.append(f"Still loaded, because {reason}: {listed(names)}.")
    if now.loaded is None:
        plan.warnings.append("This kernel shows no loadable modules, so none was unloaded.")
