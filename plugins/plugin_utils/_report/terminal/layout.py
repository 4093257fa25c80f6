"""Tables and notes as lines of text."""

from __future__ import annotations

import shlex
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ....module_utils._core.errors import listed

_MOST_NOTES = 30
_MOST_EXCEPTIONS = 20
# Ansible's default output puts 11 characters around each line, which makes 120.
_WIDTH = 109
_COMMAND = "  ansible-playbook "


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def wrapped(lines: Iterable[str]) -> list[str]:
    style = textwrap.TextWrapper(_WIDTH, subsequent_indent="    ", break_on_hyphens=False)
    # A command stays in one piece, so that it can be copied.
    return [part for line in lines for part in ([line] if line.startswith(_COMMAND) else style.wrap(line))]


def notes(by_host: Iterable[tuple[str, str]]) -> list[str]:
    """Each text once, behind the hosts that it concerns."""
    hosts = defaultdict(list)
    for host, text in by_host:
        hosts[text].append(host)
    lines = [f"{listed(names, most=3)}: {text}" for text, names in hosts.items()]
    return lines[:_MOST_NOTES] + ([f"{len(lines) - _MOST_NOTES} more notes."] if len(lines) > _MOST_NOTES else [])


def exceptions(by_host: Mapping[str, Sequence[str]]) -> list[str]:
    return [
        f"Exception (hotpath_skip): {name} is left out on {listed(hosts, most=_MOST_EXCEPTIONS)}."
        for name, hosts in hosts_by(by_host).items()
    ]


def hosts_by(by_host: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    hosts = defaultdict(list)
    for host, words in by_host.items():
        for word in words:
            hosts[word].append(host)
    return dict(hosts)


def short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def command(inventories: Sequence[str], playbook: str, *options: str) -> str:
    sources = (word for one in inventories for word in ("-i", short(Path(one))))
    return _COMMAND + shlex.join([*sources, f"hotpath.linux.{playbook}", *options])
