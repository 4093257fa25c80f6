"""Which boot loader starts this host. A file of GRUB's proves nothing, so the others are ruled out first."""

from __future__ import annotations

import os
from typing import Protocol, Sequence

from ..._core import machine
from ..._core.errors import Refusal
from ..._core.host import Host
from ..._core.plan import Plan, Request
from ..._core.record import Record
from . import cmdline, grubenv, menu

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


def identify(host: Host, running: Sequence[str]) -> str:
    if machine.observe(host).container:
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


def observe(host: Host, name: str, record: Record, running: list[str], owner: str) -> Setup:
    """A host compiles only the code of its own loader."""
    if name in (GRUB_DEBIAN, GRUB_RPM):
        from . import defaults_block, defaults_drop_in, grub_generated

        is_debian = name == GRUB_DEBIAN
        path, generator = (_DEBIAN_MENU, "grub-mkconfig") if is_debian else (_rpm_menu(host), "grub2-mkconfig")
        ours = defaults_drop_in.observe(host, owner) if is_debian else defaults_block.observe(host, record, owner)
        environment = grubenv.parse(host.read(_grubenv(path)) or "")
        return grub_generated.read(path, host.read(path) or "", generator, ours, environment)
    if name == GRUB_BLS:
        from . import defaults_block, grub_bls

        path, block = _rpm_menu(host), defaults_block.observe(host, record, owner)
        return grub_bls.observe(host, record, block, _grubenv(path), running)
    if name == SYSTEMD_BOOT:
        from . import systemd_boot

        return systemd_boot.observe(host, record, running)
    raise Refusal(
        f"This host's boot loader is: {name}. Only GRUB and systemd-boot are supported, so leave this switch out."
    )


def _rpm_menu(host: Host) -> str:
    """Older releases keep the whole menu on the EFI partition; newer ones only a stub that points back."""
    efi = host.resolve("/etc/grub2-efi.cfg")
    text = (host.read(efi) or "") if host.exists("/sys/firmware/efi") else ""
    # An image builder's menu has no marks of grub2-mkconfig.
    return efi if "### BEGIN" in text or menu.loads_bls(text) else _RPM_MENU


def _grubenv(menu_path: str) -> str:
    return f"{os.path.dirname(menu_path)}/grubenv"
