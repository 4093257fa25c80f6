"""Ansible output for the demos: what the playbooks say and what fails, without the hundreds of task headers."""

from __future__ import annotations

from typing import Any

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "messages"

    def v2_runner_on_ok(self, result: Any) -> None:
        self._handle_warnings(result.result)
        if result.task.action.endswith("debug"):
            message = result.result["msg"]
            self._display.display(message if isinstance(message, str) else "\n".join(message))

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._display.display(f"{result.task.get_name()} failed: {result.result.get('msg')}", color="red")

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self.v2_runner_on_failed(result)
