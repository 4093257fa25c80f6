"""Reasons not to touch a firewall that hold in several states. Each function raises Refusal, or lets the plan go on."""

from __future__ import annotations

from typing import Collection

from ..._core.errors import Refusal
from ..._core.plan import Request
from ..._core.record import Record
from ..._system.netfilter.dump import LOADERS
from . import owners
from .boot import loaders
from .observe import Observed

MAX_UNTRACKED_PORTS = 1000


def require_sole_control(found: Collection[str], state: str, record: Record) -> None:
    if found:
        first = "Roll back with state=original, and leave" if record.exists else "Leave"
        removable = state != "disabled" and set(found) <= {owners.DOCKER, *owners.MANAGERS}
        hint = f" Only state=disabled can take {', '.join(sorted(found))} out of the firewall." if removable else ""
        raise Refusal(
            f"This firewall is managed by {', '.join(sorted(found))}, which rewrites its rules while it runs. "
            f"{first} netfilter out for this host.{hint}"
        )


def require_replaceable_loaders(now: loaders.BootFirewall, spared: Collection[str] = ()) -> None:
    unknown = [unit for unit in now.other_units if unit in LOADERS]
    unknown += [f"netfilter-persistent's plugin {name}" for name in now.other_plugins if name not in spared]
    if unknown:
        raise Refusal(
            f"At boot this firewall depends on {', '.join(unknown)}. Only plain netfilter-persistent and "
            "iptables-services can be kept from loading their rules: use state=iptables_nft, or leave netfilter out "
            "for this host."
        )


def require_no_saving(now: loaders.BootFirewall) -> None:
    if now.saves_by_itself:
        raise Refusal(
            f"{' and '.join(now.saves_by_itself)} would overwrite the saved rules with the emptied tables at the next "
            "shutdown. Set that to 'no'."
        )


def require_nft_installed(observed: Observed) -> None:
    if not observed.has_nft:
        raise Refusal(
            "nft is not installed. Install the nftables package, and run this again. Do not start or enable "
            "nftables.service, which flushes every table."
        )


def require_fitting(request: Request) -> None:
    if untracked_ports(request) and request.state == "iptables_nft":
        raise Refusal("untracked_ports needs state=nftables: iptables_nft moves the rules as they are.")
    if request.options.get("block_modules") and request.state != "disabled":
        raise Refusal(f"block_modules needs state=disabled: {request.state} keeps rules that need the modules.")


def untracked_ports(request: Request) -> list[int]:
    ports = request.options.get("untracked_ports", [])
    wrong = [str(port) for port in ports if isinstance(port, bool) or not 1 <= port <= 65535]
    if wrong:
        raise Refusal(f"untracked_ports takes port numbers from 1 to 65535, not {', '.join(wrong[:10])}.")
    if len(set(ports)) > MAX_UNTRACKED_PORTS:
        raise Refusal(f"untracked_ports takes at most {MAX_UNTRACKED_PORTS} ports. Name only those of the API.")
    return sorted(set(ports))
