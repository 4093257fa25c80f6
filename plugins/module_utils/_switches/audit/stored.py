"""The files in rules.d, ours among them, and the two that augenrules makes of them."""

from __future__ import annotations

import re
from typing import Iterable, Mapping

from ..._core.drop_in import HEADER
from . import rules

DIRECTORY = "/etc/audit/rules.d"
DROP_IN = f"{DIRECTORY}/00-hotpath.rules"
# augenrules writes these two at boot: all drop-ins joined, and the version before.
COMPILED = "/etc/audit/audit.rules"
BACKUP = "/etc/audit/audit.rules.prev"
# Not -A, which some releases of auditctl take for a deletion: that would stop the loading of every later rule.
OUR_RULE = "-a never,task"
# The first newline ends the last line of the file before ours, where that file does not.
OUR_TEXT = f"\n{HEADER}{OUR_RULE}\n"
_LIFTED = "# Lifted by hotpath.linux until its restore playbook runs: "


def paths_among(names: Iterable[str]) -> list[str]:
    chosen = [name for name in names if name.endswith(".rules") and not name.startswith(".")]
    return [f"{DIRECTORY}/{name}" for name in chosen]


def in_order(paths: Iterable[str]) -> list[str]:
    """In version order: 9-lock comes before 10-base."""
    return sorted(paths, key=_version)


def joined(files: Mapping[str, str]) -> str:
    """As their authors mean them, whether or not each ends in a newline."""
    return "\n".join(files[path] for path in in_order(files))


def strays(compiled: str, files: Mapping[str, str]) -> list[str]:
    """The rules and settings in augenrules' file that come from none of these."""
    sources = joined(files)
    known, known_settings = set(rules.parse(sources)), rules.settings(sources)
    found = [rule for rule in rules.parse(compiled) if rule not in known]
    found += [line for option, line in rules.settings(compiled).items() if option not in known_settings]
    # Where a file lacks its last newline, or did at the last boot, one line is made of several.
    lines = [text.strip().split("\n") for text in files.values() if text.strip()]
    ends = "|".join(re.escape("".join(one[index].split())) for one in lines for index in (0, -1))
    return [line for line in found if not (ends and re.fullmatch(f"(?:{ends}){{2,}}", "".join(line.split())))]


def locks(text: str) -> bool:
    """The last -e counts, wherever it stands."""
    return re.findall(r"^[ \t]*-e[ \t]*(\d)", text, re.MULTILINE)[-1:] == ["2"]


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


def without_ours(text: str, written: Iterable[str], theirs: str) -> str:
    """One of augenrules' files, less what came from any content that we gave our own."""
    # A file of ours without the first newline can have left its comment on the end of their rule.
    lines = text.replace(HEADER, "\n").split("\n")
    for rule in {rule for content in written for rule in rules.parse(content)}:
        for dummy in range(lines.count(rule) - rules.parse(theirs).count(rule)):
            lines.remove(rule)
    return "\n".join(lines)


def _exempts(line: str) -> bool:
    return any(map(rules.is_never_task, rules.parse(line)))


def _version(path: str) -> list[str | int]:
    return [
        int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", path[: -len(".rules")]))
    ]
