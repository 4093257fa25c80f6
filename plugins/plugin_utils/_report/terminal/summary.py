"""The closing summary of apply and restore: which hosts ended how, and what to run next."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import get_args

from ....module_utils._core.errors import HotpathError, listed
from ....module_utils._switches.register import SWITCHES
from ..._change.admission import Report, Switched
from ..._change.hardware import OTHER_HARDWARE
from ..._change.model import Status
from ..._input.decision import Decision, decision_in
from ..._input.variables import Variables
from ..._tune.log.standing import own_steps_left
from ..._tune.log.store import Store
from .. import controls
from .layout import aligned, exceptions, notes

# These need nobody's attention, and may be thousands.
_MOST_NAMES = {"done": 20, "untouched": 20}
_PAST_A_REFUSAL = "If a host is to do without a refused switch, list that switch in the host's hotpath_skip."
_PAST_THE_LOST = "To go on past hosts that are down, set hotpath_max_failed_percent to the share that may fail."


def summary(reports: Mapping[str, Report], playbook: str, checking: bool, stopped: bool) -> list[str]:
    by_status: dict[str, list[str]] = defaultdict(list)
    for host, report in reports.items():
        by_status[report.outcome.status].append(host)
    rows = [
        [status, str(len(names)), listed(names, most=_MOST_NAMES.get(status, len(names)))]
        for status in get_args(Status)
        if (names := by_status.get(status))
    ]
    failing = any(report.stops or report.failed for report in reports.values())
    staying = [host for host, report in reports.items() if report.outcome.stays]
    drained = [host for host, report in reports.items() if report.drained]
    return [
        f"{playbook} --check:" if checking else f"{playbook} stopped:" if stopped else f"{playbook} ended:",
        *aligned(rows),
        *exceptions({host: report.exceptions for host, report in reports.items()}),
        *notes((host, _changes(report.switched)) for host, report in reports.items() if report.switched is not None),
        *dict.fromkeys(line for report in reports.values() for one in report.switched or [] for line in _habits(one)),
        *notes((host, report.outcome.reason) for host, report in reports.items() if report.outcome.reason),
        *([f"Still drained: {', '.join(drained)}. A run that finds them healthy undrains them."] if drained else []),
        *(f"Next: {advice}" for advice in _advice(by_status, staying, playbook, checking, failing)),
        *([_PAST_THE_LOST] if stopped and "lost" in by_status and "untouched" in by_status else []),
        *([_PAST_A_REFUSAL] if playbook == "apply" and any(map(_was_refused, reports.values())) else []),
    ]


def _changes(switched: Sequence[Switched]) -> str:
    told = [f"{one.name} is now {one.request['state']}" for one in switched]
    return f"{', '.join(told)}." if told else "No switch needed a change."


def _habits(one: Switched) -> list[str]:
    """What those who run the host must know from now on."""
    state = one.request["state"]
    lines = [] if state in ("original", "enabled") else controls.daily_work(one.name, state, one.request, one.sentences)
    return [f"Under {one.name}: {line}" for line in lines]


def _was_refused(report: Report) -> bool:
    return report.failed and report.outcome.reason.startswith(tuple(f"{name}: " for name in SWITCHES))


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


def on_own_steps(playbook: str, variables: Variables, hosts: Collection[str]) -> list[str]:
    """apply and restore run none of the user's own steps, since nothing shows whether one is in force."""
    decision = Decision()
    # A bad decision has failed its hosts already, and bad results must not fail a restore.
    with contextlib.suppress(HotpathError):
        decision = decision_in(variables) or decision
    if playbook == "apply":
        return [
            f"Not applied: your own step {name}, which the decision keeps. Roll {files['apply']} out with a playbook "
            "of your own."
            for name, files in decision.own_steps.items()
            # apply has refused any other, and its steps may yet fail.
            if decision.finished
        ]
    undo = [(name, files["undo"]) for name, files in decision.own_steps.items()]
    with contextlib.suppress(HotpathError):
        if latest := Store.of(variables).load():
            undo += [(name, own.undo) for name, own in own_steps_left(latest.standing, hosts).items()]
    return [
        f"Not undone: your own step {name}. Where it is applied, run {file} with a playbook of your own."
        for name, file in dict.fromkeys(undo)
    ]
