"""Before the old loader is in charge of the boot again: its files must give the firewall, or be written back."""

from __future__ import annotations

from ...._core.plan import Request, SetFile
from ...._core.record import Record
from ...._system.netfilter import rulesets
from ...._system.netfilter.dump import BACKENDS
from ...._system.netfilter.rulesets import Rulesets
from .. import found
from ..observe import Observed
from . import adoption, saved_checks, saved_merge
from .loaders import FAMILY_OF, how_to_load


def mend(observed: Observed, rules: Rulesets, request: Request, record: Record, takes_over: bool) -> list[SetFile]:
    """`takes_over` is false where the loader is in charge already. Then only a file that was wiped counts."""
    faults = _faults(observed, rules, request, record, takes_over)
    readable = [path for path in faults if path in observed.boot.saved and request.state == "original"]
    texts = {path: text for path in readable if (text := found.text_of(record, path)) is not None}
    going_back = texts if request.accepts("lost_saved_edits") else {}
    if left := {path: fault for path, fault in faults.items() if path not in going_back}:
        advice = _advice(observed, rules, request, record, list(left), [path for path in left if path in texts])
        request.require_accepted(
            "unguarded_boot", f"The next boot may not have this firewall: {'; '.join(left.values())}. {advice}"
        )
    return [SetFile(path, observed.boot.saved[path], text) for path, text in going_back.items()]


def _faults(observed: Observed, rules: Rulesets, request: Request, record: Record, takes_over: bool) -> dict[str, str]:
    now, families = observed.boot, [BACKENDS[command].family for command in rules]
    doubtful = found.changed_at_boot(now, record)
    # `original` promises the boot that it found. iptables_nft promises the firewall that our unit loads.
    if now.unit.enabled and request.state != "original":
        for family in families:
            doubtful.append(now.file_of(family) or next(path for path in FAMILY_OF if FAMILY_OF[path] == family))
    faults = {}
    for path in doubtful:
        wanted, in_file = rulesets.of_family(rules, FAMILY_OF[path]), observed.meaning_of(path)
        if request.state == "original":
            wanted = saved_merge.from_file(record, path, wanted)
        is_wiped = in_file.fault or adoption.looks_flushed(wanted, in_file.tables or {})
        matters = (wanted or path in found.saved_digests(record)) if takes_over else (wanted and is_wiped)
        if matters and (fault := saved_checks.fault_at_boot(observed, path, wanted)):
            faults[path] = fault
    return faults


def _advice(
    observed: Observed, rules: Rulesets, request: Request, record: Record, paths: list[str], journalled: list[str]
) -> str:
    ways = [] if set(paths) <= set(observed.boot.saved) else ["Enable netfilter-persistent or iptables-services."]
    if journalled:
        ways.append(
            "If that was a mistake, such as saving the emptied tables, add lost_saved_edits to accept, and the run "
            f"writes {' and '.join(journalled)} back from the undo journal."
        )
    loadable = [path for path in paths if (one := observed.meanings.get(path)) and one.tables and not one.fault]
    if loadable and adoption.loads_files_on_return(request, record) and not request.accepts("removed_rules"):
        ways.append(f"If {' and '.join(loadable)} should be loaded all the same, add removed_rules to accept.")
    elif adoption.loads_files_on_return(request, record) and (unread := _unread(observed, paths)):
        ways.append(f"If {unread[0]} is right, go ahead, and then load it with {how_to_load(unread[0])}.")
    ways.append(
        "You can also correct the file yourself. Or go ahead, and save the rules with "
        f"{saved_checks.how_to_save(observed, rules, *paths)} once that run has succeeded; before that, it would save "
        "the emptied tables."
    )
    return " ".join(ways)


def _unread(observed: Observed, paths: list[str]) -> list[str]:
    """Those that have rules, and that iptables-restore could not be asked about, or did not load without the host."""
    return [path for path in paths if path in observed.boot.saved and observed.meaning_of(path).tables != {}]
