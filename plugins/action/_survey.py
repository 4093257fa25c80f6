# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""inspect's calls to each host, and its summary. A host that fails is a row of the table, so the task does not."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ..module_utils._core.errors import HostError, HotpathError, Refusal, Unreachable
from ..module_utils._switches.register import SWITCHES
from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.scratch import Scratch
from ..plugin_utils._change.hardware import OTHER_HARDWARE
from ..plugin_utils._files import ensure
from ..plugin_utils._input import requests
from ..plugin_utils._input.requests import Wanted
from ..plugin_utils._input.variables import names_of
from ..plugin_utils._report import drift, stats, textfile
from ..plugin_utils._report.terminal import inspection

Answer = TypeVar("Answer")
# After the watch, for a look at a long firewall on a slow host.
_PATIENCE_SECONDS = 600


class Watching(NamedTuple):
    file: str
    ends: float
    as_root: bool


# Or why it could not begin.
_WATCHING: Scratch[Watching | HotpathError] = Scratch("watch")


class ActionModule(Action):
    def watch(self) -> dict[str, Any]:
        if not (seconds := self.variables["hotpath_watch_seconds"]):
            return {}

        def start(as_root: bool) -> Watching:
            arguments = {"job": "inspect", "arguments": {**self._arguments(), "seconds": seconds}}
            file = self.remote.start("_forecast", arguments, seconds + _PATIENCE_SECONDS)
            return Watching(file, time.time() + seconds, as_root)

        try:
            _WATCHING.put(self._with_root_or_without(start), self.host)
        except HotpathError as error:
            _WATCHING.put(error, self.host)
        return {}

    def inspect(self) -> dict[str, Any]:
        self.warn_of_slips()
        # Each host's own, since a group may be held to it while another is not.
        is_strict = self.variables["hotpath_fail_on_drift"]
        watching = _WATCHING.get(self.host)
        _WATCHING.forget(self.host)
        try:
            if isinstance(watching, HotpathError):
                raise watching
            found = self._collect(watching) if watching else self._with_root_or_without(self._look)
        except HotpathError as error:
            return {"lost": isinstance(error, Unreachable), "msg": str(error), "fails_on_drift": is_strict}
        accepts = OTHER_HARDWARE in names_of(self.variables.value("hotpath_accept"))
        answer = drift.compared(json.loads(found["found"]), Wanted.read(self.variables), accepts)
        try:
            changed = self._write_textfile(answer)
        except HotpathError as error:
            changed, answer["unwritten"] = False, f"Could not write to hotpath_textfile_dir: {error}"
        return {"found": json.dumps({**answer, "fails_on_drift": is_strict}), "changed": changed}

    def sum_up(self) -> dict[str, Any]:
        typed, at = self.variables.typed, time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        answers = inspection.answers_of(typed["ansible_play_hosts_all"], typed["hostvars"])
        failures, inventories = [], list(map(str, typed.get("ansible_inventory_sources", [])))
        changed, is_watched = False, any("watched" in answer for answer in answers.values())
        # The table is still printed where a file cannot be written.
        if is_watched:
            # Compiling it would slow every plain inspect.
            from ..plugin_utils._report import forecast_files

            folder = Path(self.variables["hotpath_results_dir"]).expanduser().resolve()
            setting = forecast_files.Setting(folder, at, self.variables["hotpath_min_gain_percent"], inventories)
            lines, texts = forecast_files.told(answers, setting, typed["hostvars"])
            try:
                changed = forecast_files.write(folder, texts, self.remote.check_mode)
            except OSError as error:
                failures.append(f"Could not write the forecast to hotpath_results_dir: {error}.")
        else:
            lines = inspection.fleet_table(answers, inventories)
        if file := self.variables["hotpath_inspect_file"]:
            text = inspection.fleet_json(answers, at if is_watched else None)
            try:
                changed |= ensure(Path(file).expanduser().resolve(), text, self.remote.check_mode)
            except OSError as error:
                failures.append(f"Could not write hotpath_inspect_file: {error}.")
        return {
            "lines": [*inspection.scope(answers), *lines],
            "failure": " ".join(failures),
            "changed": changed,
            **self._verdicts(answers),
        }

    def _verdicts(self, answers: Mapping[str, drift.Inspected]) -> dict[str, Any]:
        rows = {host: stats.Row(*drift.standing(one), one.get("exceptions", [])) for host, one in answers.items()}
        failures = {host: one["unwritten"] for host, one in answers.items() if "unwritten" in one}
        for host, answer in answers.items():
            if answer.get("fails_on_drift") and rows[host].note:
                failures[host] = f"{rows[host].note} {failures.get(host, '')}".strip()
            rows[host] = rows[host]._replace(note=f"{rows[host].note} {answer.get('aged') or ''}".strip())
        return {"failures": failures, "stats": stats.summary(rows, failures, "inspect", self.remote.check_mode)}

    def _write_textfile(self, answer: drift.Inspected) -> bool:
        if (folder := self.variables["hotpath_textfile_dir"]) and not self.remote.check_mode:
            if not folder.startswith("/"):
                raise Refusal(f"Give the folder's full path on the host, in place of '{folder}'.")
            self.remote.shell(textfile.writing(folder, textfile.text_of(answer, time.time())))
        return bool(folder)

    def _arguments(self) -> dict[str, Any]:
        states = {name: requests.worth_trying(name, self.variables) for name in SWITCHES}
        wanted = {name: requests.parameters(name, state, self.variables) for name, state in states.items()}
        asked = Wanted.read(self.variables)
        return {
            "wanted": {name: requests.without_urls(one) for name, one in wanted.items()},
            "asked": {name: requests.without_urls(one) for name, one in asked.requests(self.variables).items()},
            "skipped": requests.skipped(self.variables),
        }

    def _with_root_or_without(self, call: Callable[[bool], Answer]) -> Answer:
        try:
            return call(True)
        except HostError:
            self.remote.give_up_root()
            return call(False)

    def _look(self, _as_root: bool) -> dict[str, Any]:
        return self.remote.require(self.remote.module("_survey", {"job": "inspect", "arguments": self._arguments()}))

    def _collect(self, watching: Watching) -> dict[str, Any]:
        if not watching.as_root:
            self.remote.give_up_root()
        # The watch would count the shell that waits for it.
        time.sleep(max(watching.ends + 1 - time.time(), 0))
        return self.remote.collect(watching.file, _PATIENCE_SECONDS)
