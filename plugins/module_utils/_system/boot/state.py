"""The kernel command line now, at the next boot, and for a kernel installed later."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..._core.errors import HotpathError
from ..._core.host import Host
from ..._core.plan import Plan, Request
from ..._core.record import Record
from . import cmdline, defaults, loader
from .loader import Setup


@dataclass(frozen=True)
class Boot:
    loader: str
    running: list[str]
    # None where the command line cannot be changed; `problem` then says why.
    setup: Setup | None = None
    problem: str | None = None
    may_unlock_by_tpm: bool = False

    def plan(self, result: Plan, request: Request, record: Record, editor: cmdline.Editor) -> list[str]:
        """The loader's plan. Each measures the command line into the TPM, which may then keep a disk's key back."""
        assert self.setup, self.problem
        earlier = len(result.operations)
        wanted = self.setup.plan(result, request, record, editor)
        # The key may have been sealed anew since our change, so only a return to what has booted is safe.
        has_booted = cmdline.only(wanted, editor.keys) == cmdline.only(self.running, editor.keys)
        if self.may_unlock_by_tpm and result.operations[earlier:] and not (request.state == "original" and has_booted):
            request.require_accepted(
                "measured_boot",
                "This host has an encrypted disk and a TPM. If that unlocks it only with today's kernel parameters, "
                "boot menu or image, the next boot will wait for a passphrase. Check the tokens with 'cryptsetup "
                "luksDump'.",
            )
        return wanted


def observe(host: Host, record: Record, owner: str = defaults.OWNER) -> Boot:
    running = cmdline.split(host.read("/proc/cmdline") or "")
    name = "unknown"
    try:
        name = loader.identify(host, running)
        setup = loader.observe(host, name, record, running, owner)
        return Boot(name, running, setup, may_unlock_by_tpm=_may_unlock_by_tpm(host))
    except HotpathError as error:
        # Leaving the switch out, as some of these advise, would leave our parameters in.
        way_back = (
            " Until then, this collection's earlier change stays in place. The switch's manual page shows how to "
            "undo it by hand."
        )
        return Boot(name, running, problem=f"{error}{way_back if record.exists else ''}")


def _may_unlock_by_tpm(host: Host) -> bool:
    """No one file says so: a token in the disk's own header is enough."""
    mapped = (host.read(f"/sys/block/{name}/dm/uuid") or "" for name in host.names_in("/sys/block"))
    return bool(host.names_in("/sys/class/tpm")) and any(uuid.startswith("CRYPT-LUKS") for uuid in mapped)


def describe(boot: Boot) -> dict[str, Any]:
    return {
        "loader": boot.loader,
        "problem": boot.problem,
        "running": boot.running,
        "next_boot": boot.setup.next_boot if boot.setup else None,
        "new_kernel": boot.setup.new_kernel if boot.setup else None,
    }
