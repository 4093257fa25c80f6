"""Stops and starts a manager. Their commands flush what is not theirs, so that is put back."""

from __future__ import annotations

import contextlib
import json
import time
from dataclasses import asdict, replace
from typing import Any
from urllib.parse import quote_plus

from ...._core.errors import HostError
from ...._core.journal import DIRECTORY
from ...._core.plan import Operation
from ...._system.netfilter import reader
from ...._system.netfilter.dump import BACKENDS, Backend, Snapshot
from ...._system.netfilter.snapshot_parser import is_native, of_iptables, parse, replacing
from ..live import ipsets
from ..live.swapper import Swapper
from ..owners import FAIL2BAN, FIREWALLD, NFTABLES, UFW
from . import bans, installed, merge_plan
from .installed import ManagerSwap, Outcome, note_path

_START_SECONDS = 120


class ManagerSwapper(Swapper):
    def prepare_undo(self, operation: Operation, rehearse: bool) -> None:
        if not isinstance(operation, ManagerSwap):
            super().prepare_undo(operation, rehearse)
        elif not operation.starts:
            if operation.check:
                self._host.run(operation.check)
            for table, listing in operation.tables.items():
                if listing:
                    self._host.run(["nft", "--check", "-f", self._script(replacing(table, listing))])

    def perform(self, operation: Operation) -> None:
        if not isinstance(operation, ManagerSwap):
            super().perform(operation)
            return
        before = self._snapshot(operation)
        # The revert may be the work of another process.
        self._note(operation, "before", before)
        if operation.manager == FAIL2BAN:
            outcome = self._start_banning(operation) if operation.starts else self._stop_banning(operation)
        else:
            outcome = self._bring_back(operation, before) if operation.starts else self._switch_off(operation, before)
        self._note(operation, "outcome", asdict(outcome))

    def undo(self, operation: Operation) -> list[str]:
        if not isinstance(operation, ManagerSwap):
            return super().undo(operation)
        before, noted = self._noted(operation, "before"), self._noted(operation, "outcome")
        if before is None:
            return []
        outcome = Outcome(**noted or {})
        if operation.manager == FAIL2BAN:
            self._undo_banning(operation, outcome)
            return []
        own = [outcome.loaded or {}, operation.tables, operation.latest.set_aside]
        wanted = self._with_additions(operation, before, own) if noted else before
        remarks = []
        if operation.starts and not operation.was_running:
            self._stop(operation)
        elif operation.was_running and not operation.starts:
            remarks = self._start_again(operation)
        return remarks + [self._set_aside(key, wanted[key], why) for key, why in self._make(operation, wanted).items()]

    def _switch_off(self, swap: ManagerSwap, before: Snapshot) -> Outcome:
        """It leaves iptables' tables as they were, for the operations that follow."""
        hooks, loaded = reader.observe(self._host).hooks, None
        if swap.learns and swap.manager != FIREWALLD:
            try:
                loaded = self._load_files(swap)
            except HostError as error:
                raise HostError(f"{swap.manager} would not start again. Fix that first: {error}") from error
        self._stop(swap)
        staying = {key: text for key, text in before.items() if key not in swap.tables}
        if faults := self._make(swap, self._with_additions(swap, staying, [loaded or {}])):
            raise HostError(" ".join(faults.values()))
        # A command that only sets policies makes the table first.
        added = set(reader.observe(self._host).hooks).difference(hooks)
        for family, table in {(one.family, one.table) for one in added if one.backend == "nft"}:
            self._replace(Backend(family, "nft"), table, lambda live: live)
        return Outcome(loaded)

    def _bring_back(self, swap: ManagerSwap, before: Snapshot) -> Outcome:
        journalled = {key: text for key, text in {**swap.latest.set_aside, **swap.tables}.items() if text}
        baseline, loaded, fault = swap.stopped.loaded, None, ""
        try:
            loaded = self._load_files(swap)
        except HostError as error:
            # Nothing can stand in for its rules, and what follows relies on them.
            if swap.manager == FIREWALLD:
                raise
            fault = str(error)
            with contextlib.suppress(HostError):
                self._stop(swap)
        earlier = journalled if baseline is None else baseline
        is_idle = swap.manager == NFTABLES and not fault
        is_idle = is_idle and merge_plan.strength(loaded or {}) < merge_plan.strength(earlier)
        # firewalld makes its chains anew each time, so nothing in them is expected back.
        is_daemon = swap.manager == FIREWALLD
        past = merge_plan.Past(journalled, before, baseline, None if is_daemon else swap.latest.loaded)
        if is_idle:
            past = replace(past, latest={**(past.latest or {}), **(loaded or {})})
        wanted = merge_plan.joined(past, None if is_idle else loaded, keeps_accepts=is_daemon)
        faults = self._make(swap, {**(loaded or {}), **wanted})
        lacking = merge_plan.lacking(past, loaded, self._snapshot(swap))
        lacking = {key: lines for key, lines in lacking.items() if key in faults or not is_daemon}
        if baseline is not None and loaded not in (None, baseline) and not is_idle:
            self.remarks.append(f"The files of {swap.manager} have changed since the switch. It loaded the new ones.")
        self.remarks += faults.values()
        return Outcome(
            swap.latest.loaded if fault else loaded,
            fault=fault,
            is_idle=is_idle,
            missing=[line for lines in lacking.values() for line in lines],
            set_aside={key: past.sources(key)[0][0] for key in lacking if key not in swap.tables},
        )

    def _load_files(self, swap: ManagerSwap) -> Snapshot:
        """Starts the manager as a boot would, without its earlier rules. Returns the tables that it has made."""
        if swap.manager == FIREWALLD:
            self._start(swap)
            return self._snapshot(swap)
        self._host.attempt(swap.stop)
        own, rest = {*swap.tables, *(swap.stopped.loaded or ()), *(swap.latest.loaded or ())}, self._snapshot(swap)
        for key in [key for key in rest if key in own or (swap.stopped.loaded is None and not is_native(key))]:
            self._load(key, None)
            del rest[key]
        self._start(swap)
        return {key: text for key, text in self._snapshot(swap).items() if rest.get(key) != text}

    def _start(self, swap: ManagerSwap) -> None:
        self._host.run(swap.start)
        deadline = time.monotonic() + _START_SECONDS
        while swap.ready and self._host.attempt(swap.ready).status:
            is_dead = self._host.attempt(["systemctl", "is-active", swap.manager]).status
            if is_dead or time.monotonic() > deadline:
                raise HostError(f"'journalctl -u {swap.manager}' says why {swap.manager} does not run.")
            time.sleep(0.2)

    def _start_again(self, swap: ManagerSwap) -> list[str]:
        """In a revert. Only firewalld's rules cannot be put back without it."""
        try:
            if swap.manager == UFW:
                self._host.attempt(swap.stop)
            self._start(swap)
        except HostError as error:
            if swap.manager == FIREWALLD:
                raise
            return [f"The rules of {swap.manager} are back, but its own start failed, as it may at boot: {error}"]
        finally:
            self._restore_sets(swap)
        return []

    def _stop(self, swap: ManagerSwap) -> None:
        try:
            self._host.run(swap.stop)
        finally:
            self._restore_sets(swap)
        for table in set(swap.tables) & set(reader.observe(self._host).others or []):
            self._load(table, None)

    def _restore_sets(self, swap: ManagerSwap) -> None:
        if swap.ipsets:
            self._host.run(ipsets.RESTORE, swap.ipsets)

    def _start_banning(self, swap: ManagerSwap) -> Outcome:
        try:
            self._start(swap)
        except HostError as error:
            self._host.attempt(swap.stop)
            return Outcome(fault=str(error))
        return Outcome(is_idle=swap.stopped.had_jails and not bans.has_jails(self._host))

    def _stop_banning(self, swap: ManagerSwap) -> Outcome:
        """Whatever its action is, a rule that names a banned address and goes with fail2ban is a ban."""
        is_active = not self._host.attempt(["systemctl", "is-active", swap.manager]).status
        jails = bans.by_jail(self._host) if is_active else {}
        before = reader.observe(self._host).iptables
        self._stop(swap)
        after = reader.observe(self._host).iptables
        # A fail2ban that was killed leaves its chains.
        for command, tables in after.items():
            for name in (name for name, table in tables.items() if bans.removed_from(table) != table):
                self._replace(BACKENDS[command], name, bans.removed_from)
        addresses = {address for its in jails.values() for address in its}
        return Outcome(had_jails=bool(jails), bans=bans.lifted(bans.left_out(before), after, addresses))

    def _undo_banning(self, swap: ManagerSwap, outcome: Outcome) -> None:
        if swap.starts and not swap.was_running:
            self._stop_banning(swap)
        elif swap.was_running and not swap.starts:
            # They have come back with their tables, and fail2ban adds them itself.
            live = reader.observe(self._host).iptables
            self._make(swap, of_iptables(bans.without(live, outcome.bans)))
            self._start(swap)

    def _snapshot(self, swap: ManagerSwap) -> Snapshot:
        """All that the manager's commands may flush."""
        live = reader.observe(self._host)
        natives = live.foreign if swap.manager == NFTABLES else []
        return {**of_iptables(live.iptables), **{table: installed.listing(self._host, table) for table in natives}}

    def _with_additions(self, swap: ManagerSwap, tables: Snapshot, own: list[Snapshot]) -> Snapshot:
        """With what others have added since."""
        wanted = dict(tables)
        for key, live in self._snapshot(swap).items():
            if text := merge_plan.carried(key, tables.get(key), live, [one[key] for one in own if one.get(key)]):
                wanted[key] = text
        return wanted

    def _make(self, swap: ManagerSwap, wanted: Snapshot) -> dict[str, str]:
        """Makes these the live tables. One that does not load stays as it is, and is returned with the cause."""
        now, faults = self._snapshot(swap), {}
        for key in {**wanted, **now}:
            if wanted.get(key) != now.get(key):
                try:
                    self._load(key, wanted.get(key))
                except HostError as error:
                    if key not in wanted:
                        raise
                    faults[key] = f"The table {key} could not be loaded as it was: {error}"
        return faults

    def _load(self, key: str, text: str | None) -> None:
        if is_native(key):
            self._host.run(
                ["nft", "-f", self._script(replacing(key, text))] if text else ["nft", "delete", "table", key]
            )
        else:
            command, name = key.split()
            self._replace(BACKENDS[command], name, lambda _: parse(key, text) if text else None)

    def _set_aside(self, key: str, text: str, fault: str) -> str:
        """A revert leaves no journal, so without a copy on disk it is tried again."""
        if not is_native(key):
            raise HostError(fault)
        path = f"{DIRECTORY}/{quote_plus(key)}.nft"
        self._host.make_directory(DIRECTORY, 0o700)
        self._host.write(path, replacing(key, text), 0o600)
        return f"{fault} Correct {path}, load it with 'nft -f', and delete it."

    def _note(self, swap: ManagerSwap, subject: str, value: Any) -> None:
        self._host.write(note_path(self._folder, swap.manager, swap.starts, subject), json.dumps(value), 0o600)

    def _noted(self, swap: ManagerSwap, subject: str) -> Any:
        return json.loads(self._host.read(note_path(self._folder, swap.manager, swap.starts, subject)) or "null")
