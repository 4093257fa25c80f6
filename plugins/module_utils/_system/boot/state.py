"""The kernel command line now, at the next boot, and for a kernel installed later."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..._core.errors import HotpathError
from ..._core.host import Host
from ..._core.record import Record
from . import cmdline, defaults, loader, measured
from .loader import Setup


@dataclass(frozen=True)
class Boot:
    loader: str
    running: list[str]
    # None where the command line cannot be changed; `problem` then says why.
    setup: Setup | None = None
    problem: str | None = None


def observe(host: Host, record: Record, owner: str = defaults.OWNER) -> Boot:
    running = cmdline.split(host.read("/proc/cmdline") or "")
    name = "unknown"
    try:
        name = loader.identify(host, running)
        setup = loader.observe(host, name, record, running, owner)
        return Boot(name, running, measured.Measured(setup, running) if measured.may_unlock_by_tpm(host) else setup)
    except HotpathError as error:
        # Leaving the switch out, as some of these advise, would leave our parameters in.
        way_back = (
            " Until then, this collection's earlier change stays in place. The switch's manual page shows how to "
            "undo it by hand."
        )
        return Boot(name, running, problem=f"{error}{way_back if record.exists else ''}")


def describe(boot: Boot) -> dict[str, Any]:
    return {
        "loader": boot.loader,
        "problem": boot.problem,
        "running": boot.running,
        "next_boot": boot.setup.next_boot if boot.setup else None,
        "new_kernel": boot.setup.new_kernel if boot.setup else None,
    }
