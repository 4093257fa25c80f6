# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: progress
type: stdout
short_description: Show only the plan, the progress, the verdicts and failures
version_added: 0.2.0
author: hotpath.linux maintainers (!UNKNOWN)
description:
  - For the collection's playbooks. It leaves out the task headers, and prints tables as plain text.
  - On a terminal, C(tune) gets a progress bar with the time left. Elsewhere it gets one line for each sample.
  - Warnings, the output of M(ansible.builtin.debug), and the changes of C(--diff) are shown too.
requirements:
  - C(ANSIBLE_STDOUT_CALLBACK=hotpath.linux.progress), or C(stdout_callback) under C([defaults]) in C(ansible.cfg)
"""

import shutil
import sys
from typing import Any

from ansible import constants
from ansible.plugins.callback import CallbackBase

from ..module_utils._core.errors import naming

_CLEAR_LINE = "\r\x1b[K"


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "hotpath.linux.progress"

    def __init__(self) -> None:
        super().__init__()
        self._bar = ""
        # The message that the bar stands for.
        self._replaced = None
        self._failures: set[str] = set()
        # The latest table or summary without its line breaks, and the hosts whose failure it has explained.
        self._summary = ""
        self._explained: list[str] = []

    def v2_runner_on_ok(self, result: Any) -> None:
        returned = self._returned(result)
        if result._task.action.endswith("_tune") and "bar" in returned and sys.stdout.isatty():
            self._bar, self._replaced = returned["bar"][: shutil.get_terminal_size().columns - 1], returned["text"]
            self._say(returned["remarks"])
        elif result._task.action in constants._ACTION_DEBUG and "results" not in returned:
            self._clean_results(returned, result._task.action)
            message = returned.get("msg", returned)
            if message != self._replaced:
                self._end_bar()
                text = "\n".join(map(str, message)) if isinstance(message, list) else str(message)
                self._summary = " ".join(text.split())
                self._say(text)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        returned = self._returned(result)
        host = result._host.get_name()
        message = str(returned.get("stderr") or returned.get("msg") or returned.get("censored"))
        failure = naming(host, message)
        if ignore_errors or failure in self._failures:
            return
        self._failures.add(failure)
        self._end_bar()
        if f": {' '.join(message.split())}" in self._summary:
            self._explained.append(host)
        else:
            self._say(failure, constants.COLOR_ERROR)

    v2_runner_on_unreachable = v2_runner_on_failed

    def v2_runner_item_on_ok(self, result: Any) -> None:
        if result._task.action in constants._ACTION_DEBUG:
            self.v2_runner_on_ok(result)

    def v2_runner_item_on_failed(self, result: Any) -> None:
        # Here the keyword may still be a template, and a failure is better shown than hidden.
        self.v2_runner_on_failed(result, ignore_errors=result._task.ignore_errors is True)

    def v2_on_file_diff(self, result: Any) -> None:
        if result._result.get("changed") and (diff := self._get_diff(result._result.get("diff") or [])):
            self._say(f"{result._host.get_name()}:\n{diff}")

    def v2_playbook_on_no_hosts_matched(self) -> None:
        self._say("No host matches.")

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self._end_bar()
        if self._explained:
            self._say(f"Failed, as told above: {', '.join(self._explained)}", constants.COLOR_ERROR)

    def _returned(self, result: Any) -> Any:
        returned = result._result
        if returned.get("warnings"):
            self._write(_CLEAR_LINE if self._bar else "")
            self._handle_warnings(returned)
            self._write(self._bar)
        return returned

    def _say(self, text: str, colour: str | None = None) -> None:
        self._write(_CLEAR_LINE if self._bar else "")
        if text:
            self._display.display(text, color=colour)
            sys.stdout.flush()
        self._write(self._bar)

    def _end_bar(self) -> None:
        self._write(_CLEAR_LINE if self._bar else "")
        self._bar = ""

    def _write(self, text: str) -> None:
        sys.stdout.write(text)
        sys.stdout.flush()
