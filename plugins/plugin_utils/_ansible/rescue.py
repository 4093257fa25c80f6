"""What may be said of the task that a rescue has caught. Ansible hands its result over uncensored."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._core.secrecy import without_credentials
from .remote import cause_of


def caught(variables: Mapping[str, Any]) -> str:
    """The cause, for the console and for stored results."""
    task, result = (variables.get(f"ansible_failed_{part}") or {} for part in ("task", "result"))
    # Later releases of ansible-core mark only the task. A template that is still unrendered there counts as true.
    if task.get("no_log") or result.get("_ansible_no_log"):
        return f"Your task '{task.get('name') or task.get('action')}' failed. It has no_log, so its output is hidden."
    return without_credentials(cause_of(result))
