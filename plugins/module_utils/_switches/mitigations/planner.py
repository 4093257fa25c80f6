"""Plans the kernel parameters for each state. After the reboot, checks that the kernel did that and nothing else."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..._core.errors import Refusal, listed
from ..._core.plan import Plan, Request
from ..._core.record import Record
from ..._system.boot import cmdline, cmdline_undo
from ..._system.boot.cmdline import Edit, Editor
from . import consent, parameters, selection
from .observe import Observed, with_isolation
from .parameters import relevant
from .selection import Selection
from .table import KEYS, Vulnerability

# Room for what GRUB puts in front: BOOT_IMAGE and root.
_GENERATED_BYTES = 160
_WEAKER_KASLR = "weaker_kaslr"


def plan(observed: Observed, request: Request, record: Record) -> Plan:
    setup = observed.boot.require_setup()
    chosen = _choose(observed, request)
    editor = _editor(observed, request, record, chosen)
    result = Plan()
    wanted = observed.boot.plan(result, request, record, editor)
    edit = editor.edit_for(setup.base)
    result.keeps_record |= bool(edit)
    if edit and editor.edit_for(wanted):
        raise Refusal(
            f"The next boot would have '{' '.join(relevant(wanted))}': a GRUB variable, such as tuned_params, "
            "overrides this collection's parameters. Remove the parameter there, and from the tuned profile if one "
            "sets it."
        )
    if edit.add and len(" ".join(wanted).encode(errors="replace")) + _GENERATED_BYTES > cmdline.MAX_BYTES:
        raise Refusal(f"The kernel command line would exceed {cmdline.MAX_BYTES} bytes. Remove unused parameters.")
    running, coming, base = (
        relevant(cmdline.only(words, editor.keys)) for words in (observed.boot.running, wanted, setup.base)
    )
    result.pending.reboot = running != coming
    if chosen:
        result.gives_up = _losses(observed, chosen, setup.base)
        result.returns["parts"] = _parts(observed, chosen, setup.base)
        _advise(result, observed, request, chosen)
    if result.operations:
        active = [name for name, status in observed.statuses.items() if status.active]
        result.found["kernel"] = {"release": observed.machine.kernel, "active": active}
    elif not edit and coming != base:
        result.keeps_record = True
        # A kernel that never got our words would only get them by a reboot.
        result.pending.reboot &= running != base
        result.unmet += [
            f"The next boot still gets '{' '.join(coming)}' from this collection's lines in GRUB's "
            "defaults, which someone has edited or the undo journal has no record of. Remove them by hand, as the "
            "cpu_mitigations manual page shows."
        ]
    elif not result.pending.reboot:
        result.unmet += _still_on(observed, chosen) if chosen else []
        # Once our words are gone, what is still missing is someone else's doing, and no run could bring it back.
        told = result.warnings if request.state == "original" else result.unmet
        told += _lost(observed, record, chosen)
        result.warnings += _kept_in_vain(observed, chosen) if chosen else []
    if chosen:
        consent.add(result, observed, request, record, chosen)
    return result


def _choose(observed: Observed, request: Request) -> Selection | None:
    if request.state == "original":
        return None
    if observed.machine.architecture not in ("x86_64", "aarch64"):
        raise Refusal(f"The architecture {observed.machine.architecture} is not supported; x86_64 and aarch64 are.")
    if not observed.statuses:
        raise Refusal("This kernel does not report its mitigations in sysfs, so a change could not be verified.")
    return _select(observed, request, request.accepts(_WEAKER_KASLR)) if request.state == "disabled" else None


def _select(observed: Observed, request: Request, weakens_kaslr: bool) -> Selection:
    isolates = observed.is_told_to_isolate or (weakens_kaslr and observed.isolates_for_kaslr)
    statuses = with_isolation(observed.statuses) if isolates else observed.statuses
    return selection.select(request, statuses, observed.machine)


def _editor(observed: Observed, request: Request, record: Record, chosen: Selection | None) -> Editor:
    if chosen:
        return Editor(KEYS, partial(parameters.edit_to_disable, chosen))
    if request.state == "enabled":
        return Editor(KEYS, partial(parameters.edit_to_enable, observed.machine.architecture))
    # The other parameters are the owner's, whatever they have made of them since.
    return Editor(cmdline_undo.our_keys(record), lambda _words: Edit())


def _loss(observed: Observed, one: Vulnerability) -> str:
    if one.name == "meltdown" and observed.statuses[one.name].exposure == "not_affected":
        word = one.words(observed.machine.architecture)[0]
        return f"Code that runs on this host may find the kernel's addresses despite KASLR ({word})."
    return f"Code that runs on this host may {one.allows} ({one.name}: {', '.join(one.cves)})."


def _losses(observed: Observed, chosen: Selection, base: list[str]) -> list[str]:
    losses = [_loss(observed, one) for one in chosen.off]
    losses += [
        f"Code on a sibling thread may {one.allows}, since STIBP goes with {other.name} ({one.name}: {one.cves[0]})."
        for one in chosen.switchable
        for other in chosen.weakening(one)
        if other in chosen.off and one not in chosen.off
    ]
    if chosen.by_one_word and chosen.off:
        losses.append("Mitigations that later kernels add will be off too (mitigations=off).")
    edited = parameters.edit_to_disable(chosen, base).of(base)
    return losses + [
        f"{word} is replaced, so sibling threads (SMT) may come back on."
        for word in base
        if word not in edited and ("nosmt" in word or word.startswith("l1tf=full"))
    ]


def _parts(observed: Observed, chosen: Selection, base: list[str]) -> list[dict[str, Any]]:
    """A mitigation that does not run has no price."""
    return [
        {
            "name": "+".join(one.name for one in part.off),
            "options": {"vulnerabilities": [one.name for one in part.off]},
            "gives_up": _losses(observed, part, base),
        }
        for part in chosen.parts()
        if any(observed.statuses[one.name].active is not False for one in part.off)
    ]


def _advise(result: Plan, observed: Observed, request: Request, chosen: Selection) -> None:
    if not chosen.off:
        result.warnings.append("None of the chosen mitigations can be switched on this CPU and kernel.")
    if (
        observed.isolates_for_kaslr
        and observed.statuses["meltdown"].active
        and _select(observed, request, True).off != chosen.off
    ):
        result.warnings.append(
            "Page table isolation stays on. This CPU has no Meltdown, but the kernel uses it to protect KASLR. "
            f"To switch it off too, add {_WEAKER_KASLR} to accept (hotpath_accept in the playbooks)."
        )
    if chosen.unreported:
        names = ", ".join(one.name for one in chosen.unreported)
        result.warnings.append(f"This kernel does not report {names}. That does not mean that the CPU is safe from it.")
    if not result.operations or not chosen.off:
        return
    if observed.virtual_machines:
        request.require_accepted(
            "virtual_machines",
            f"This host runs virtual machines ({observed.virtual_machines}), and the mitigations protect it from them.",
        )
    if len(observed.people) > 1 or any(" " in name for name in observed.people):
        request.require_accepted(
            "shared_host",
            f"Several people can log in ({listed(observed.people)}), and without the mitigations each of them could "
            "read all memory, also one who may not become root.",
        )
    if observed.tied_to_seccomp:
        result.warnings.append(
            "This kernel ties spec_store_bypass to seccomp, so this switch and the seccomp one can share a gain."
        )
    for one in chosen.off:
        for other in chosen.switchable:
            if other.name == one.shares_cost_with and other not in chosen.off and not chosen.intel:
                result.warnings.append(f"{one.name} gains little while {other.name} keeps their return thunk running.")


def _still_on(observed: Observed, chosen: Selection) -> list[str]:
    return [
        f"The kernel booted with the new parameters, yet {one.name} says '{observed.statuses[one.name].status}'. Move "
        "it to keep, with any that can only be switched off together with it, or roll back with state=original."
        for one in chosen.off
        if observed.statuses[one.name].active and not observed.statuses[one.name].status.startswith(one.says_when_off)
    ]


def _kept_in_vain(observed: Observed, chosen: Selection) -> list[str]:
    """Many stock guests lack a mitigation for want of microcode, so this is no failure."""
    return [
        f"{one.name} is kept, but the kernel does not mitigate it: '{observed.statuses[one.name].status}'."
        for one in chosen.kept
        if observed.statuses[one.name].exposure == "vulnerable" and not observed.statuses[one.name].active
    ]


def _lost(observed: Observed, record: Record, chosen: Selection | None) -> list[str]:
    """Mitigations that ran before our change and no longer do, though nobody asked for that."""
    found = record.things("kernel")
    # Another kernel may choose otherwise by itself.
    if found.get("release") != observed.machine.kernel:
        return []
    this_host = selection.of_host(observed.statuses, observed.machine)
    kept = [one.name for one in chosen.kept] if chosen else []
    way_out = " If that is meant, state=original accepts it." if record.state == "enabled" else ""
    return [
        f"{name} was mitigated before and should be now, yet it says '{status.status}'. "
        "Compare /proc/cmdline with that of an earlier boot, and check that the microcode still loads "
        f"('journalctl -k -g microcode').{way_out}"
        for name, status in observed.statuses.items()
        if name in found["active"]
        and status.exposure == "vulnerable"
        and not status.active
        and (name in kept or not parameters.switches_off(name, observed.boot.running, this_host))
    ]
