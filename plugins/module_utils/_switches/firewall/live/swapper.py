"""Performs a live operation, and takes it back.

A rule that is added between reading a table and replacing it is noticed, except where nftables loads over a table.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import subprocess
import termios
import time
from typing import IO, Callable, Optional, cast

from ...._core.errors import HostError, listed
from ...._core.performer import Interference, Performer
from ...._core.plan import Operation
from ...._system.netfilter import dump, netlink, outline, reader, rulesets
from ...._system.netfilter.dump import BACKENDS, Backend, Table
from . import forwarding
from .swaps import TableSwap, Translation, TranslationSwap

_Choice = Callable[[Optional[Table]], Optional[Table]]
_WAIT = ("--wait", "10")
# Any program's change of any nftables table makes a deletion start over.
_MOST_ATTEMPTS = 20


class Swapper(Performer):
    def prepare_undo(self, operation: Operation, rehearse: bool) -> None:
        if isinstance(operation, TableSwap) and operation.before and rehearse:
            self._host.run(BACKENDS[operation.command].argv("restore", *_WAIT, "--test"), operation.before.text)
        elif isinstance(operation, TranslationSwap) and operation.before.script:
            path = self._file_of(operation.before)
            if rehearse:
                self._host.run(["nft", "--check", "-f", path])

    def perform(self, operation: Operation) -> None:
        if isinstance(operation, TableSwap):
            self._swap_table(operation)
        elif isinstance(operation, TranslationSwap):
            self._swap_translation(operation)
        elif isinstance(operation, forwarding.SysctlSwap):
            forwarding.write(self._host, operation.after)
        else:
            super().perform(operation)

    def undo(self, operation: Operation) -> list[str]:
        if isinstance(operation, TableSwap):
            return self._revert_table(operation)
        if isinstance(operation, TranslationSwap):
            return self._revert_translation(operation)
        if isinstance(operation, forwarding.SysctlSwap):
            forwarding.write(self._host, operation.before)
        return super().undo(operation)

    def _swap_table(self, operation: TableSwap) -> None:
        def if_as_expected(live: Table | None) -> Table | None:
            if not operation.expects(live):
                raise Interference(
                    f"Someone changed the {operation.name} table of {operation.command} while this run was changing it."
                )
            return operation.after

        self._replace(BACKENDS[operation.command], operation.name, if_as_expected)

    def _revert_table(self, operation: TableSwap) -> list[str]:
        backend, added = BACKENDS[operation.command], {}

        def with_additions(live: Table | None) -> Table | None:
            added.update(operation.additions(live))
            return operation.reverted(live)

        try:
            # What kept the operation from working would keep its undo from ever ending.
            live = self._read(backend, operation.name)
            if not rulesets.same(live, with_additions(live)):
                self._replace(backend, operation.name, with_additions)
            fate = (
                "They are still there, but check their position: bans went in front of the earlier rules, and the "
                "others behind them, where they may have no effect"
            )
        except HostError:
            if not added:
                raise
            # The host must not stay open for their sake.
            self._replace(backend, operation.name, lambda _: operation.before)
            fate = "They could not be loaded beside the earlier ones, so add them again"
        rules = [f"-A {chain} {rule}" for chain in added for rule in added[chain]]
        place = f"the {operation.name} table of {operation.command}"
        return [f"Someone added rules to {place} meanwhile. {fate}: {listed(rules, '; ')}."] if rules else []

    def _read(self, backend: Backend, name: str) -> Table | None:
        exists = reader.has_table(self._host, backend, name)
        return reader.read_iptables(self._host, backend).get(name) if exists else None

    def _replace(self, backend: Backend, name: str, choose: _Choice) -> None:
        if backend.kind == "legacy":
            self._replace_legacy(backend, name, choose)
        else:
            _until_undisturbed(lambda generation: self._replace_nft_backed(backend, name, choose, generation))

    def _replace_nft_backed(self, backend: Backend, name: str, choose: _Choice, generation: bytes) -> bool:
        exists, table = reader.has_table(self._host, backend, name), choose(self._read(backend, name))
        if table is None:
            return not exists or netlink.delete([(backend.family, name)], generation)
        self._host.run(backend.argv("restore", *_WAIT, *([] if exists else ["--noflush"])), table.text)
        return True

    def _replace_legacy(self, backend: Backend, name: str, choose: _Choice) -> None:
        """iptables-restore keeps all other iptables commands out from a table's first line to its COMMIT."""
        argv, pipe = backend.argv("restore", *_WAIT), subprocess.PIPE
        if not self._host.has(backend.program):
            raise HostError(f"{backend.command} is not installed on this host. Install it and run this again.")
        with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, bufsize=0) as restore:
            try:
                # It reads the comment only once it has dealt with the line before.
                for line in (f"*{name}\n", "#\n"):
                    _feed(restore, line)
                live = self._read(backend, name)
                # A legacy chain keeps its policy unless it is told another.
                table = choose(live) or (live or Table(name)).emptied()
            except BaseException:
                restore.kill()
                raise
            rest = table.text.partition("\n")[2].encode(errors="surrogateescape")
            printed = restore.communicate(rest)[0].decode(errors="replace").strip()
        if restore.returncode:
            raise HostError(f"'{' '.join(argv)}' failed with status {restore.returncode}: {printed[-1000:]}")

    def _swap_translation(self, operation: TranslationSwap) -> None:
        def attempt(generation: bytes) -> bool:
            if reader.read_ours(self._host) != operation.before.digests:
                raise Interference(
                    f"Someone changed the nftables table {outline.TABLE} while this run was changing it."
                )
            return self._install(operation.after, generation)

        _until_undisturbed(attempt)

    def _revert_translation(self, operation: TranslationSwap) -> list[str]:
        before, after = operation.before.digests, operation.after.digests
        known = {*before.values(), *after.values()}
        edited: list[str] = []

        def attempt(generation: bytes) -> bool:
            edited[:] = [family for family, digest in reader.read_ours(self._host).items() if digest not in known]
            return bool(edited) or self._install(operation.before, generation)

        # Two translations can have the same digests, and then only a load makes sure.
        if reader.read_ours(self._host) != before or before == after:
            _until_undisturbed(attempt)
        return [
            f"Someone changed the nftables table {one} {outline.TABLE} meanwhile, so it was not deleted."
            for one in edited
        ]

    def _install(self, translation: Translation, generation: bytes) -> bool:
        if translation.script:
            self._host.run(["nft", "-f", self._file_of(translation)])
            return True
        going = [(family, outline.TABLE) for family in reader.families_with_our_table()]
        return not going or netlink.delete(going, generation)

    def _file_of(self, translation: Translation) -> str:
        # A family that the script does not mention must go in the same transaction.
        return self._script("".join(map(outline.removal, dump.COMMANDS)) + translation.script)

    def _script(self, text: str) -> str:
        """A file with the SELinux label of /etc. Some versions of nft open a pipe anew, which SELinux forbids."""
        path = f"{self._folder}/{hashlib.sha256(text.encode(errors='replace')).hexdigest()}.nft"
        if not self._host.exists(path):
            self._host.write(path, text, 0o600)
            with contextlib.suppress(OSError):
                os.setxattr(path, "security.selinux", os.getxattr("/etc", "security.selinux"))
        return path


def _until_undisturbed(attempt: Callable[[bytes], bool]) -> None:
    if not any(attempt(netlink.generation()) for dummy in range(_MOST_ATTEMPTS)):
        raise HostError("Another program changes nftables all the time, so no table could be deleted safely.")


def _feed(process: subprocess.Popen[bytes], line: str) -> None:
    """Returns once the process has read the line, or has ended."""
    pipe = cast(IO[bytes], process.stdin)
    with contextlib.suppress(BrokenPipeError):
        pipe.write(line.encode())
    # FIONREAD gives the number of bytes that are still unread.
    while process.poll() is None and any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4))):
        time.sleep(0.002)
