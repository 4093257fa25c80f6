"""The audit fact: whether new processes are hooked, and why."""

from __future__ import annotations

from typing import Any

from . import rules, stored
from .observe import Observed, is_off

_KEYS = ("enabled", "locked", "locked_at_boot", "switched_on_by", "never_task", "never_task_at_boot", "load_failure")


def describe(observed: Observed) -> dict[str, Any]:
    status, live, text = observed.status, observed.live_rules, observed.next_load.text
    if status is None:
        return {"summary": "unknown", "costs_time": None, "hook": "unknown", "rules": None, **dict.fromkeys(_KEYS)}
    hook = hook_of(observed)
    return {
        "summary": _summary(observed, hook),
        "costs_time": None if hook == "unknown" else hook in ("all", "some"),
        "hook": hook,
        "rules": [] if status.rule_count == 0 else live,
        "enabled": bool(status.enabled),
        "locked": status.locked,
        "locked_at_boot": stored.locks(text),
        "switched_on_by": observed.switched_on_by,
        "never_task": None if hook == "unknown" else rules.exempts_everyone(live or []),
        "never_task_at_boot": rules.exempts_everyone(stored.in_kernel_order(text)),
        "load_failure": observed.next_load.failure,
    }


def hook_of(observed: Observed) -> str:
    """Which new processes get the hook. An empty rule list, and -e 0 too, leave it in place."""
    live = observed.live_rules
    if observed.switched_on_by is None:
        return "never_enabled"
    if live is None and observed.status and observed.status.rule_count:
        return "unknown"
    return "none" if rules.exempts_everyone(live or []) else "some" if rules.exempts_some(live or []) else "all"


def _summary(observed: Observed, hook: str) -> str:
    status = observed.status
    count = status.rule_count if status else 0
    words = {
        "never_enabled": "audit=0" if is_off(observed.boot.running) else "never enabled",
        "unknown": "on, rules unreadable",
        "none": "never,task",
        "some": "partly off",
        "all": f"on, {count or 'no'} rule{'' if count == 1 else 's'}",
    }
    marks = ["locked"] if status and status.locked else []
    marks += ["paused by -e 0"] if status and not status.enabled and hook != "never_enabled" else []
    marks += ["by journald"] if observed.switched_on_by == "journald" else []
    return ", ".join([words[hook], *marks])
