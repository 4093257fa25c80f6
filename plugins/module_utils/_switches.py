"""Every switch, in the order that a roll-out applies them."""

from __future__ import annotations

from typing import Any

from ._audit import switch as audit
from ._core.switch import Switch
from ._mitigations import switch as mitigations
from ._netfilter import switch as netfilter
from ._seccomp import switch as seccomp

SWITCHES: dict[str, Switch[Any]] = {
    subject.SWITCH.name: subject.SWITCH for subject in (mitigations, audit, seccomp, netfilter)
}
