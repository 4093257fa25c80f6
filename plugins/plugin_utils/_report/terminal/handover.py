"""What tune says last: how it has left the canaries, and how to roll the decision out."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..._tune.log.standing import Standing
from .layout import command, notes, short


def lines(
    standing: Standing, decision: Path, inventories: Sequence[str], files: Sequence[str], fleet: str
) -> list[str]:
    """The command only looks, so it is safe to follow."""
    if not standing.finished:
        return []
    kept = {name: ", ".join(standing.kept(name)) for name in standing.canaries}
    told = notes(
        (name, f"The kept steps stay in force: {steps}." if steps else "No step stays in force.")
        for name, steps in kept.items()
    )
    if not standing.shared_parts():
        return told
    given = (word for one in (*files, f"@{short(decision)}", f"hotpath_hosts={fleet}") for word in ("-e", one))
    return [
        *told,
        "Next: put back any host that you took out of rotation. Then preview the roll-out, with this run's variables:",
        command(inventories, "apply", *given, "--check"),
    ]
