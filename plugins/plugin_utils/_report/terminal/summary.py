"""The closing summary of apply and restore: which hosts ended how, and what to run next."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import get_args

from ....module_utils._core.errors import listed
from ..._change.hardware import OTHER_HARDWARE
from ..._change.outcome import Status
from ..._change.roll_out import Report
from .layout import aligned, notes

# These need nobody's attention, and may be thousands.
_MOST_NAMES = {"done": 20, "untouched": 20}


def summary(reports: Mapping[str, Report], playbook: str, checking: bool) -> list[str]:
    by_status: dict[str, list[str]] = defaultdict(list)
    for host, report in reports.items():
        by_status[report.outcome.status].append(host)
    rows = [
        [status, str(len(names)), listed(names, most=_MOST_NAMES.get(status, len(names)))]
        for status in get_args(Status)
        if (names := by_status.get(status))
    ]
    stopped = any(report.stops for report in reports.values())
    failing = stopped or any(report.outcome.failed for report in reports.values())
    staying = [host for host, report in reports.items() if report.outcome.stays]
    drained = [host for host, report in reports.items() if report.drained]
    return [
        f"{playbook} --check:" if checking else f"{playbook} stopped:" if stopped else f"{playbook} ended:",
        *aligned(rows),
        *notes((host, report.outcome.reason) for host, report in reports.items() if report.outcome.reason),
        *([f"Still drained: {', '.join(drained)}. A run that finds them healthy undrains them."] if drained else []),
        *(f"Next: {advice}" for advice in _advice(by_status, staying, playbook, checking, failing)),
    ]


def _advice(
    hosts: Mapping[str, Sequence[str]], staying: Sequence[str], playbook: str, checking: bool, failing: bool
) -> list[str]:
    advice = []
    if "lost" in hosts:
        advice.append("look at the lost hosts on their consoles.")
    if staying and playbook == "apply":
        advice.append(
            "where this run's change is still in place, this command undoes it, and every earlier change too. Add "
            "this run's other variables to it: ansible-playbook hotpath.linux.restore -e "
            f"hotpath_hosts={','.join(staying)}"
        )
    if failing:
        advice.append(f"when the cause is fixed, run {playbook} again. Hosts that are done are not changed twice.")
    if "pending" in hosts:
        advice.append(f"run {playbook} again, with the variables that the pending hosts need.")
    if "skipped" in hosts:
        advice.append(f"run tune on one of the skipped hosts, or add {OTHER_HARDWARE} to hotpath_accept.")
    if checking and not failing and ("drifted" in hosts or "would change" in hosts):
        advice.append(f"run {playbook} without --check.")
    if not checking and not failing and "drifted" in hosts:
        advice.append(
            "on the drifted hosts, do what their notes say, or run apply with the state that their undo journal "
            "holds and without decision.yml, or run restore."
        )
    return advice
