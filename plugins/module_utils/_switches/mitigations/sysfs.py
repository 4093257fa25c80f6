"""Reads the kernel's words on a vulnerability: is the CPU exposed, and is mitigation code running?"""

from __future__ import annotations

import re
from dataclasses import dataclass

# Exposed, yet paying for an attempt. Lower case, since kernels differ in that.
_VULNERABLE_BUT_RUNNING = (
    "vulnerable: clear cpu buffers attempted",
    "vulnerable: safe ret",
    "vulnerable: lfence",
    "vulnerable: eibrs",
    "vulnerable: unprivileged ebpf",
    "vulnerable: microcode, no safe ret",
    "vulnerable: minimal",
    "vulnerable: retpoline",
)
# Safe, with no code of the host's own on the path.
_MITIGATED_FOR_FREE = re.compile(r"mitigation: (tsx disabled|smt disabled|vmx .*|csv2(, but not bhb)?)$")
# No parameter changes these: arm64's Spectre v1, and x86's before SWAPGS, is the last one.
_FIXED = (
    "not affected",
    "mitigation: tsx disabled",
    "mitigation: microcode (locked)",
    "unknown: no mitigations",
    "mitigation: __user pointer sanitization",
)


@dataclass(frozen=True)
class Exposure:
    status: str
    exposure: str
    active: bool | None

    @property
    def can_change(self) -> bool:
        return not self.status.lower().startswith(_FIXED)


def classify(text: str) -> Exposure:
    status = text.strip()
    words = status.lower()
    if words.startswith("kvm: "):
        words = words[len("kvm: ") :]
    if words.startswith("not affected"):
        return Exposure(status, "not_affected", False)
    if words.startswith(("vulnerable", "processor vulnerable", "mitigation: vulnerable", "mitigation: none")):
        return Exposure(status, "vulnerable", words.startswith(_VULNERABLE_BUT_RUNNING))
    if words.startswith("mitigation"):
        return Exposure(status, "mitigated", not _MITIGATED_FOR_FREE.match(words))
    return Exposure(status, "unknown", None)
