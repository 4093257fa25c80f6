# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Confirms a change of the firewall over a new connection. If it cannot, the host reverts the change by itself."""

from __future__ import annotations

import time
from typing import Any

from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure
from ansible.plugins.action import ActionBase

from ..module_utils._core import health

_MODULE = "hotpath.linux.netfilter"
_SHARED_OPTIONS = ("health_url", "health_retries")
# Past the timer, so that the host can say that it has reverted.
_GRACE_SECONDS = 60
_PAUSE_SECONDS = 2
_RESETS = 3
# Login scripts may print too.
_MARK = "hotpath-connection:"


class ActionModule(ActionBase):
    _supports_check_mode = True
    _supports_async = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        arguments = {**self._shared_options(task_vars or {}), **self._task.args}
        if "confirmation" in arguments:
            raise AnsibleActionFail("confirmation is the module's own business. Leave it out.")
        try:
            result: dict[str, Any] = self._execute_module(_MODULE, arguments, task_vars=task_vars)
        except AnsibleConnectionFailure as error:
            raise AnsibleConnectionFailure(
                "The connection failed. If a change of the firewall cut it, that change is not confirmed, and the "
                f"host reverts it after confirm_timeout. {error}"
            ) from None
        if "trial" in result:
            result = self._confirm(arguments, task_vars, **result["trial"])
        self._remove_tmp_path(self._connection._shell.tmpdir)
        return result

    def _shared_options(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        values = {name: self._templar.template(task_vars.get(f"hotpath_{name}")) for name in _SHARED_OPTIONS}
        return {name: value for name, value in values.items() if value is not None}

    def _confirm(
        self, arguments: dict[str, Any], task_vars: Any, token: str, seconds: int, retries: int
    ) -> dict[str, Any]:
        due = time.monotonic() + seconds
        while True:
            try:
                connection = self._renew_connection()
                break
            except AnsibleConnectionFailure as error:
                if time.monotonic() >= due + _GRACE_SECONDS:
                    raise AnsibleConnectionFailure(
                        "No new connection got through after the change of the firewall. It was not confirmed, so "
                        f"the host reverts it {seconds} seconds after it began, or at a reboot. {error}"
                    ) from None
                time.sleep(_PAUSE_SECONDS)
        url = str(arguments.get("external_health_url") or "").strip()
        fault = health.fault(url, retries, due - time.monotonic()) if url else None
        confirmation = {"token": token, "connection": connection, "external_fault": fault}
        return dict(self._execute_module(_MODULE, {**arguments, "confirmation": confirmation}, task_vars=task_vars))

    def _renew_connection(self) -> str:
        """An open connection passes a firewall as established, and reset() only warns when it fails."""
        if not any(name in self._connection.transport for name in ("ssh", "paramiko")):
            return "not_ssh"
        old = self._ssh_connection()
        for _ in range(_RESETS):
            self._connection.reset()
            if self._ssh_connection() not in (old, ""):
                return "new"
        return "unproven"

    def _ssh_connection(self) -> str:
        # Without become, which clears the environment.
        answer = self._low_level_execute_command(f'echo "{_MARK}$SSH_CONNECTION"', sudoable=False)
        lines = [line.partition(_MARK)[2].strip() for line in answer["stdout_lines"] if _MARK in line]
        if not lines:
            raise AnsibleConnectionFailure(f"The host ran no command: {answer['stderr'].strip()}")
        return str(lines[-1])
