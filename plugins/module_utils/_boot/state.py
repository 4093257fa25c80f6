"""The kernel command line now, at the next boot, and for a kernel installed later."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._core.errors import HotpathError
from .._core.host import Host
from . import cmdline, grub_debian, loader


@dataclass(frozen=True)
class Boot:
    loader: str
    running: list[str]
    # None where the command line cannot be changed; `problem` then says why.
    grub: grub_debian.Grub | None = None
    problem: str | None = None


def observe(host: Host) -> Boot:
    running = cmdline.split(host.read("/proc/cmdline") or "")
    name = "unknown"
    try:
        name = loader.identify(host, running)
        if name == loader.GRUB_DEBIAN:
            return Boot(name, running, grub_debian.observe(host))
    except HotpathError as error:
        return Boot(name, running, problem=str(error))
    problem = (
        f"This host's boot loader is: {name}. Only GRUB on Debian and Ubuntu is supported, "
        "so leave cpu_mitigations out for this host."
    )
    return Boot(name, running, problem=problem)


def describe(boot: Boot) -> dict[str, Any]:
    return {
        "loader": boot.loader,
        "problem": boot.problem,
        "running": boot.running,
        "next_boot": boot.grub.entries[0] if boot.grub else None,
        "new_kernel": boot.grub.configured if boot.grub else None,
    }
