"""The kernel's audit hook on system calls."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core.deferred import deferred
from ..._core.drop_in import HEADER
from ..._core.option import SERVICES
from ..._core.switch import ENABLED_OR_ORIGINAL, Switch

if TYPE_CHECKING:
    from . import facts, observe, planner
else:
    facts, observe, planner = deferred(__name__, "facts", "observe", "planner")


SWITCH = Switch(
    "syscall_audit",
    "disabled",
    observe.observe,
    planner.plan,
    facts.describe,
    undoing=ENABLED_OR_ORIGINAL,
    options={"services": SERVICES},
    cumulative=("services",),
    if_nothing_restarts="The audit rule applies only to new processes. Name the running API in hotpath_services.",
    marks={
        "/etc/audit/rules.d/00-hotpath.rules": HEADER,
        "/etc/systemd/journald.conf.d/zz-hotpath-audit.conf": HEADER,
        "/etc/default/grub.d/zz-hotpath-audit.cfg": HEADER,
    },
)
