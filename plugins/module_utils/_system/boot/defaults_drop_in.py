"""Our part of GRUB's defaults on Debian and Ubuntu: a drop-in of our own."""

from __future__ import annotations

from dataclasses import dataclass

from ..._core import drop_in
from ..._core.host import Host
from ..._core.plan import Plan
from ..._core.record import Record
from . import cmdline, defaults


@dataclass(frozen=True)
class DropIn:
    path: str
    # With our part, and without.
    configured: defaults.Values
    base: defaults.Values
    content: str | None

    def plan(self, result: Plan, record: Record, edit: cmdline.Edit) -> None:
        if edit:
            text = drop_in.HEADER + "".join(f"{line}\n" for line in defaults.shell_for(edit))
            drop_in.put(result, record, self.path, self.content, text)
        else:
            drop_in.take_back(result, record, self.path, self.content)


def observe(host: Host, owner: str) -> DropIn:
    folder = f"{defaults.PATH}.d"
    # Providers' drop-ins assign outright, and some have names that start with a letter.
    ours = f"{folder}/zz-{owner}.cfg"
    names = [name for name in host.names_in(folder) if name.endswith(".cfg") and not name.startswith(".")]
    paths = [path for path in (defaults.PATH, *(f"{folder}/{name}" for name in names)) if host.exists(path)]
    configured = defaults.evaluate(host, paths)
    base = defaults.evaluate(host, [path for path in paths if path != ours]) if ours in paths else configured
    return DropIn(ours, configured, base, host.read(ours))
