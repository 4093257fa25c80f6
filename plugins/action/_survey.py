# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""inspect's one call to each host, and its summary. A host that fails is a row of the table, so the task does not."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils._core.errors import HostError, HotpathError, Unreachable
from ..module_utils._switches.register import SWITCHES
from ..plugin_utils._ansible.action import Action
from ..plugin_utils._files import ensure
from ..plugin_utils._input import requests
from ..plugin_utils._report.terminal import inspection


class ActionModule(Action):
    def inspect(self) -> dict[str, Any]:
        self.warn_of_slips()
        try:
            states = {name: requests.worth_trying(name, self.variables) for name in SWITCHES}
            wanted = {name: requests.parameters(name, state, self.variables) for name, state in states.items()}
            try:
                return self._look(wanted)
            except HostError:
                self.remote.give_up_root()
                return self._look(wanted)
        except HotpathError as error:
            return {"lost": isinstance(error, Unreachable), "msg": str(error)}

    def sum_up(self) -> dict[str, Any]:
        answers = inspection.answers_of(
            self.variables.typed["ansible_play_hosts_all"], self.variables.typed["hostvars"]
        )
        failure = inspection.unproven(answers) if self.variables["hotpath_fail_on_drift"] else ""
        summary = {"lines": inspection.fleet_table(answers), "failure": failure}
        if file := self.variables["hotpath_inspect_file"]:
            path = Path(file).expanduser().resolve()
            try:
                return {**summary, "changed": ensure(path, inspection.fleet_json(answers), self.remote.check_mode)}
            except OSError as error:
                # The table is still printed first.
                return {**summary, "failure": f"Could not write hotpath_inspect_file: {error}. {failure}".strip()}
        return summary

    def _look(self, wanted: dict[str, requests.Parameters]) -> dict[str, Any]:
        arguments = {"wanted": {name: requests.without_urls(one) for name, one in wanted.items()}}
        answer = self.remote.module("_survey", {"job": "inspect", "arguments": arguments})
        return {"found": self.remote.require(answer)["found"]}
