"""Each tuning keeps a folder of its own, beside the files of the latest."""

from __future__ import annotations

import contextlib
import re
import shutil
import time
from pathlib import Path

from ....module_utils._core.errors import HotpathError
from . import results
from .standing import Standing

DECISION = "decision.yml"
# They belong to the decision, and come and go with it.
OVERRIDE = "compose.hotpath.*.yml"


def keep(folder: Path) -> Path | None:
    """Copies the latest tuning's files to its folder, and returns that."""
    latest = folder / "results.json"
    if not latest.exists():
        return None
    name, decides = _identify(latest)
    (folder / name).mkdir(0o700, exist_ok=True)
    decided = [DECISION, *(path.name for path in folder.glob(OVERRIDE))] if decides else []
    for file in (latest.name, "report.html", *decided):
        if (folder / file).exists():
            shutil.copy2(folder / file, folder / name / file)
    return folder / name


def before(folder: Path, now: Standing) -> Standing | None:
    """The latest tuning that had finished when this one started. The folders sort by their start."""
    for path in sorted(folder.glob("*/results.json"), reverse=True):
        with contextlib.suppress(OSError, HotpathError):
            standing = results.load(path).standing
            if standing.finished and standing.started < now.started:
                return standing
    return None


def files_to_write(folder: Path, keep_policy: str) -> list[str]:
    """A run that only measures replaces no decision."""
    return ["report.html"] if keep_policy == "none" and (folder / DECISION).exists() else [DECISION, "report.html"]


def _identify(latest: Path) -> tuple[str, bool]:
    """The folder's name, and whether the decision beside the results is theirs."""
    try:
        read = results.load(latest)
    except HotpathError:
        return time.strftime("%Y-%m-%dT%H%M%SZ-unreadable", time.gmtime(latest.stat().st_mtime)), True
    return re.sub(r"[^\w-]", "", f"{read.standing.started}-{read.tuning[:6]}"), read.standing.settings.keep != "none"
