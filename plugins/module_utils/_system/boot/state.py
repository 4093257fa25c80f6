"""The host's boot loader, and the kernel command line now, at the next boot, and for a kernel installed later."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, Protocol, Sequence

from ..._core import machine
from ..._core.errors import HotpathError, Refusal
from ..._core.host import Host
from ..._core.plan import Plan, Request
from ..._core.record import Record
from . import cmdline, grubenv, menu

# Names our part of GRUB's defaults. A second switch that edits them gives a name of its own.
OWNER = "hotpath"
GRUB_DEBIAN = "GRUB (Debian)"
GRUB_RPM = "GRUB (RPM)"
GRUB_BLS = "GRUB (BLS)"
SYSTEMD_BOOT = "systemd-boot"

_DEBIAN_MENU = "/boot/grub/grub.cfg"
_RPM_MENU = "/boot/grub2/grub.cfg"
_LOADER_INFO = "/sys/firmware/efi/efivars/LoaderInfo-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
_MARKERS = (
    ("proxmox-boot-tool", "/etc/kernel/proxmox-boot-uuids"),
    ("ostree", "/run/ostree-booted"),
    ("Raspberry Pi firmware", "/boot/firmware/cmdline.txt"),
    ("kernelstub", "/etc/kernelstub/configuration"),
    ("NixOS", "/etc/NIXOS"),
    ("zipl", "/etc/zipl.conf"),
)


class Setup(Protocol):
    """A loader's configuration, as observed."""

    @property
    def next_boot(self) -> list[str]: ...

    @property
    def new_kernel(self) -> list[str]: ...

    @property
    def base(self) -> list[str]:
        """What the next boot would get without us."""

    def plan(self, result: Plan, request: Request, record: Record, editor: cmdline.Editor) -> list[str]:
        """Add the operations that make the edit, in place of any earlier one. Returns what the next boot then gets."""


@dataclass(frozen=True)
class Boot:
    loader: str
    running: list[str]
    # None where the command line cannot be changed; `problem` then says why.
    setup: Setup | None = None
    problem: str | None = None
    may_unlock_by_tpm: bool = False

    def require_setup(self) -> Setup:
        if self.setup is None:
            raise Refusal(str(self.problem))
        return self.setup

    def plan(self, result: Plan, request: Request, record: Record, editor: cmdline.Editor) -> list[str]:
        """The loader's plan. Each measures the command line into the TPM, which may then keep a disk's key back."""
        earlier = len(result.operations)
        wanted = self.require_setup().plan(result, request, record, editor)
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


def observe(host: Host, record: Record, owner: str = OWNER) -> Boot:
    running = cmdline.split(host.read("/proc/cmdline") or "")
    name = "unknown"
    try:
        name = identify(host, running)
        setup = _setup(host, name, record, running, owner)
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


def identify(host: Host, running: Sequence[str]) -> str:
    """A file of GRUB's proves nothing, so the other loaders are ruled out first."""
    if machine.is_container(host):
        return "none (container)"
    # Some of these write the entries of systemd-boot, and would overwrite ours.
    for name, marker in _MARKERS:
        if host.exists(marker):
            return name
    if SYSTEMD_BOOT in (host.read(_LOADER_INFO) or "").replace("\0", ""):
        return SYSTEMD_BOOT
    # GRUB adds BOOT_IMAGE; a kernel that the hypervisor or the firmware loads directly has none.
    if not any(word.startswith("BOOT_IMAGE=") for word in running):
        return "unknown (not GRUB)"
    if host.exists(_DEBIAN_MENU) and host.has("update-grub"):
        return GRUB_DEBIAN
    text = host.read(_rpm_menu(host))
    if text and menu.loads_bls(text):
        return GRUB_BLS
    return GRUB_RPM if text and host.has("grub2-mkconfig") else "unknown"


def _setup(host: Host, name: str, record: Record, running: list[str], owner: str) -> Setup:
    """A host compiles only the code of its own loader."""
    if name == SYSTEMD_BOOT:
        from . import systemd_boot

        return systemd_boot.observe(host, record, running)
    if name not in (GRUB_DEBIAN, GRUB_RPM, GRUB_BLS):
        raise Refusal(
            f"This host's boot loader is: {name}. Only GRUB and systemd-boot are supported, so leave this switch out."
        )
    from . import defaults

    path, generator = (_DEBIAN_MENU, "grub-mkconfig") if name == GRUB_DEBIAN else (_rpm_menu(host), "grub2-mkconfig")
    variables = f"{os.path.dirname(path)}/grubenv"
    if name == GRUB_BLS:
        from . import grub_bls

        return grub_bls.observe(host, record, defaults.observe_block(host, record, owner), variables, running)
    from . import grub_generated

    ours = defaults.observe_drop_in(host, owner) if name == GRUB_DEBIAN else defaults.observe_block(host, record, owner)
    return grub_generated.read(path, host.read(path) or "", generator, ours, grubenv.parse(host.read(variables) or ""))


def _rpm_menu(host: Host) -> str:
    """Older releases keep the whole menu on the EFI partition; newer ones only a stub that points back."""
    efi = host.resolve("/etc/grub2-efi.cfg")
    text = (host.read(efi) or "") if host.exists("/sys/firmware/efi") else ""
    # An image builder's menu has no marks of grub2-mkconfig.
    return efi if "### BEGIN" in text or menu.loads_bls(text) else _RPM_MENU
