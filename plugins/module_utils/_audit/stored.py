"""The files in rules.d, and what augenrules and auditctl make of them at boot."""

from __future__ import annotations

import os
import re
from typing import Collection, Iterable, Mapping

from . import rules

DIRECTORY = "/etc/audit/rules.d"
DROP_IN = f"{DIRECTORY}/00-hotpath.rules"
# augenrules writes these two at boot: all drop-ins joined, and the version before.
COMPILED = "/etc/audit/audit.rules"
BACKUP = "/etc/audit/audit.rules.prev"
_LIFTED = "# Lifted by hotpath.linux until its restore playbook runs: "


def paths_among(names: Iterable[str]) -> list[str]:
    chosen = [name for name in names if name.endswith(".rules") and not name.startswith(".")]
    return [f"{DIRECTORY}/{name}" for name in chosen]


def joined(files: Mapping[str, str]) -> str:
    """In version order: 9-lock comes before 10-base."""
    return "\n".join(files[path] for path in sorted(files, key=_version))


def locks(text: str) -> bool:
    """The last -e counts, wherever it stands."""
    return re.findall(r"^[ \t]*-e[ \t]*(\d)", text, re.MULTILINE)[-1:] == ["2"]


def watched_directories(text: str) -> list[str]:
    return [directory for directory in map(_watched_directory, rules.parse(text)) if directory]


def first_failure(text: str, missing_directories: Collection[str]) -> str | None:
    """The rule at which loading stops, as far as that can be told beforehand."""
    seen = set()
    for line in text.split("\n"):
        if line.strip() in ("-i", "-c"):
            # From here on auditctl carries on past errors.
            return None
        for rule in rules.parse(line):
            meaning = "never,task" if rules.is_never_task(rule) else rule
            if _watched_directory(rule) in missing_directories or (meaning in seen and not rule.startswith("-A")):
                return rule
            seen.add(meaning)
    return None


def in_kernel_order(text: str) -> list[str]:
    every = rules.parse(text)
    prepended = [rule for rule in reversed(every) if rule.startswith("-A")]
    return [*prepended, *(rule for rule in every if not rule.startswith("-A"))]


def lifted(text: str) -> str:
    """With each never,task turned into a comment that `unlifted` turns back."""
    return "\n".join(_LIFTED + line if _exempts(line) else line for line in text.split("\n"))


def unlifted(text: str) -> str:
    return "\n".join(line[len(_LIFTED) :] if line.startswith(_LIFTED) else line for line in text.split("\n"))


def without_exemption(text: str) -> str:
    return "\n".join(line for line in text.split("\n") if not _exempts(line))


def without_ours(text: str) -> str:
    return "\n".join(line for line in text.split("\n") if line.strip() != rules.OUR_RULE)


def _exempts(line: str) -> bool:
    return any(map(rules.is_never_task, rules.parse(line)))


def _watched_directory(rule: str) -> str | None:
    """The kernel can watch a file that is missing, but not one whose directory is."""
    found = re.search(r"^-w (/\S*)|-F path=(/\S*)", rule)
    return os.path.dirname((found[1] or found[2]).rstrip("/")) if found else None


def _version(path: str) -> list[str | int]:
    return [
        int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", path[: -len(".rules")]))
    ]
