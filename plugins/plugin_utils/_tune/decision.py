"""decision.yml: each state that every canary kept, with the options that it was measured with."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from typing import Any

import yaml

from ...module_utils._switches.register import SWITCHES
from .._codec import plain
from .._input.decision import END_MARK, MARK, VERSION, Decision
from .comparable import value_of
from .log.model import TOTAL, Canary, Gain, Step
from .log.standing import Standing

_OPTIONAL = ("devices", "gains", "parts")
# It comes last: a file that was cut within it would pass for one without a decision.
_HOW_TO_USE = """\
# These are the states that every canary kept. To roll them out, give the playbook hotpath.linux.apply the variables
# that tune had, and then this file, each with -e @PATH.
# If "accepted" lists any risks, each host must accept them itself, in hotpath_accept or <role>_accept.
"""


def decision(standing: Standing) -> dict[str, Any]:
    """The variables for apply."""
    plans = [canary.plan for canary in standing.canaries.values()]
    # Step by step, so that the options of two candidates for one switch are never mixed.
    shared = standing.shared_parts()
    for step, parts in shared.items():
        plans = [plan.narrowed(step, parts) if parts else plan for plan in plans]
    first, *others = [_choices(plan, list(shared)) for plan in plans]
    kept = {switch: _common(choice, [other[switch] for other in others]) for switch, choice in first.items()}
    variables, accepted, adds = {}, {}, {}
    for name, choice in kept.items():
        for option, value in choice.items():
            # Given with -e, a variable of their own would beat the host's.
            if option == "accept":
                accepted.update({name: value} if value else {})
            elif option in SWITCHES[name].protective:
                adds.update({f"{name}_{option}": value} if value else {})
            elif value or option not in SWITCHES[name].narrowing:
                variables[f"{name}_{option}"] = value
    machines = {repr(one): one for one in (plan.machine.for_comparing() for plan in plans)}
    about = Decision(
        finished=bool(standing.finished),
        measured_on=[machines[key] for key in sorted(machines)],
        rejected=sorted({switch for step in plans[0].steps for switch in step.states} - set(kept)),
        accepted=accepted,
        adds=adds,
        own_steps={
            step.name: {"apply": step.own.apply, "undo": step.own.undo}
            for step in plans[0].steps
            if step.own and step.name in shared
        },
        devices=sorted({device for plan in plans for step in shared for device in plan.step(step).devices.values()}),
    )
    told = {"version": VERSION, **vars(about), "gains": _gains(standing), "parts": _prices(standing, shared)}
    stored = {key: value for key, value in told.items() if value or key not in _OPTIONAL}
    return dict(plain({"hotpath_decision": stored, **variables}))


def _gains(standing: Standing) -> list[dict[str, Any]]:
    """For the reader, by canaries that were judged together."""
    gains = []
    for name, canary in standing.canaries.items():
        total, pool = standing.total_of(name), canary.evidence[TOTAL].pooled_with
        if total and total.gain_percent and pool[0] == name and standing.is_decided(name):
            told = {"objective": standing.settings.objective, "gain_percent": _rounded(total.gain_percent)}
            gains.append({"canaries": pool, **told})
    return gains


def _rounded(gain: Gain) -> dict[str, float]:
    return {end: round(value, 1) for end, value in vars(gain).items()}


def _prices(standing: Standing, taken: Mapping[str, list[str]]) -> list[dict[str, Any]]:
    """For the reader. apply goes by the variables."""
    return [
        {
            "step": step,
            "part": price.part,
            "canaries": priced.canaries,
            "gain_percent": _rounded(price.gain_percent),
            **_fate(canary.plan.step(step), price.part in taken.get(step, [])),
        }
        for name, canary in standing.canaries.items()
        for step in standing.step_names
        if (priced := canary.evidence[step].priced) and priced.canaries[0] == name
        for price in priced.prices
    ]


def _fate(step: Step, is_taken: bool) -> dict[str, bool]:
    return {"stays_on": not is_taken} if step.weakens else {"is_set": is_taken}


def marked(standing: Standing) -> dict[str, Any]:
    variables = decision(standing)
    # Of its content, so that the last line of another decision among the user's variables cannot stand in.
    mark = hashlib.sha256(repr(variables).encode()).hexdigest()[:8]
    return {**variables, "hotpath_decision": {MARK: mark, **variables["hotpath_decision"]}, END_MARK: mark}


def decision_text(standing: Standing) -> str:
    return yaml.dump(marked(standing), Dumper=_Dumper, sort_keys=False)


def decision_file(standing: Standing) -> str:
    return f"---\n{decision_text(standing)}{_HOW_TO_USE}"


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)  # People commit the file, and ansible-lint wants this.

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Ansible would run a template in a variables file, so a host's text that looks like one is marked."""
        return self.represent_scalar("!unsafe", data) if re.search(r"\{[{%#]", data) else super().represent_str(data)


_Dumper.add_representer(str, _Dumper.represent_str)


def _choices(plan: Canary, names: list[str]) -> dict[str, dict[str, Any]]:
    steps = map(plan.step, names)
    return {switch: {"state": state, **step.options[switch]} for step in steps for switch, state in step.states.items()}


def _common(choice: dict[str, Any], others: list[dict[str, Any]]) -> dict[str, Any]:
    """The plan lets canaries differ only in their own names and risks. Those are left to the inventory."""
    return {
        option: value
        for option, value in choice.items()
        if all(value_of(other.get(option)) == value_of(value) for other in others)
    }
