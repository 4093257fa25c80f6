"""Which boot loader starts this host. A file of GRUB's proves nothing, so the others are ruled out first."""

from __future__ import annotations

from typing import Sequence

from .._core import machine
from .._core.host import Host
from .grub_debian import MENU

GRUB_DEBIAN = "GRUB (Debian)"

_LOADER_INFO = "/sys/firmware/efi/efivars/LoaderInfo-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
_MARKERS = (
    ("proxmox-boot-tool", "/etc/kernel/proxmox-boot-uuids"),
    ("ostree", "/run/ostree-booted"),
    ("Raspberry Pi firmware", "/boot/firmware/cmdline.txt"),
    ("GRUB 2 (RPM)", "/boot/grub2"),
)


def identify(host: Host, running: Sequence[str]) -> str:
    if machine.observe(host).container:
        return "none (container)"
    if "systemd-boot" in (host.read(_LOADER_INFO) or "").replace("\0", ""):
        return "systemd-boot"
    for name, marker in _MARKERS:
        if host.exists(marker):
            return name
    # GRUB adds BOOT_IMAGE; a kernel that the hypervisor loads directly has none.
    started_by_grub = any(word.startswith("BOOT_IMAGE=") for word in running)
    return GRUB_DEBIAN if started_by_grub and host.exists(MENU) and host.has("update-grub") else "unknown"
