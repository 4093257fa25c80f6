"""Reads audit rules, as auditctl lists them and as people write them in files."""

from __future__ import annotations

import re
from typing import Iterable

_SETTING = re.compile(r"-[befr]|--[\w-]+")


def parse(text: str) -> list[str]:
    """The rules, with single spaces. Comments and control lines (-D, -b, -e) are none."""
    lines = (line.split() for line in text.split("\n"))
    return [" ".join(words) for words in lines if words and words[0] in ("-a", "-A", "-w")]


def settings(text: str) -> dict[str, str]:
    """The control lines that set something, such as -b 8192, by option."""
    lines = (line.split() for line in text.split("\n"))
    return {words[0]: " ".join(words) for words in lines if words and _SETTING.fullmatch(words[0])}


def is_never_task(rule: str) -> bool:
    """Whether the rule exempts every new process: in either word order, and with no field to narrow it."""
    return _list_and_action(rule) == {"never", "task"} and len(rule.split()) == 2


def exempts_everyone(rules: Iterable[str]) -> bool:
    """Whether, in the kernel's order, never,task comes before any task rule that asks for auditing."""
    for rule in rules:
        if is_never_task(rule):
            return True
        if _list_and_action(rule) == {"always", "task"}:
            return False
    return False


def exempts_some(rules: Iterable[str]) -> bool:
    return any(_list_and_action(rule) == {"never", "task"} for rule in rules)


def audits_some(rules: Iterable[str]) -> bool:
    """Whether a task rule asks for auditing. Among task rules the first match wins."""
    return any(_list_and_action(rule) == {"always", "task"} for rule in rules)


def silenced(rules: Iterable[str]) -> list[str]:
    """The rules that record something when a system call ends. File watches are among them."""
    recording = ({"always", "exit"}, {"always", "task"}, {"always", "io_uring"})
    return [rule for rule in rules if rule.startswith("-w") or _list_and_action(rule) in recording]


def _list_and_action(rule: str) -> set[str]:
    words = rule.split()
    return set(words[1].split(",")) if len(words) > 1 and words[0] in ("-a", "-A") else set()
