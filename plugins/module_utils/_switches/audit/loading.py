"""What a boot makes of the files in rules.d: augenrules joins them, and auditctl stops at the first bad line."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass
from typing import Collection, Mapping

from ..._core.errors import listed
from . import needs, rules, stored

_MOVED = re.compile(r"\s*(-D(?=\s*$)|-[bfe])")
# Where no file has a -D, a load stops at the first rule that is loaded already.
RELOAD = (
    "Missing rules then load at the next boot, or with 'auditctl -D; augenrules --load', "
    "which drops those added at run time."
)


@dataclass(frozen=True)
class Loading:
    # The lines that come into force.
    text: str
    # Why some do not, each with its way out. auditctl reports that only to syslog.
    failure: str | None


@dataclass(frozen=True)
class _Line:
    path: str
    text: str
    # Where the file's line ends make it another line than its author meant.
    fault: str | None = None


def foresee(files: Mapping[str, str], missing: Collection[needs.Need], prepends: bool) -> Loading:
    """As far as that can be told without loading them."""
    read = _read(files)
    lines = _arranged([line for line in read if _says_something(line.text)])
    faults = [line.fault for line in read if line.fault]
    loaded: list[str] = []
    seen: set[str] = set()
    carries_on = False
    for index, line in enumerate(lines):
        words = " ".join(line.text.split())
        carries_on |= words in ("-i", "-c")
        meaning = "never,task" if rules.is_never_task(words) else words
        cause = _cause(words, meaning in seen, missing, prepends)
        if not line.fault and not cause:
            loaded.append(words)
            seen.add(meaning)
        elif not carries_on:
            if not line.fault:
                ours = ", or apply syscall_audit again, which rewrites that file"
                rewritten = line.path == stored.DROP_IN and words == "-A never,task"
                faults.append(f"Loading stops at '{words}' in {line.path}: {cause}{ours if rewritten else ''}.")
            later = [" ".join(one.text.split()) for one in lines[index + 1 :]]
            faults += [f"These later lines are not loaded: {listed(later, '; ')}."] if later else []
            break
    return Loading("\n".join(loaded), " ".join([*faults, RELOAD]) if faults else None)


def _read(files: Mapping[str, str]) -> list[_Line]:
    """augenrules puts nothing between two files."""
    lines = [_Line("", "")]
    for path in stored.in_order(files):
        first, *rest = [_Line(path, text, _carriage_returns(path, text)) for text in files[path].split("\n")]
        lines[-1:] = [_glued(lines[-1], first), *rest]
    return lines


def _glued(last: _Line, first: _Line) -> _Line:
    if not last.text.strip() or not first.text.strip():
        return last if last.text.strip() else first
    fault = (
        f"{last.path} has no newline at its end, so augenrules joins its last line with the first line of "
        f"{first.path}. Add the newline: echo >> {shlex.quote(last.path)}."
    )
    matters = _says_something(last.text) or _says_something(first.text)
    return _Line(first.path, last.text + first.text, last.fault or first.fault or (fault if matters else None))


def _carriage_returns(path: str, text: str) -> str | None:
    if "\r" not in text.strip():
        return None
    return (
        f"{path} ends lines with a carriage return alone, so augenrules reads them as one. "
        f"Convert it: sed -i 's/\\r/\\n/g' {shlex.quote(path)}."
    )


def _says_something(text: str) -> bool:
    return text.strip()[:1] not in ("", "#")


def _arranged(lines: list[_Line]) -> list[_Line]:
    """The last -D, -b and -f go to the top, and the last -e to the end."""
    options = [found[1] if found else None for found in (_MOVED.match(line.text) for line in lines)]
    last = dict(zip(options, lines))
    top, end = ([last[option] for option in group if option in last] for group in (("-D", "-b", "-f"), ("-e",)))
    return [*top, *(line for option, line in zip(options, lines) if option is None), *end]


def _cause(line: str, repeated: bool, missing: Collection[needs.Need], prepends: bool) -> str | None:
    if not line.startswith("-"):
        return f"it starts with {line[0]!a}, as no rule or comment does. Correct the line"
    if not rules.parse(line):
        return None
    for need in needs.of(line):
        if need in missing:
            return f"this host has no {need}. Correct the rule, or remove it"
    if line.startswith("-A"):
        return None if prepends else "this release of auditctl mistakes -A for a deletion. Upgrade it to 4.1.1 or later"
    return "the rule appears twice. Remove this copy" if repeated else None
