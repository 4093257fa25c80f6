"""Every switch, in the order that a roll-out applies them."""

from __future__ import annotations

from typing import Any

from .._core.switch import Switch
from .audit import switch as audit
from .container_forwarding import switch as container_forwarding
from .container_network import switch as container_network
from .firewall import switch as netfilter
from .mitigations import switch as mitigations
from .network_path import switch as network_path
from .seccomp import switch as seccomp

SWITCHES: dict[str, Switch[Any]] = {
    subject.SWITCH.name: subject.SWITCH
    for subject in (mitigations, audit, seccomp, container_network, container_forwarding, netfilter, network_path)
}
