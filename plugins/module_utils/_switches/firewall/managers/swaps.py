"""The operation that starts or stops a manager, and what the timer finds out while it performs one."""

from __future__ import annotations

from dataclasses import dataclass, field
from urllib.parse import quote_plus

from ...._core.plan import LiveChange
from ...._system.netfilter.dump import Snapshot


@dataclass(frozen=True)
class Outcome:
    # What the manager's files gave. None where they were not loaded.
    loaded: Snapshot | None = None
    # Of fail2ban's stop: whether it had jails, and the bans outside its own chains, as [command, table, chain, rule].
    had_jails: bool = False
    bans: list[list[str]] = field(default_factory=list)
    # Of a start: why it failed, or whether the manager now protects nothing.
    fault: str = ""
    is_idle: bool = False
    # The rules that were only in the kernel and are not back, and the tables that had them.
    missing: list[str] = field(default_factory=list)
    set_aside: Snapshot = field(default_factory=dict)


@dataclass(frozen=True)
class ManagerSwap(LiveChange):
    """The start or the stop of a program that loads rules."""

    manager: str
    starts: bool
    was_running: bool
    # Commands. `ready` succeeds once it has started, and `check` if it would start.
    start: tuple[str, ...]
    stop: tuple[str, ...]
    ready: tuple[str, ...]
    check: tuple[str, ...]
    # As in Manager.
    tables: dict[str, str]
    # For `ipset restore`, since a stop may destroy the sets that the way back needs.
    ipsets: str = ""
    # Whether a stop first finds out what the manager's files give.
    learns: bool = False
    # For a start, the outcomes of that stop, and of the latest return that did not finish.
    stopped: Outcome = field(default_factory=Outcome)
    latest: Outcome = field(default_factory=Outcome)

    @property
    def is_quick(self) -> bool:
        return False


def note_path(folder: str, manager: str, starts: bool, subject: str) -> str:
    """In the folder of a trial."""
    return f"{folder}/{quote_plus(manager)}.{'start' if starts else 'stop'}.{subject}.json"
