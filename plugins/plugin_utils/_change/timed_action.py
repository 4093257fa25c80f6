"""The action of a switch with a timer. The host makes the change, and this confirms it over a new connection."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ...module_utils._core.errors import Refusal, Unreachable
from ...module_utils._core.switch import PRIVATE_OPTIONS, TIMER_OPTIONS
from .._ansible.action import Action
from .._input.variables import truth
from .confirmation import call_switch


class TimedAction(Action):
    switch: str

    def perform(self, arguments: dict[str, Any]) -> dict[str, Any]:
        for option in PRIVATE_OPTIONS.keys() & arguments.keys():
            raise Refusal(f"{option} is for the module's internal use. Leave it out.")
        shared = {name: self.variables.value(one.shared) for name, one in TIMER_OPTIONS.items() if one.shared}
        arguments = {**shared, **arguments}
        arguments["health_validate_certs"] = truth(arguments["health_validate_certs"], "health_validate_certs")
        try:
            return call_switch(self.remote, self.switch, arguments)
        except Unreachable as error:
            raise AnsibleConnectionFailure(str(error)) from None
