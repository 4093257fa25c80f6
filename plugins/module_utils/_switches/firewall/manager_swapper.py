"""Stops and starts a manager. Their commands flush what is not theirs, so that is put back."""

from __future__ import annotations

import time
from urllib.parse import quote_plus

from ..._core.errors import HostError
from ..._core.plan import Operation
from ..._system.netfilter import reader
from ..._system.netfilter.reader import BACKENDS
from . import bans, ipsets, kernel, managers
from .kernel import Live
from .owners import FAIL2BAN, NFTABLES
from .swapper import Swapper
from .swaps import ManagerSwap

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
                    self._host.run(["nft", "--check", "-f", self._script(_replacing(table, listing))])

    def perform(self, operation: Operation) -> None:
        if isinstance(operation, ManagerSwap):
            self.remarks += (self._start if operation.starts else self._stop)(operation)
        else:
            super().perform(operation)

    def undo(self, operation: Operation) -> list[str]:
        if not isinstance(operation, ManagerSwap):
            return super().undo(operation)
        if operation.starts and not operation.was_running:
            return self._stop(operation)
        if operation.was_running and not operation.starts:
            return self._start(operation)
        return []

    def _start(self, swap: ManagerSwap) -> list[str]:
        before, others = self._read_all(swap)
        self._host.run(swap.start)
        deadline = time.monotonic() + _START_SECONDS
        while swap.ready and self._host.attempt(swap.ready).status:
            is_dead = self._host.attempt(["systemctl", "is-active", swap.manager]).status
            if is_dead or time.monotonic() > deadline:
                raise HostError(f"{swap.manager} did not start; 'journalctl -u {swap.manager}' says why.")
            time.sleep(0.2)
        if swap.manager == FAIL2BAN:
            return []
        return self._put_back(before, {**others, **swap.tables}, swap.exact)

    def _stop(self, swap: ManagerSwap) -> list[str]:
        before, others = self._read_all(swap)
        try:
            self._host.run(swap.stop)
        finally:
            if swap.ipsets:
                self._host.run(ipsets.RESTORE, swap.ipsets)
        after, faults = kernel.observe(self._host), []
        for table in set(swap.tables) & set(after.others or []):
            self._host.run(["nft", "delete", "table", *table.split()])
        if swap.manager == FAIL2BAN:
            self._remove_bans(after)
        else:
            faults = self._put_back(before, others, exact=False)
        # A command that only sets policies makes the table first.
        for hook in {one._replace(hook="") for one in after.hooks if one.backend == "nft" and one not in before.hooks}:
            self._replace(reader.Backend(hook.family, "nft"), hook.table, lambda live: live)
        return faults

    def _read_all(self, swap: ManagerSwap) -> tuple[Live, dict[str, str]]:
        """With the listing of each native table that the manager would flush, and not make again."""
        live = kernel.observe(self._host)
        others = [one for one in live.others or [] if swap.manager == NFTABLES and one not in swap.tables]
        return live, {table: managers.listing(self._host, table) for table in others}

    def _remove_bans(self, live: Live) -> None:
        """A fail2ban that was killed leaves its chains."""
        for command, tables in live.iptables.items():
            for name in (name for name, table in tables.items() if bans.removed_from(table) != table):
                self._replace(BACKENDS[command], name, bans.removed_from)

    def _put_back(self, before: Live, listings: dict[str, str], exact: bool) -> list[str]:
        """Each table that is gone and, if `exact`, each that differs. Returns what did not load."""
        now, faults = kernel.observe(self._host), []
        for command, tables in before.iptables.items():
            for name, table in tables.items():
                live = now.iptables.get(command, {}).get(name)
                if live is None or (exact and live != table):
                    self._replace(BACKENDS[command], name, lambda _, table=table: table)  # type: ignore[misc]
        for name, listing in listings.items():
            is_live = name in (now.others or [])
            if listing and (not is_live or (exact and managers.listing(self._host, name) != listing)):
                # The rules from the manager's own files are in force, and must stay if this fails.
                answer = self._host.attempt(["nft", "-f", self._script(_replacing(name, listing))])
                if answer.status:
                    faults.append(self._set_aside(name, listing, answer.stderr))
        return faults

    def _set_aside(self, table: str, listing: str, error: str) -> str:
        """No other copy of rules that were only in the kernel outlasts this run."""
        path = f"/run/hotpath-{quote_plus(table)}.nft"
        advice = f"Correct {path} and load it with 'nft -f'."
        try:
            self._host.write(path, _replacing(table, listing), 0o600)
        except HostError as failure:
            # A full /run must not hold a revert up.
            advice = f"No copy could be kept: {failure}"
        return (
            f"The nftables table {table} could not be loaded as it was, so rules that are not in the firewall's own "
            f"files are missing. {advice} nft said: {error.strip()[:500]}"
        )


def _replacing(table: str, listing: str) -> str:
    return f"add table {table}\ndelete table {table}\n{listing}"
