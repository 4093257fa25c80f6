"""The column Default of the manual's tables."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from plugins.module_utils._core.option import Option
from plugins.plugin_utils._input.declared import VARIABLES

from . import words

# A table of a module's options names the role in its heading.
_TABLE = re.compile(r"^(\| (?:Variable|Option \(`(\w+)\.\.\.` in the role\)) \| Default \|.*\n.*\n)((?:\|.*\n)+)", re.M)
_VALUES = re.compile(r"((`[^`]*`|[\d.]+|true|false)(, |$))+")


def copies() -> Iterator[tuple[str, str]]:
    for page in sorted(words.ROOT.glob("docs/*.md")):
        if _TABLE.search(text := page.read_text()):
            yield f"docs/{page.name}", with_defaults(text)


def with_defaults(page: str) -> str:
    return _TABLE.sub(
        lambda table: table[1] + "".join(_row(one, table[2] or "") for one in table[3].splitlines()), page
    )


def _row(row: str, prefix: str) -> str:
    dummy, first, cell, rest = row.split("|", 3)
    names = [prefix + name for name in re.findall(r"`(\w+)`", first)]
    words.require_declared(names, VARIABLES, "The manual")
    shown = [_shown(VARIABLES[name]) for name in names]
    # Where there is no value, the page may say in its own words what happens.
    if any(shown) or _VALUES.fullmatch(cell.strip()):
        cell = f" {', '.join(one or 'none' for one in (shown if len(set(shown)) > 1 else shown[:1]))} "
    return f"|{first}|{cell}|{rest}\n"


def _shown(option: Option) -> str:
    default = option.shared or option.default
    if isinstance(default, bool | int | float):
        return json.dumps(default)
    return ", ".join(f"`{one}`" for one in ([default] if isinstance(default, str) else default or []))
