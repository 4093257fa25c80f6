"""The job of a switch's role."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...module_utils._core.errors import Refusal
from ...module_utils._switches.register import SWITCHES
from .._input import requests
from .._input.decision import Decision, decision_in
from .._input.requests import Parameters
from .._input.variables import Variables
from .change import Change
from .policy import Policy
from .target import Target


@dataclass(frozen=True)
class RoleJob:
    switch: str
    # Without a state, the role only gathers its facts.
    has_state: bool
    parameters: Parameters
    policy: Policy
    decision: Decision | None = None
    is_skipped: bool = False

    @classmethod
    def read(cls, switch: str, variables: Variables) -> RoleJob:
        state, decision = variables.state(switch), None
        if is_skipped := bool(state and requests.is_skipped(switch, variables)):
            state = None
        if state and state not in SWITCHES[switch].undoing:
            variables.require_safeguards()
            decision = decision_in(variables)
        parameters = requests.parameters(switch, state or "original", variables)
        return cls(switch, bool(state), parameters, Policy.read(variables) if state else Policy(), decision, is_skipped)

    def __call__(self, target: Target) -> dict[str, Any]:
        answer = self._change(target) if self.has_state else {}
        if self.is_skipped:
            target.show({"warnings": [f"{self.switch} is left as it is, because hotpath_skip names it."]})
        # A real call of the switch has set them.
        if target.check_mode or not self.has_state:
            named = {option: self.parameters[option] for option in SWITCHES[self.switch].cumulative}
            target.gather_facts({"gather_subset": [self.switch], **named})
        return answer

    def _change(self, target: Target) -> dict[str, Any]:
        asked = {self.switch: self.parameters}
        survey = target.survey(asked).under(self.policy).going_by(self.decision)
        if survey.refusals:
            raise Refusal(survey.objection)
        change = Change(target, self.policy, asked, survey.plans)
        outcome = change.run(survey.drained)
        answer: dict[str, Any] = {"result": {"failed": False, **change.returned[self.switch]}}
        # Not as a failed task, whose facts Ansible would drop.
        if outcome.failed:
            return {**answer, "failure": outcome.reason}
        return {**answer, "needs": change.pending.as_needs()}
