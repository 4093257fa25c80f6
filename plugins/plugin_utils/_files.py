"""Writes files on the controller."""

from __future__ import annotations

import os
from pathlib import Path

# For what tells where hosts are weak, or may quote the user's tasks.
PRIVATE = 0o600


def replace(path: Path, content: bytes, mode: int = PRIVATE) -> None:
    """A reader, or a run after a crash, finds the old content or the new."""
    draft = path.with_name(f".{path.name}.draft")
    # In a shared folder, one that is there already may be someone else's link.
    draft.unlink(missing_ok=True)
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, PRIVATE), "wb") as file:
        file.write(content)
        file.flush()
        os.fchmod(file.fileno(), mode)
        os.fsync(file.fileno())
    draft.replace(path)


def ensure(path: Path, text: str, check_mode: bool, mode: int = PRIVATE) -> bool:
    """Returns whether the file was otherwise."""
    content = text.encode(errors="replace")
    differs = not path.is_file() or (path.read_bytes(), path.stat().st_mode & 0o777) != (content, mode)
    if differs and not check_mode:
        replace(path, content, mode)
    return differs
