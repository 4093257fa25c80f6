"""Reads the kernel's words on a vulnerability: is the CPU exposed, and is mitigation code running?"""

from __future__ import annotations

from dataclasses import dataclass

DIRECTORY = "/sys/devices/system/cpu/vulnerabilities"

# Exposed, yet paying for an attempt. Lower case, since kernels differ in that.
_VULNERABLE_BUT_RUNNING = (
    "vulnerable: clear cpu buffers attempted",
    "vulnerable: safe ret",
    "vulnerable: lfence",
    "vulnerable: eibrs",
    "vulnerable: unprivileged ebpf",
    "vulnerable: microcode, no safe ret",
)
# Safe, with no code of the host's own on the path.
_MITIGATED_FOR_FREE = ("mitigation: tsx disabled", "mitigation: smt disabled", "mitigation: vmx ")


@dataclass(frozen=True)
class Status:
    status: str
    exposure: str
    active: bool | None


def classify(text: str) -> Status:
    status = text.strip()
    words = status.lower()
    if words.startswith("kvm: "):
        words = words[len("kvm: ") :]
    if words.startswith("not affected"):
        return Status(status, "not_affected", False)
    if words.startswith(("vulnerable", "processor vulnerable", "mitigation: vulnerable", "mitigation: none")):
        return Status(status, "vulnerable", words.startswith(_VULNERABLE_BUT_RUNNING))
    if words.startswith("mitigation"):
        return Status(status, "mitigated", not words.startswith(_MITIGATED_FOR_FREE))
    return Status(status, "unknown", None)
