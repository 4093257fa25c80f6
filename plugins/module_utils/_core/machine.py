"""What kind of machine this is."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from .host import Host

# It stands from just before a host is drained until it is back in service.
DRAINED = "/var/lib/hotpath.drained"
VULNERABILITIES = "/sys/devices/system/cpu/vulnerabilities"


@dataclass(frozen=True)
class Machine:
    architecture: str
    kernel: str
    cpu_vendor: str
    cpu_model: str
    cpus: int
    distribution: str
    container: bool
    # Those that the kernel knows, and does not rule out for this CPU. None in the results of earlier releases.
    vulnerabilities: tuple[str, ...] | None = None

    def for_comparing(self) -> dict[str, Any]:
        """What a journal and a decision keep, in order to tell when they have aged."""
        listed = {} if self.vulnerabilities is None else {"vulnerabilities": list(self.vulnerabilities)}
        return {"cpu_model": self.cpu_model, "kernel": self.kernel, **listed}


def observe(host: Host) -> Machine:
    cpu = fields(host.read("/proc/cpuinfo") or "", ":")
    release = fields(host.read("/etc/os-release") or "", "=")
    # arm64 gives numbers in place of names.
    arm_model = f"implementer {cpu.get('CPU implementer')} part {cpu['CPU part']}" if "CPU part" in cpu else "unknown"
    affecting = [name for name, text in vulnerabilities(host).items() if not text.startswith("Not affected")]
    return Machine(
        architecture=os.uname().machine,
        kernel=os.uname().release,
        cpu_vendor=cpu.get("vendor_id", "unknown"),
        cpu_model=cpu.get("model name", arm_model),
        cpus=os.cpu_count() or 1,
        distribution=release.get("PRETTY_NAME", "unknown").strip("\"'"),
        container=is_container(host),
        vulnerabilities=tuple(affecting),
    )


def is_container(host: Host) -> bool:
    return any(map(host.exists, ["/run/systemd/container", "/.dockerenv", "/run/.containerenv"]))


def vulnerabilities(host: Host) -> dict[str, str]:
    return {name: host.read(f"{VULNERABILITIES}/{name}") or "" for name in host.names_in(VULNERABILITIES)}


def fields(text: str, separator: str) -> dict[str, str]:
    """Lines of a name and a value, as /proc and systemctl print them."""
    pairs = (line.partition(separator) for line in text.split("\n"))
    return {name.strip(): value.strip() for name, found, value in pairs if found}
