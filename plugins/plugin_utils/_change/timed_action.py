"""The action of a switch with a timer. The host makes the change, and this confirms it over a new connection."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure
from ansible.plugins.action import ActionBase

from ...module_utils._core.errors import HotpathError
from ...module_utils._core.switch import PRIVATE_OPTIONS, TIMER_OPTIONS
from .._ansible.remote import Remote, Unreachable
from .._input.variables import Variables, truth
from .confirmation import call_switch


class TimedAction(ActionBase):
    switch: str
    _supports_check_mode = True
    _supports_async = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        for option in PRIVATE_OPTIONS.keys() & self._task.args.keys():
            raise AnsibleActionFail(f"{option} is for the module's internal use. Leave it out.")
        variables = Variables(task_vars, lambda _, typed: self._templar.template(typed))
        shared = {name: variables.value(one.shared) for name, one in TIMER_OPTIONS.items() if one.shared}
        arguments = {**shared, **self._task.args}
        remote = Remote(self, task_vars)
        try:
            arguments["health_validate_certs"] = truth(arguments["health_validate_certs"], "health_validate_certs")
            return call_switch(remote, self.switch, arguments)
        except Unreachable as error:
            raise AnsibleConnectionFailure(str(error)) from None
        except HotpathError as error:
            return {"failed": True, "msg": str(error)}
        finally:
            remote.tidy()
