"""Plans the kernel parameters, and judges the kernel's answer after a reboot."""

from __future__ import annotations

from .._boot import cmdline, grub_debian
from .._boot.grub_debian import DROP_IN, MENU, REGENERATE, Grub
from .._core import drop_in
from .._core.errors import Refusal
from .._core.plan import Plan, Request
from .._core.record import Record
from . import selection
from .observe import Observed
from .selection import Selection, relevant
from .table import ALL_OFF, TABLE

_OFF_WORDS = {ALL_OFF} | {word for one in TABLE for word in (*one.x86_64, *one.aarch64)}
# Room for what GRUB puts in front: BOOT_IMAGE and root.
_GENERATED_BYTES = 160


def plan(observed: Observed, request: Request, record: Record) -> Plan:
    if request.state == "original" and not record.exists:
        return Plan()
    grub = observed.boot.grub
    if grub is None:
        raise Refusal(observed.boot.problem)
    return (_put_back if request.undoes else _switch_off)(observed, grub, request, record)


def _switch_off(observed: Observed, grub: Grub, request: Request, record: Record) -> Plan:
    if not observed.statuses:
        raise Refusal("This kernel does not report its mitigations in sysfs, so a change could not be verified.")
    chosen = selection.select(request, observed.statuses, observed.machine)
    add, drop = selection.edits(chosen, grub.base, observed.machine.architecture)
    wanted = cmdline.edited(grub.base, add, drop)
    if len(" ".join(wanted).encode(errors="replace")) + _GENERATED_BYTES > cmdline.MAX_BYTES:
        raise Refusal(f"The kernel command line would pass {cmdline.MAX_BYTES} bytes. Shorten it first.")
    result = Plan(gives_up=[f"Code that runs on this host may {one.allows} ({one.name})." for one in chosen.off])
    if "mitigations" in drop:
        result.gives_up.append("The mitigations= value in GRUB's defaults is replaced, with any nosmt in it.")
    if not chosen.off:
        result.warnings.append("This CPU has none of the chosen vulnerabilities, so there is nothing to switch off.")
    drop_in.put(result, record, DROP_IN, grub.drop_in, grub_debian.render(add, drop) if add else None)
    if not result.steps and grub.configured != wanted:
        raise Refusal(
            f"With {DROP_IN}, GRUB's defaults give '{' '.join(grub.configured)}' and not '{' '.join(wanted)}'. "
            "If a drop-in sorts after ours, rename it."
        )
    _regenerate(result, observed, grub, wanted)
    if result.steps:
        _require_safe(observed, grub, request)
        active = [name for name, status in observed.statuses.items() if status.active]
        result.found["kernel"] = {"release": observed.machine.kernel, "active": active}
        result.found["kernel"]["parameters"] = relevant(observed.boot.running)
    elif not result.pending.reboot:
        result.unmet = _still_on(observed, chosen) + _not_on(observed, record, [one.name for one in chosen.kept])
    return result


def _put_back(observed: Observed, grub: Grub, request: Request, record: Record) -> Plan:
    theirs = [word for word in relevant(grub.base) if word in _OFF_WORDS]
    if request.state == "enabled" and theirs:
        raise Refusal(
            f"GRUB's defaults hold {' '.join(theirs)}, which this collection did not set. Lifting that is not "
            "supported yet: remove it there. state=original undoes what this collection did."
        )
    result = Plan()
    drop_in.take_back(result, record, DROP_IN, grub.drop_in)
    _regenerate(result, observed, grub, grub.base if result.steps else grub.configured)
    found = record.things("kernel")
    if result.steps and not record.exists:
        _require_fresh_menu(grub, request)
    elif not result.steps and not result.pending.reboot and found.get("parameters") == relevant(grub.configured):
        result.unmet = _not_on(observed, record, found["active"])
    return result


def _regenerate(result: Plan, observed: Observed, grub: Grub, wanted: list[str]) -> None:
    if result.steps or any(relevant(entry) != relevant(wanted) for entry in grub.entries):
        result.steps.append(REGENERATE)
    result.pending.reboot = relevant(observed.boot.running) != relevant(wanted)


def _require_safe(observed: Observed, grub: Grub, request: Request) -> None:
    if observed.runs_virtual_machines:
        request.require_accepted(
            "virtual_machines", "This host runs virtual machines, and these mitigations protect it from its guests."
        )
    _require_fresh_menu(grub, request)


def _require_fresh_menu(grub: Grub, request: Request) -> None:
    """Regenerating the menu must change our words and no others: the host may need one of them to boot."""
    in_menu, in_defaults = (
        selection.others(grub_debian.without_generated(words)) for words in (grub.entries[0], grub.configured)
    )
    if in_menu != in_defaults:
        request.require_accepted(
            "stale_boot_menu",
            f"{MENU} boots with '{' '.join(in_menu)}', but GRUB's defaults say '{' '.join(in_defaults)}', and "
            "update-grub would apply that too. Bring them into agreement and run update-grub first.",
        )


def _still_on(observed: Observed, chosen: Selection) -> list[str]:
    return [
        f"The kernel booted with our parameters, yet {one.name} says '{observed.statuses[one.name].status}'. "
        "Add it to keep, or go back with state=original."
        for one in chosen.off
        if one.shows_off and observed.statuses[one.name].active
    ]


def _not_on(observed: Observed, record: Record, names: list[str]) -> list[str]:
    """Those of the names that were active before our change and are no longer. Another kernel may choose otherwise."""
    found = record.things("kernel")
    if found.get("release") != observed.machine.kernel:
        return []
    return [
        f"{name} was mitigated before and should be now, yet it says '{observed.statuses[name].status}'."
        for name in names
        if name in found["active"] and name in observed.statuses and not observed.statuses[name].active
    ]
