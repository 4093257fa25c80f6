"""The files that a tuning's log gives: its decision and its report."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from pathlib import Path

from ...module_utils._core.errors import HostError
from .._files import PRIVATE, ensure
from .._tune.decision import decision_file
from .._tune.log import history
from .._tune.log.standing import Standing
from .._tune.log.store import locked
from .page.content import page_text
from .terminal.announcements import verdict_table


def texts_of(standing: Standing, folder: Path, servers: int) -> dict[str, str]:
    page = page_text(standing, servers, history.before(folder, standing))
    return {history.DECISION: decision_file(standing), "report.html": page}


def summary(standing: Standing, folder: Path) -> list[str]:
    return [*verdict_table(standing), f"Report: {folder / 'report.html'}"]


def write(folder: Path, texts: Mapping[str, str], check_mode: bool = False) -> bool:
    """Returns whether any was otherwise."""
    try:
        if not check_mode:
            folder.mkdir(parents=True, exist_ok=True)
        # Each host of a play runs the role.
        with contextlib.nullcontext() if check_mode else locked(folder):
            modes = {name: 0o644 if name == history.DECISION else PRIVATE for name in texts}
            changed = [ensure(folder / name, text, check_mode, modes[name]) for name, text in texts.items()]
    except OSError as error:
        raise HostError(f"Could not write the tuning's files: {error}.") from error
    return any(changed)
