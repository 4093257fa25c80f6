"""GRUB's environment block: the saved default entry and, on RHEL 8, the kernel's parameters."""

from __future__ import annotations

import re
from typing import Mapping, Sequence

from . import cmdline


def parse(text: str) -> dict[str, str]:
    pairs = (line.partition("=") for line in text.split("\n") if not line.startswith("#"))
    return {name: re.sub(r"\\(.)", r"\1", value) for name, equals, value in pairs if equals}


def variable_of(word: str) -> str | None:
    found = re.fullmatch(r"\$(?:(\w+)|\{(\w+)\})", word)
    return (found[1] or found[2]) if found else None


def expanded(words: Sequence[str], environment: Mapping[str, str]) -> list[str]:
    """The words that the kernel gets. A variable that is not set stands for nothing."""
    result = []
    for word in words:
        name = variable_of(word)
        result += [word] if name is None else cmdline.split(environment.get(name, ""))
    return result


def chosen_entry(default: str, environment: Mapping[str, str]) -> str:
    """The number, title or ID of the entry that the next boot takes. grub-reboot's choice comes first."""
    return (
        environment.get("next_entry") or (environment.get("saved_entry", "") if default == "saved" else default) or "0"
    )
