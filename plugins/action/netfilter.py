# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Lets the host change its firewall, and confirms that over a new connection. If it cannot, the host reverts."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure
from ansible.plugins.action import ActionBase

from ..module_utils._core.errors import HotpathError
from ..module_utils._core.switch import PRIVATE_OPTIONS
from ..plugin_utils._change.confirmation import call_switch
from ..plugin_utils._input.variables import Variables, truth
from ..plugin_utils._remote import Remote, Unreachable

_SHARED_OPTIONS = ("health_url", "health_retries", "health_validate_certs")


class ActionModule(ActionBase):
    _supports_check_mode = True
    _supports_async = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        for option in PRIVATE_OPTIONS.keys() & self._task.args.keys():
            raise AnsibleActionFail(f"{option} is the module's own business. Leave it out.")
        variables = Variables(task_vars, lambda _, typed: self._templar.template(typed))
        arguments = {**{name: variables.value(f"hotpath_{name}") for name in _SHARED_OPTIONS}, **self._task.args}
        remote = Remote(self, task_vars)
        try:
            arguments["health_validate_certs"] = truth(arguments["health_validate_certs"], "health_validate_certs")
            return call_switch(remote, "netfilter", arguments)
        except Unreachable as error:
            raise AnsibleConnectionFailure(str(error)) from None
        except HotpathError as error:
            return {"failed": True, "msg": str(error)}
        finally:
            remote.tidy()
