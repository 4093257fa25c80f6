# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What apply and restore do once for all hosts."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._change import roll_out
from ..plugin_utils._report.terminal.summary import on_own_steps, summary


class ActionModule(Action):
    _requires_connection = False

    def close_batch(self) -> dict[str, Any]:
        return {"stops": roll_out.close_batch() and not self.remote.check_mode}

    def sum_up(self, playbook: str) -> dict[str, Any]:
        hosts = self.variables.typed["ansible_play_hosts_all"]
        reports = {host: roll_out.REPORTS.get(host) or roll_out.UNREACHED for host in hosts}
        roll_out.forget()
        failures = {host: report.outcome.reason for host, report in reports.items() if report.fails}
        lines = summary(reports, playbook, self.remote.check_mode) + on_own_steps(playbook, self.variables, hosts)
        return {"lines": lines, "failures": failures}
