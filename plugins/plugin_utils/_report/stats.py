"""The summary as data, which the playbooks publish with set_stats."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from .terminal.layout import hosts_by

VERSION = 1


class Row(NamedTuple):
    outcome: str
    note: str
    exceptions: Sequence[str]


def summary(rows: Mapping[str, Row], failed: Collection[str], playbook: str, checking: bool) -> dict[str, Any]:
    return {
        "version": VERSION,
        "playbook": playbook,
        "check": checking,
        "outcomes": hosts_by({host: [row.outcome] for host, row in rows.items()}),
        "failed": list(failed),
        "exceptions": hosts_by({host: row.exceptions for host, row in rows.items()}),
        "notes": {host: row.note for host, row in rows.items() if row.note},
    }
