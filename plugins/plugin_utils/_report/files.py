"""The files that a tuning's log gives: its decision and its report."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...module_utils._core.errors import HostError
from .._codec import plain
from .._files import PRIVATE, ensure
from .._tune.decision import decision_file, marked
from .._tune.log import history
from .._tune.log.model import TOTAL
from .._tune.log.standing import Standing
from .._tune.log.store import locked
from .._tune.overrides import override_files
from . import stats
from .groups import groups
from .page.content import page_text
from .terminal.announcements import verdict_table


def texts_of(standing: Standing, folder: Path, servers: int, decides: bool = True) -> dict[str, str]:
    decided = {**override_files(standing), history.DECISION: decision_file(standing)} if decides else {}
    return {**decided, "report.html": page_text(standing, servers, history.before(folder, standing))}


def summary(standing: Standing, folder: Path) -> list[str]:
    overrides = [folder / name for name in override_files(standing) if standing.settings.keep != "none"]
    lasting = [f"To keep this through your next deployment, give Compose the file {path}" for path in overrides]
    return [*verdict_table(standing), *lasting, f"Report: {folder / 'report.html'}"]


def verdicts(standing: Standing) -> dict[str, Any]:
    """For set_stats. A job's files may be gone when it ends, so the decision comes along."""
    steps = [
        {"canaries": group.canaries, "step": row.name, "kept": None if row.name == TOTAL else row.kept}
        | {key: getattr(row.verdict, key) for key in ("verdict", "reason", "gain_percent")}
        for group in groups(standing)
        for row in group.rows
    ]
    decides = standing.finished and standing.settings.keep != "none"
    about = {"version": stats.VERSION, "finished": bool(standing.finished), "objective": standing.settings.objective}
    return dict(plain({**about, "steps": steps, "decision": marked(standing) if decides else None}))


def write(folder: Path, texts: Mapping[str, str], check_mode: bool = False) -> bool:
    """Returns whether any was otherwise."""
    try:
        if not check_mode:
            folder.mkdir(parents=True, exist_ok=True)
        # Each host of a play runs the role.
        with contextlib.nullcontext() if check_mode else locked(folder):
            modes = {name: 0o644 if name.endswith(".yml") else PRIVATE for name in texts}
            changed = [ensure(folder / name, text, check_mode, modes[name]) for name, text in texts.items()]
            outdated = [
                one for one in folder.glob(history.OVERRIDE) if history.DECISION in texts and one.name not in texts
            ]
            for path in [] if check_mode else outdated:
                path.unlink()
    except OSError as error:
        raise HostError(f"Could not write the tuning's files: {error}.") from error
    return any(changed) or bool(outdated)
