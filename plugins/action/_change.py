# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The one action that changes a host, for the roles and for apply, restore and tune."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..plugin_utils._ansible.action import Action, caught
from ..plugin_utils._ansible.replay import Replay
from ..plugin_utils._change import jobs, roll_out
from ..plugin_utils._change.role import RoleJob
from ..plugin_utils._change.target import Target
from ..plugin_utils._report import stats
from ..plugin_utils._report.terminal.summary import on_own_steps, summary
from ..plugin_utils._tune.running import custody
from ..plugin_utils._tune.running.lease import CanaryTarget


class ActionModule(Action):
    def role(self, switch: str) -> dict[str, Any]:
        self.warn_of_slips()
        return jobs.start(RoleJob.read(switch, self.variables), self.remote, self.host)

    def admit(self, playbook: str) -> dict[str, Any]:
        self.warn_of_slips()
        roll_out.admit(Target(self.remote, Replay([])), self.host, playbook, self.variables)
        return {}

    def roll_out(self) -> dict[str, Any]:
        return jobs.start(roll_out.RollOutJob.of(self.host), self.remote, self.host)

    def close_batch(self, playbook: str) -> dict[str, Any]:
        """Once for all hosts, as is the next."""
        roll_out.close_batch()
        return {"stops": self._has_stopped(playbook)}

    def sum_up(self, playbook: str) -> dict[str, Any]:
        hosts = self.variables.typed["ansible_play_hosts_all"]
        reports = {host: roll_out.REPORTS.get(host) or roll_out.UNREACHED for host in hosts}
        checking, stopped = self.remote.check_mode, self._has_stopped(playbook)
        roll_out.forget()
        failures = {host: report.outcome.reason for host, report in reports.items() if report.fails}
        lines = summary(reports, playbook, checking, stopped) + on_own_steps(playbook, self.variables, hosts)
        rows = {
            host: stats.Row(one.outcome.status, one.outcome.reason, one.exceptions) for host, one in reports.items()
        }
        return {"lines": lines, "failures": failures, "stats": stats.summary(rows, failures, playbook, checking)}

    def put_back(self) -> dict[str, Any]:
        return jobs.start(partial(custody.put_back, self.host), self.remote, self.host, CanaryTarget)

    def turn(self) -> dict[str, Any]:
        return jobs.start(partial(custody.take_turn, self.host), self.remote, self.host, CanaryTarget)

    def take_canary(self) -> dict[str, Any]:
        return jobs.start(partial(custody.take_canary, self.host), self.remote, self.host, CanaryTarget)

    def give_canary_back(self) -> dict[str, Any]:
        return jobs.start(partial(custody.give_back, self.host), self.remote, self.host, CanaryTarget)

    def note_failure(self) -> dict[str, Any]:
        jobs.note_failure(caught(self.variables.typed), self.host)
        return {}

    def resume(self) -> dict[str, Any]:
        return jobs.resume(self.remote, self.host)

    def _has_stopped(self, playbook: str) -> bool:
        return playbook == "apply" and roll_out.is_held() and not self.remote.check_mode
