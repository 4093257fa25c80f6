"""What the kernel says of auditing, by itself and through auditctl, and which options of that program work."""

from __future__ import annotations

import errno
import struct
from dataclasses import dataclass

from ..._core import netlink
from ..._core.host import Host
from . import rules

_NETLINK_AUDIT = 9
_AUDIT_GET = 1000
_AUDIT_LIST_RULES = 1013


@dataclass(frozen=True)
class KernelStatus:
    # 0 off, 1 on, 2 on and locked.
    enabled: int
    # Of the program that takes the records; 0 for none.
    pid: int = 0
    rule_count: int = 0

    @property
    def locked(self) -> bool:
        return self.enabled == 2


def status() -> KernelStatus | None:
    """Needs no audit package. None where the kernel will not say: without root, or in a container."""
    try:
        reply = next(netlink.ask(_NETLINK_AUDIT, netlink.message(_AUDIT_GET, 0, b"")), None)
        listing = list(netlink.ask(_NETLINK_AUDIT, netlink.message(_AUDIT_LIST_RULES, 0, b"")))
    except OSError as error:
        # A kernel without audit, or booted with audit=0, has no such socket.
        return KernelStatus(0) if error.errno == errno.EPROTONOSUPPORT else None
    if reply is None:
        return None
    dummy, enabled, dummy, pid = struct.unpack_from("=IIII", reply)
    return KernelStatus(enabled, pid, len(listing))


@dataclass(frozen=True)
class Abilities:
    # From 4.0.4 to 4.1.0, -A deletes the rule that it should put first.
    prepends: bool = True
    # 4.0.4 has no -d.
    deletes: bool = True


def abilities(host: Host) -> Abilities:
    """Tried, since distributions mend a release without changing its number."""
    if not host.has("auditctl") or not _means_delete(host, "-A"):
        return Abilities()
    return Abilities(prepends=False, deletes=_means_delete(host, "-d"))


def live_rules(host: Host, status: KernelStatus) -> list[str] | None:
    if not host.has("auditctl"):
        return None
    if status.rule_count == 0:
        return []
    listing = host.attempt(["auditctl", "-l"])
    # auditctl can print a complaint and still exit with 0.
    return rules.parse(listing.stdout) if listing.status == 0 and listing.stdout.startswith(("-", "No rules")) else None


def _means_delete(host: Host, option: str) -> bool:
    """A word that is no rule never reaches the kernel, and the complaint tells what the option was taken for."""
    return "Delete rule" in host.attempt(["auditctl", option, "nothing"]).stderr
