"""Checks the module's options, before anything is written."""

from __future__ import annotations

from ..._core.errors import Refusal
from ..._core.plan import Request

MAX_UNTRACKED_PORTS = 1000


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
