"""Variables of earlier releases. A run that still relies on one is refused, since it would fail half-way."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from ...module_utils._core.errors import Refusal

# Each with what to use now.
REMOVED = {
    "seccomp_recreate_tasks": "hotpath_recreate_tasks, whose file must do all that hotpath_container asks",
    "seccomp_container": "hotpath_container.name in your tasks, and seccomp_containers to name containers",
    "seccomp_security_opts": "hotpath_container.security_opts in your tasks",
}


def require_none(typed: Mapping[str, object], tasks_file: str) -> None:
    """Neither among the variables, nor in the file that recreates containers."""
    text = Path(tasks_file).read_text(errors="replace") if os.access(tasks_file, os.R_OK) else ""
    words = set(re.findall(r"\w+", re.sub(r"(?m)^\s*#.*", "", text)))
    for name, successor in REMOVED.items():
        if typed.get(name) or name in words:
            place = "is still set" if typed.get(name) else f"{tasks_file} still uses it"
            raise Refusal(f"{name} was removed in hotpath.linux 0.3.0, but {place}. Use {successor}.")
