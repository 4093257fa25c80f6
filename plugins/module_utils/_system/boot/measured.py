"""Every boot loader measures the kernel's command line into the TPM, which may then keep a disk's key back."""

from __future__ import annotations

from dataclasses import dataclass

from ..._core.host import Host
from ..._core.plan import Plan, Request
from ..._core.record import Record
from . import cmdline
from .loader import Setup


@dataclass(frozen=True)
class Measured:
    """A loader's set-up, on a host where the TPM may unlock a disk."""

    setup: Setup
    running: list[str]

    @property
    def next_boot(self) -> list[str]:
        return self.setup.next_boot

    @property
    def new_kernel(self) -> list[str]:
        return self.setup.new_kernel

    @property
    def base(self) -> list[str]:
        return self.setup.base

    def plan(self, result: Plan, request: Request, record: Record, editor: cmdline.Editor) -> list[str]:
        earlier = len(result.operations)
        wanted = self.setup.plan(result, request, record, editor)
        # The key may have been sealed anew since our change, so only a return to what has booted is safe.
        has_booted = cmdline.only(wanted, editor.keys) == cmdline.only(self.running, editor.keys)
        if result.operations[earlier:] and not (request.state == "original" and has_booted):
            request.require_accepted(
                "measured_boot",
                "This host has an encrypted disk and a TPM. If that unlocks it only with today's kernel parameters, "
                "boot menu or image, the next boot will wait for a passphrase. Check the tokens with 'cryptsetup "
                "luksDump'.",
            )
        return wanted


def may_unlock_by_tpm(host: Host) -> bool:
    """No one file says so: a token in the disk's own header is enough."""
    mapped = (host.read(f"/sys/block/{name}/dm/uuid") or "" for name in host.names_in("/sys/block"))
    return bool(host.names_in("/sys/class/tpm")) and any(uuid.startswith("CRYPT-LUKS") for uuid in mapped)
