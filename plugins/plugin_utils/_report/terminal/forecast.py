"""What inspect prints after a watch."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ....module_utils._core.errors import listed
from ..outlook import Outlook, fleet_sum
from .layout import aligned, command, short, wrapped


def blocks(outlooks: Sequence[Outlook]) -> list[str]:
    total = fleet_sum(outlooks)
    return [*(line for one in outlooks for line in (*_block(one), "")), *wrapped([total] if total else [])]


def next_steps(best: Outlook, others: Sequence[Outlook], variables: Path, inventories: Sequence[str]) -> list[str]:
    """The command only looks, so it is safe to follow."""
    options = ["-e", f"@{short(variables)}", "-e", f"hotpath_hosts={best.group.hosts[0]}", "--check"]
    rest = [one.group.hosts[0] for one in others]
    lines = [f"For the steps of {listed(rest, most=3)}, inspect each alone, with its own hotpath_results_dir."] * bool(
        rest
    )
    lines.append(f"Next: set benchmark_clients in {short(variables)}, and see there what you must allow. Then preview:")
    return wrapped([*lines, command(inventories, "tune", *options)])


def page_line(page: Path) -> str:
    return f"Forecast: {short(page)}"


def _block(outlook: Outlook) -> list[str]:
    rows = [("  would save", "change", "protection at stake")]
    rows += [(f"  {row.saving}", row.title, row.at_stake) for row in outlook.rows]
    told = [*outlook.notes(), *(f"Not ours to switch: {cost}" for cost in outlook.other_costs())]
    return [
        *wrapped([f"{listed(outlook.group.hosts, most=3)}: {outlook.group.hardware}"]),
        *wrapped([f"  {' '.join(outlook.seen())}"]),
        *wrapped(aligned(rows) if outlook.rows else []),
        *wrapped(f"  {line}" for line in (*told, outlook.answer())),
    ]
