"""The closing summary of apply and restore: which hosts ended how, and what to run next."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from ..module_utils._core.errors import listed
from ._layout import aligned, notes
from ._roll_out import OTHER_HARDWARE, is_failure

_ORDER = ("done", "drifted", "would change", "pending", "undone", "failed", "lost", "skipped", "untouched")
# These need nobody's attention, and may be thousands.
_MOST_NAMES = {"done": 20, "untouched": 20}


def summary(
    hosts: Sequence[str], variables: Mapping[str, Mapping[str, Any]], playbook: str, checking: bool
) -> list[str]:
    reports = {host: variables[host].get("__switch_report") or {} for host in hosts}
    by_outcome = defaultdict(list)
    for host, report in reports.items():
        by_outcome[report.get("outcome", "untouched")].append(host)
    rows = [
        [outcome, str(len(names)), listed(names, most=_MOST_NAMES.get(outcome, len(names)))]
        for outcome in _ORDER
        if (names := by_outcome.get(outcome))
    ]
    failing = any(map(is_failure, reports.values()))
    staying = [host for host, report in reports.items() if report.get("stays")]
    drained = [host for host, report in reports.items() if report.get("drained")]
    return [
        f"{playbook} --check:" if checking else f"{playbook} stopped:" if failing else f"{playbook} ended:",
        *aligned(rows),
        *notes((host, report["reason"]) for host, report in reports.items() if report.get("reason")),
        *([f"Still drained: {', '.join(drained)}. A run that finds them healthy undrains them."] if drained else []),
        *(f"Next: {advice}" for advice in _advice(by_outcome, staying, playbook, checking, failing)),
    ]


def _advice(
    hosts: Mapping[str, Sequence[str]], staying: Sequence[str], playbook: str, checking: bool, failing: bool
) -> list[str]:
    advice = []
    if "lost" in hosts:
        advice.append("look at the lost hosts on their consoles.")
    if staying and playbook == "apply":
        advice.append(
            "where this run's change stays, this undoes it, and every earlier one too. Add this run's other variables: "
            f"ansible-playbook hotpath.linux.restore -e hotpath_hosts={','.join(staying)}"
        )
    if failing:
        advice.append(f"when the cause is mended, run {playbook} again. Hosts that are done are not changed twice.")
    if "pending" in hosts:
        advice.append(f"run {playbook} again, with the variables that the pending hosts need.")
    if "skipped" in hosts:
        advice.append(f"run tune on one of the skipped hosts, or add {OTHER_HARDWARE} to hotpath_accept.")
    if checking and not failing and ("drifted" in hosts or "would change" in hosts):
        advice.append(f"run {playbook} without --check.")
    if not checking and not failing and "drifted" in hosts:
        advice.append(
            "on the drifted hosts, do what their notes say, or run apply with the state that their journal holds "
            "and without decision.yml, or run restore."
        )
    return advice
