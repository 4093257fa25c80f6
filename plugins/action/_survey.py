# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Hands the module the variables of each switch's role, which a playbook would otherwise have to list."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._core import health_url
from ..module_utils._core.errors import HotpathError
from ..module_utils._switches.register import SWITCHES
from ..plugin_utils import _requests
from ..plugin_utils._calls import explained


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        purpose = self._task.args["purpose"]

        def variable(name: str) -> object:
            return self._templar.template(task_vars.get(name))

        try:
            if purpose != "inspect":
                health_url.require_usable(str(variable("hotpath_health_url") or "").strip(), "hotpath_health_url")
            states = _requests.worth_trying(variable) if purpose == "inspect" else self._task.args["wanted"]
            wanted = {name: _requests.parameters(SWITCHES[name], states[name], variable) for name in states}
        except HotpathError as error:
            return {"failed": True, "msg": str(error)}
        arguments = {"purpose": purpose, "wanted": wanted}
        try:
            return explained(self._execute_module("hotpath.linux._survey", arguments, task_vars=task_vars))
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
