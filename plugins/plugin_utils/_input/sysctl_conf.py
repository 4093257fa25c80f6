"""A user's sysctl files, as the mapping that they would otherwise have to type."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ...module_utils._core.errors import Refusal, listed
from ...module_utils._system.network import sysctl_parser


def read(paths: Sequence[str]) -> dict[str, str | None]:
    sysctls: dict[str, str | None] = {}
    faults = []
    for path in paths:
        # Only a comment has a use for other bytes than ASCII.
        text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
        for number, key, value in sysctl_parser.lines(text):
            if value is None and not key.startswith("-"):
                faults.append(f"line {number} of {path} ({key[:40]!r})")
            if value is None:
                sysctls.setdefault(key, None)
                continue
            for earlier in (key.lstrip("-"), f"-{key.lstrip('-')}"):
                sysctls.pop(earlier, None)
            sysctls[key] = value
    if faults:
        raise Refusal(f"Neither a comment nor NAME = VALUE: {listed(faults)}. Mend that, and save the file as UTF-8.")
    if not sysctls:
        raise Refusal(f"No sysctl is set in {listed(paths) or 'no file'}. Name a file with lines of NAME = VALUE.")
    return sysctls
