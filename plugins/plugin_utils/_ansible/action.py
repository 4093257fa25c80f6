"""What our actions share: variables in, and one result or one message out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ...module_utils._core.errors import HotpathError, Refusal, naming
from ...module_utils._core.secrecy import without_credentials
from .._input.variables import Variables
from .remote import Remote, cause_of, sentence
from .scratch import Scratch

_TOLD = Scratch[None]("slips")


class Action(ActionBase):
    """The task's argument `job` names the method to call, and its other arguments are the method's."""

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self.host: str = task_vars["inventory_hostname"]
        self.remote = Remote(self, task_vars)
        self.variables = Variables(task_vars, self._value_of)
        try:
            answer = self.perform(dict(self._task.args))
        except HotpathError as error:
            answer = {"failed": True, "msg": str(error)}
        finally:
            self.remote.tidy()
        gathered, subject = self.remote.gathered, self._task.delegate_to or self.host
        gathered.take({"warnings": answer.pop("warnings", [])})
        # Ansible prints a warning without its host, and drops it where another host has had the same.
        named = gathered.warnings if self._task.run_once else [naming(subject, one) for one in gathered.warnings]
        gathered.warnings = list(dict.fromkeys(named))
        return {**{key: value for key, value in vars(gathered).items() if value}, **answer}

    def perform(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return dict(getattr(self, arguments.pop("job"))(**arguments))

    def warn_of_slips(self) -> None:
        """A slip is seldom one host's alone, so only the first that has it tells of it."""
        self.remote.gathered.warnings += [slip for name, slip in self.variables.slips().items() if _TOLD.claim(name)]

    def _value_of(self, name: str, typed: object) -> object:
        try:
            return self._templar.template(typed)
        except AnsibleError as error:
            raise Refusal(sentence(f"{name} cannot be read: {error}")) from error


def caught(variables: Mapping[str, Any]) -> str:
    """What may be said and stored of the task that a rescue has caught. Ansible hands its result over uncensored."""
    task, result = (variables.get(f"ansible_failed_{part}") or {} for part in ("task", "result"))
    # Later releases of ansible-core mark only the task. A template that is still unrendered there counts as true.
    if task.get("no_log") or result.get("_ansible_no_log"):
        return f"Your task '{task.get('name') or task.get('action')}' failed. It has no_log, so its output is hidden."
    return without_credentials(cause_of(result))
