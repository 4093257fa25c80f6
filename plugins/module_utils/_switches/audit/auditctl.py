"""What the host's auditctl lists, and which of its options work."""

from __future__ import annotations

from dataclasses import dataclass

from ..._core.host import Host
from . import kernel, rules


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


def live_rules(host: Host, status: kernel.KernelStatus) -> list[str] | None:
    if status.rule_count == 0 and host.has("auditctl"):
        return []
    listing = host.attempt(["auditctl", "-l"]) if host.has("auditctl") else None
    # auditctl can print a complaint and still exit with 0.
    readable = listing is not None and listing.status == 0 and listing.stdout.startswith(("-", "No rules"))
    return rules.parse(listing.stdout) if listing and readable else None


def _means_delete(host: Host, option: str) -> bool:
    """A word that is no rule never reaches the kernel, and the complaint tells what the option was taken for."""
    return "Delete rule" in host.attempt(["auditctl", option, "nothing"]).stderr
