"""Each switch's forecast. They are apart from the register, so that only a watch sends them to a host."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from .._core.costs import Prospect, Watch
from .._core.plan import Request
from .audit import forecast as audit
from .container_forwarding import forecast as container_forwarding
from .container_network import forecast as container_network
from .firewall import forecast as netfilter
from .mitigations import forecast as mitigations
from .network_path import forecast as network_path
from .seccomp import forecast as seccomp

# Pure. From what the switch has observed and what the user asks of it, the requests that would remove some of the work.
FORECASTS: dict[str, Callable[[Any, Request, Watch], Sequence[Prospect]]] = {
    "cpu_mitigations": mitigations.prospects,
    "syscall_audit": audit.prospects,
    "seccomp": seccomp.prospects,
    "container_network": container_network.prospects,
    "container_forwarding": container_forwarding.prospects,
    "netfilter": netfilter.prospects,
    "network_path": network_path.prospects,
}
