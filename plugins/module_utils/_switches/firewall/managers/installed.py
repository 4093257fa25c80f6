"""The programs that `disabled` can switch off through their own commands: as the host shows them, and their swaps."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass, field, replace
from urllib.parse import quote_plus

from ...._core.host import Host
from ...._core.plan import LiveChange, Request
from ...._core.record import Record
from ...._system.netfilter.dump import Snapshot
from ...._system.netfilter.reader import Live
from ...._system.netfilter.rulesets import tables_in
from ...._system.systemd import units
from ...._timer import trial
from .. import owners
from ..boot.loaders import UFW_SETTINGS, BootFirewall
from ..owners import FAIL2BAN, FIREWALLD, MANAGERS, NFTABLES, UFW

# In the journal, by manager: what it had loaded while it ran, and what started it at boot.
STOPPED, DISABLED = "stopped managers", "disabled managers"
# In the journal, by manager: the outcome of its stop, and whether its unit was disabled though its own file says on.
LEARNT, NOT_AT_BOOT = "learnt of managers", "managers with a disabled unit"


@dataclass(frozen=True)
class Manager:
    name: str
    running: bool
    # The words of its unit's ExecStart.
    command: tuple[str, ...] = ()
    # By path, the links that enable its unit.
    links: dict[str, str] = field(default_factory=dict)
    # Only ufw is enabled by a file: its path and its text.
    settings: tuple[str, str] | None = None
    at_boot: bool = False
    # The running units that would stop with it.
    dependants: list[str] = field(default_factory=list)
    # The active sockets and timers that would start it again.
    triggers: list[str] = field(default_factory=list)
    # By "family name", the native tables that go with it. Each has its listing, unless a daemon makes it anew.
    tables: dict[str, str] = field(default_factory=dict)
    # What a restart would change.
    unsaved: list[str] = field(default_factory=list)
    has_direct_rules: bool = False
    # The addresses that fail2ban has banned through firewalld's rich rules.
    banned: list[str] = field(default_factory=list)
    # ufw needs this besides its file.
    unit_enabled: bool = True
    # The outcomes of its stop and of its start, while the change that made them waits for its confirmation.
    learnt: Outcome | None = field(default=None, compare=False)
    returned: Outcome | None = field(default=None, compare=False)

    @property
    def in_use(self) -> bool:
        return self.running or self.at_boot or bool(self.triggers)


@dataclass(frozen=True)
class Outcome:
    """What the timer finds out while it starts or stops a manager."""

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


def observe(host: Host, at_boot: BootFirewall, live: Live, request: Request, record: Record) -> dict[str, Manager]:
    """Those that are installed, in the order in which they stop."""
    found = {}
    on_trial = trial.live_trial(host, "netfilter") if record.things(STOPPED) else None
    for name, unit_name in MANAGERS.items():
        if unit := at_boot.manager_units.get(unit_name):
            one = _ufw(host, unit, at_boot, live) if name == UFW else _service(host, name, unit, live)
            if on_trial:
                learnt, returned = (_outcome(host, on_trial.folder, name, starts) for starts in (False, True))
                one = replace(one, learnt=learnt, returned=returned)
            going = request.state == "disabled" and one.running
            found[name] = _with_live_state(host, one, request, at_boot) if going else one
    return found


def _outcome(host: Host, folder: str, name: str, starts: bool) -> Outcome | None:
    text = host.read(note_path(folder, name, starts, "outcome"))
    return Outcome(**json.loads(text)) if text else None


def journalled(record: Record) -> list[str]:
    return [name for name in MANAGERS if name in record.things(STOPPED) or name in record.things(DISABLED)]


def _ufw(host: Host, unit: units.Unit, at_boot: BootFirewall, live: Live) -> Manager:
    """Its unit may be active while ufw is off, and inactive while it is on. This chain is ufw's own test."""
    running = any("ufw-user-input" in table.policies for table in tables_in(live.iptables))
    path = host.resolve(UFW_SETTINGS)
    settings = (path, host.read(path) or "")
    return Manager(UFW, running, _command(unit), {}, settings, at_boot.ufw_is_on, unit_enabled=unit.enabled)


def _service(host: Host, name: str, unit: units.Unit, live: Live) -> Manager:
    if not unit.active and not unit.enabled and name == NFTABLES:
        return Manager(name, False, _command(unit))
    starters = unit.properties.get("TriggeredBy", "").split()
    links, owner = _links(host, [unit.name, *starters]), None if name == NFTABLES else name
    tables = [one for one in live.foreign if owners.of_native_table(one.split()[1]) == owner]
    bound = " ".join(unit.properties.get(kind, "") for kind in ("RequiredBy", "BoundBy", "ConsistsOf")).split()
    bound = sorted(set(bound) - {MANAGERS[FAIL2BAN], *starters}) if unit.active else []
    active = [one.name for one in units.show(host, [*bound, *starters]) if one.active]
    dependants, triggers = [one for one in active if one not in starters], [one for one in active if one in starters]
    return Manager(
        name, unit.active, _command(unit), links, None, bool(links), dependants, triggers, dict.fromkeys(tables, "")
    )


def _with_live_state(host: Host, one: Manager, request: Request, at_boot: BootFirewall) -> Manager:
    if one.name == FIREWALLD:
        from . import firewalld

        return replace(one, unsaved=firewalld.unsaved(host), has_direct_rules=firewalld.has_direct_rules(host))
    if one.name == FAIL2BAN and MANAGERS[FIREWALLD] in at_boot.other_units:
        from . import bans

        return replace(one, banned=bans.banned_by_rich_rules(host))
    if one.name == NFTABLES and request.accepts("native_firewall"):
        return replace(one, tables={table: listing(host, table) for table in one.tables})
    return one


def listing(host: Host, table: str) -> str:
    return host.run(["nft", "--stateless", "list", "table", *table.split()])


def _command(unit: units.Unit) -> tuple[str, ...]:
    words = re.search(r"argv\[\]=(.*?) ; ", unit.properties.get("ExecStart", ""))
    return tuple(words[1].split()) if words else ()


def _links(host: Host, names: list[str]) -> dict[str, str]:
    """Those that `systemctl enable` makes: in the folders of targets, and under another name."""
    top = [f"{units.UNIT_DIRECTORY}/{name}" for name in host.names_in(units.UNIT_DIRECTORY) if name not in names]
    folders = [path for path in top if path.endswith((".wants", ".requires"))]
    paths = [*top, *(f"{folder}/{name}" for folder in folders for name in names)]
    return {path: to for path in paths if (to := host.link_target(path)) and os.path.basename(to) in names}
