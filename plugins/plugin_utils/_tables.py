"""The tables that the playbooks print."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..module_utils._switches import SWITCHES
from . import _groups


def verdict_table(stored: Mapping[str, Any]) -> list[str]:
    rows, notes = [["canaries", "step", "before req/s", "after req/s", "gain", "interval", "verdict", "kept"]], []
    for group in _groups.groups(stored):
        names = ", ".join(group["canaries"])
        for step in [*group["steps"], *([group["total"]] if group["total"] else [])]:
            kept = "" if step is group["total"] else "yes" if step["kept"] else "no"
            rows.append([names, step["name"], *step_figures(step), step["verdict"], kept])
            notes += [f"{names}, {step['name']}: {step['reason']}"] if step["reason"] else []
        notes += group["notes"]
    return [*_aligned(rows), *dict.fromkeys(notes)]


def step_figures(step: Mapping[str, Any]) -> list[str]:
    """Throughput before and after, the gain, and its interval."""
    gain = step["gain_percent"]
    if gain is None:
        return ["-"] * 4
    rates = [f"{step['medians'][side]['requests_per_second']:,.0f}" for side in ("before", "after")]
    return [*rates, percent(gain["estimate"]), f"{percent(gain['low'])} to {percent(gain['high'])}"]


def fleet_table(hosts: Sequence[str], variables: Mapping[str, Mapping[str, Any]]) -> list[str]:
    rows, notes = [["host", *SWITCHES, "could gain from", "pending"]], []
    for host in hosts:
        answer = variables[host].get("__inspect_answer", {})
        if "hotpath_host" not in answer.get("ansible_facts", {}):
            rows.append([host, *["unknown"] * (len(SWITCHES) + 2)])
            notes.append(f"{host}: {answer.get('msg', 'no answer')}")
            continue
        facts = {name: answer["ansible_facts"][f"hotpath_{name}"] for name in SWITCHES}
        costly = [name for name, fact in facts.items() if fact["costs_time"]]
        rows.append([host, *map(_state, facts.values()), ", ".join(costly) or "-", _pending(facts) or "-"])
        notes += [f"{host}, {name}: {problem}" for name, fact in facts.items() for problem in fact["problems"]]
    return [*_aligned(rows), *notes]


def _state(fact: Mapping[str, Any]) -> str:
    marks = [fact["switched"]] if fact["switched"] not in (None, "unknown") else []
    marks += ["drifted"] if fact["drifted"] else []
    return str(fact["summary"]) + (f" [{', '.join(marks)}]" if marks else "")


def _pending(facts: Mapping[str, Mapping[str, Any]]) -> str:
    reboot = ["reboot"] if any(fact["pending"]["reboot"] for fact in facts.values()) else []
    services = sorted({service for fact in facts.values() for service in fact["pending"]["restart"]})
    containers = sorted({container for fact in facts.values() for container in fact["pending"]["recreate"]})
    return ", ".join([*reboot, *(f"restart {one}" for one in services), *(f"recreate {one}" for one in containers)])


def percent(value: float) -> str:
    return f"{value:+.1f}%" if value < 10_000 else "over +10,000%"


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
