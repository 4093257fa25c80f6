"""Writes the copies of our options that Ansible and the manual need. Run it with `make generate`.

An option's name, type, default, choices and limits are its `Option`. Its words are in the documentation.yml of the same
folder, which no host and no task ever reads. A module whose options no role shares keeps them in its own text.
"""

from __future__ import annotations

import sys
from pathlib import Path

from . import manual, modules, roles
from .words import ROOT, Mismatch


def copies() -> dict[str, str]:
    """By path, the text that each should have."""
    return dict([*modules.copies(), *roles.copies(), *manual.copies()])


def stale(wanted: dict[str, str], root: Path = ROOT) -> list[str]:
    return [path for path, text in wanted.items() if not (root / path).exists() or (root / path).read_text() != text]


def main() -> None:
    try:
        wanted = copies()
    except Mismatch as mismatch:
        sys.exit(str(mismatch))
    for path in stale(wanted):
        (ROOT / path).parent.mkdir(parents=True, exist_ok=True)
        (ROOT / path).write_text(wanted[path])
        print(f"Wrote {path}")


if __name__ == "__main__":
    main()
