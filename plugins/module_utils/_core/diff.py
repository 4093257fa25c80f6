"""What --diff shows of an operation. Pure."""

from __future__ import annotations

import shlex
from collections import Counter

from .plan import Operation, Run, SetFile

# A longer file gets a summary. Nobody reads 10,000 addresses, and Ansible takes minutes to compare them.
_MOST_CHARACTERS = 20_000
_MOST_LINES = 300
_SHOWN_LINES = 15
_SHOWN_WIDTH = 116


def diff_of(operation: Operation) -> dict[str, str]:
    if isinstance(operation, Run):
        return {"prepared": f"# {operation.purpose}\n$ {shlex.join(operation.argv)}\n"}
    if not isinstance(operation, SetFile):
        return {"prepared": f"# {operation.purpose}\n"}
    before, after = operation.before or "", operation.after or ""
    if any(len(text) > _MOST_CHARACTERS or text.count("\n") > _MOST_LINES for text in (before, after)):
        return {"prepared": _summary(operation.purpose, before, after)}
    return {"before_header": operation.path, "after_header": operation.path, "before": before, "after": after}


def _summary(purpose: str, before: str, after: str) -> str:
    old, new = Counter(before.splitlines()), Counter(after.splitlines())
    removed, added = list((old - new).elements()), list((new - old).elements())
    change = f"{len(added):,} added and {len(removed):,} removed" if added or removed else "in another order"
    lines = [f"# {purpose}: {sum(new.values()):,} lines, {change}"]
    for sign, changed in (("-", removed), ("+", added)):
        lines += [f"{sign}{line[:_SHOWN_WIDTH]}{'...' * bool(line[_SHOWN_WIDTH:])}" for line in changed[:_SHOWN_LINES]]
        lines += [f"{sign} and {len(changed) - _SHOWN_LINES:,} more lines"] if changed[_SHOWN_LINES:] else []
    return "".join(f"{line}\n" for line in lines)
