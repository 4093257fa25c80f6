"""A later kernel or another CPU may bring a vulnerability that nobody has agreed to leave open. Pure."""

from __future__ import annotations

from ..._core.errors import Refusal
from ..._core.plan import Note, Plan, Request
from ..._core.record import Record
from .observe import Observed
from .selection import Selection
from .table import BY_NAME

# The kind of finding: those that were accepted by name since the first change.
_ACCEPTED = "accepted vulnerabilities"
# The kernel only reports these, whatever its parameters.
_WITHOUT_MITIGATION = ("old_microcode",)


def add(result: Plan, observed: Observed, request: Request, record: Record, chosen: Selection) -> None:
    """It comes last, when the plan has its operations and knows whether a reboot is due."""
    known = _known(observed, record)
    left_open = [
        name for name in _left_open(observed, chosen, result.pending.reboot) if name not in record.things(_ACCEPTED)
    ]
    # A request agrees to what the host had. Only the controller knows whether a decision's canaries had it too.
    result.returns["opens"] = [
        name
        for name in left_open
        if not request.accepts(name)
        if known is None or (result.operations and observed.statuses[name].exposure != "vulnerable")
    ]
    unknown = [name for name in left_open if known is not None and name not in known]
    accepted, new = list(filter(request.accepts, unknown)), [name for name in unknown if not request.accepts(name)]
    if new and result.operations:
        raise Refusal(_told(observed, new), new[0])
    result.departures += [_told(observed, new)] if new else []
    if accepted:
        result.only_tidies = not result.operations
        result.operations.append(Note(f"record that {', '.join(accepted)} may stay open"))
        result.found[_ACCEPTED] = dict.fromkeys(accepted, True)


def _known(observed: Observed, record: Record) -> list[str] | None:
    """None before the first change."""
    if record.machine:
        return list(record.machine["vulnerabilities"])
    if not (found := record.things("kernel")):
        return None
    # The journal of an earlier release has only the mitigations that ran.
    is_same = found["release"] == observed.machine.kernel
    return list(observed.statuses if is_same else found["active"])


def _left_open(observed: Observed, chosen: Selection, after_a_reboot: bool) -> list[str]:
    """Without being named. One word also takes the mitigations that this collection has never heard of."""
    strangers = [
        name
        for name, status in observed.statuses.items()
        if chosen.by_one_word and chosen.off and name not in (*BY_NAME, *_WITHOUT_MITIGATION)
        if status.exposure == "vulnerable" or (after_a_reboot and status.active)
    ]
    along = [one.name for one in chosen.off if one not in chosen.named]
    return [name for name in (*along, *strangers) if observed.statuses[name].exposure != "not_affected"]


def _told(observed: Observed, names: list[str]) -> str:
    cves = {name: BY_NAME[name].cves if name in BY_NAME else () for name in names}
    shown = [f"{name} ({', '.join([*cves[name], repr(observed.statuses[name].status)])})" for name in names]
    each = ", ".join(names)
    return (
        f"These kernel parameters also switch off the mitigation of {' and '.join(shown)}. The host did not report "
        f"that when it was switched, so nobody has agreed to it. To mitigate it, add {each} to keep "
        f"(cpu_mitigations_keep in the playbooks). {Request.how_to_accept(each)}"
    )
