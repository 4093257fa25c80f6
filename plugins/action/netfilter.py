# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Lets the host change its firewall, and confirms that over a new connection. If it cannot, the host reverts."""

from __future__ import annotations

import contextlib
import json
import time
from dataclasses import dataclass
from typing import Any

from ansible.errors import AnsibleActionFail, AnsibleConnectionFailure
from ansible.plugins.action import ActionBase

from ..module_utils._core import health
from ..plugin_utils._calls import NoAnswer, explained, within

_MODULE = "hotpath.linux.netfilter"
_SHARED_OPTIONS = ("health_url", "health_retries")
# How long we wait past the timer, so that the host can say how the change ended.
MARGIN_SECONDS = 60
# Of the margin, the part that is kept for asking again where the confirmation itself gets no answer.
_RESERVE_SECONDS = 20
# For a short command. It doubles whenever one gets no answer, since some logins are that slow.
_FIRST_PATIENCE_SECONDS = 8
# Few new connections, because some firewalls count them.
_PAUSES = (0.5, 1, 2, 4)
_RESETS = 3
# Login scripts may print too.
_MARK = "hotpath-answer:"


@dataclass(frozen=True)
class _Sighting:
    connection: str
    phase: str
    # Seconds since the change was complete.
    age: float = 0


class ActionModule(ActionBase):
    _supports_check_mode = True
    _supports_async = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        arguments = {**self._shared_options(task_vars or {}), **self._task.args}
        if "confirmation" in arguments:
            raise AnsibleActionFail("confirmation is the module's own business. Leave it out.")
        result = self._call(arguments, task_vars)
        began: dict[str, float] = {}
        while trial := result.get("trial"):
            due = began.setdefault(trial["confirmation"]["token"], time.monotonic()) + trial["patience"]
            result = self._follow(trial, due, arguments, task_vars)
        return result

    def _shared_options(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        values = {name: self._templar.template(task_vars.get(f"hotpath_{name}")) for name in _SHARED_OPTIONS}
        return {name: value for name, value in values.items() if value is not None}

    def _call(self, arguments: dict[str, Any], task_vars: Any) -> dict[str, Any]:
        try:
            result = self._execute_module(_MODULE, arguments, task_vars=task_vars)
            self._remove_tmp_path(self._connection._shell.tmpdir)
        finally:
            # Or Ansible would try to remove it over a connection that may be dead.
            self._connection._shell.tmpdir = None
        return explained(result)

    def _follow(self, trial: dict[str, Any], due: float, arguments: dict[str, Any], task_vars: Any) -> dict[str, Any]:
        """Lets the timer do its work, and calls the module again. Any connection may be cut at any time."""
        deadline, url = due + MARGIN_SECONDS, str(arguments.get("external_health_url") or "").strip()
        while True:
            connection, phase = self._await_timer(trial, deadline)
            checks = url and trial["checks_outside"] and phase == "changed"
            fault = health.fault(url, trial["retries"], due - time.monotonic()) if checks else None
            confirmation = {**trial["confirmation"], "connection": connection, "external_fault": fault}
            left = deadline - time.monotonic()
            patience = left - _RESERVE_SECONDS if left > 2 * _RESERVE_SECONDS else left
            with contextlib.suppress(NoAnswer, AnsibleConnectionFailure), within(patience):
                return self._call({**arguments, "confirmation": confirmation}, task_vars)
            self._connection.reset()

    def _await_timer(self, trial: dict[str, Any], deadline: float) -> tuple[str, str]:
        """Until the timer is at rest, as seen over a connection that opened after that. Returns its proof and phase."""
        is_ssh = any(name in self._connection.transport for name in ("ssh", "paramiko"))
        seen: list[str] = []
        # The first look goes over the open connection, and sets the timer going.
        opened, patience, problem, turn = None, _FIRST_PATIENCE_SECONDS, "It gave no answer.", 0
        while (left := deadline - time.monotonic()) > 0:
            pause = _PAUSES[min(turn, len(_PAUSES) - 1)]
            try:
                with within(min(patience, left)):
                    sighting = self._look(trial["command"], is_ssh)
            except NoAnswer:
                patience *= 2
            except AnsibleConnectionFailure as error:
                problem = str(error)
            else:
                is_ready = sighting.phase == "changed" and not trial["awaits_revert"]
                if opened is not None and sighting.phase in ("ended", "stuck"):
                    return "unproven", sighting.phase
                if opened is not None and is_ready and sighting.age >= time.monotonic() - opened:
                    # reset() only warns when it fails.
                    if is_ssh and seen and sighting.connection not in (*seen, ""):
                        return "new", sighting.phase
                    if not is_ssh or len(seen) >= _RESETS:
                        return "unproven" if is_ssh else "not_ssh", sighting.phase
                seen.append(sighting.connection)
                pause = 0.1 if is_ready else pause
            if is_ssh:
                # An open connection passes a firewall as established, or hangs.
                self._connection.reset()
            time.sleep(max(0, min(pause, deadline - time.monotonic())))
            opened, turn = time.monotonic(), turn + 1
        raise AnsibleConnectionFailure(_lost(trial, problem))

    def _look(self, command: str, is_ssh: bool) -> _Sighting:
        connection, _, answer = self._echo(f"$SSH_CONNECTION|$({{ {command}; }} 2>/dev/null | tr '\\n' ' ')").partition(
            "|"
        )
        if is_ssh and not connection:
            # become clears the environment.
            connection = self._echo("$SSH_CONNECTION", sudoable=False)
        now, _, text = answer.partition(" ")
        progress: dict[str, Any] = json.loads(text) if text.strip() else {"phase": "ended", "changed_at": None}
        return _Sighting(connection, progress["phase"], float(now) - (progress["changed_at"] or 0))

    def _echo(self, words: str, sudoable: bool = True) -> str:
        answer = self._low_level_execute_command(f"printf '%s\\n' \"{_MARK}{words}\"", sudoable=sudoable)
        lines = [line.partition(_MARK)[2].strip() for line in answer["stdout_lines"] if _MARK in line]
        if not lines:
            raise AnsibleConnectionFailure(f"The host ran no command: {answer['stderr'].strip()}")
        return str(lines[-1])


def _lost(trial: dict[str, Any], problem: str) -> str:
    if trial["seconds"]:
        fate = f"A change that is not confirmed, the host reverts {trial['seconds']} seconds after it began."
    else:
        fate = "The change may stay in force until the next run or a reboot reverts it."
    return (
        f"{trial['confirmation']['failure']} The host did not say how the change of its firewall ended. {fate} "
        f"It then has {trial['earlier']}. When it answers again, inspect shows what is in force. {problem}"
    ).lstrip()
