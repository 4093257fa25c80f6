"""Plans the kernel parameters for each state."""

from __future__ import annotations

from functools import partial

from ..._core.errors import Refusal, listed
from ..._core.plan import Plan, Request
from ..._core.record import Record
from ..._system.boot import cmdline
from ..._system.boot.cmdline import Edit, Editor
from . import parameters, selection, verification
from .observe import Observed
from .parameters import relevant
from .selection import Selection
from .table import KEYS

# Room for what GRUB puts in front: BOOT_IMAGE and root.
_GENERATED_BYTES = 160


def plan(observed: Observed, request: Request, record: Record) -> Plan:
    setup = observed.boot.setup
    if setup is None:
        raise Refusal(str(observed.boot.problem))
    chosen = _choose(observed, request)
    editor = _editor(observed, request, chosen)
    result = Plan()
    wanted = setup.plan(result, request, record, editor)
    edit = editor.edit_for(setup.base)
    result.keeps_record |= bool(edit)
    if edit and editor.edit_for(wanted):
        raise Refusal(
            f"The next boot would have '{' '.join(relevant(wanted))}': a variable of GRUB's, such as tuned_params, "
            "overrules us. Remove the parameter there, and from the tuned profile if one sets it."
        )
    if edit.add and len(" ".join(wanted).encode(errors="replace")) + _GENERATED_BYTES > cmdline.MAX_BYTES:
        raise Refusal(f"The kernel command line would pass {cmdline.MAX_BYTES} bytes. Take unused parameters out.")
    result.pending.reboot = relevant(observed.boot.running) != relevant(wanted)
    if chosen:
        _advise(result, observed, request, chosen, replaced=[word for word in setup.base if word not in wanted])
    if result.operations:
        result.found["kernel"] = verification.snapshot(observed)
    elif not edit and relevant(wanted) != relevant(setup.base):
        result.keeps_record = True
        result.unmet += [
            f"The next boot still gets '{' '.join(relevant(wanted))}' from our lines in GRUB's defaults, which someone "
            "has edited or the journal does not know. Remove them by hand, as the cpu_mitigations manual page shows."
        ]
    elif not result.pending.reboot:
        result.unmet += verification.still_on(observed, chosen) if chosen else []
        result.unmet += verification.lost(observed, record, chosen)
        result.warnings += verification.kept_in_vain(observed, chosen) if chosen else []
    return result


def _choose(observed: Observed, request: Request) -> Selection | None:
    if request.state == "original":
        return None
    if observed.machine.architecture not in ("x86_64", "aarch64"):
        raise Refusal(f"The architecture {observed.machine.architecture} is not supported; x86_64 and aarch64 are.")
    if not observed.statuses:
        raise Refusal("This kernel does not report its mitigations in sysfs, so a change could not be verified.")
    return selection.select(request, observed.statuses, observed.machine) if request.state == "disabled" else None


def _editor(observed: Observed, request: Request, chosen: Selection | None) -> Editor:
    if chosen:
        return Editor(KEYS, partial(parameters.edit_to_disable, chosen))
    if request.state == "enabled":
        return Editor(KEYS, partial(parameters.edit_to_enable, observed.machine.architecture))
    return Editor(KEYS, lambda _words: Edit())


def _advise(result: Plan, observed: Observed, request: Request, chosen: Selection, replaced: list[str]) -> None:
    result.gives_up = [f"Code that runs on this host may {one.allows} ({one.name})." for one in chosen.off]
    if chosen.by_one_word and chosen.off:
        result.gives_up.append("Mitigations that later kernels add will be off too (mitigations=off).")
    result.gives_up += [
        f"{word} is replaced, so sibling threads (SMT) may come back on."
        for word in replaced
        if "nosmt" in word or word.startswith("l1tf=full")
    ]
    if not chosen.off:
        result.warnings.append("None of the chosen mitigations can be switched on this CPU and kernel.")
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
        result.warnings.append(f"Several people can log in ({listed(observed.people)}); each could read all memory.")
    if observed.tied_to_seccomp:
        result.warnings.append(
            "This kernel ties spec_store_bypass to seccomp, so this switch and the seccomp one can share a gain."
        )
    for one in chosen.off:
        for other in chosen.switchable:
            if other.name == one.shares_cost_with and other not in chosen.off and not chosen.intel:
                result.warnings.append(f"{one.name} gains little while {other.name} keeps their return thunk running.")
