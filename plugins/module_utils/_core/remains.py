"""A change of ours whose journal is gone, as on a clone of an image that was cleaned too well."""

from __future__ import annotations

import glob
from typing import Any

from .errors import Refusal, listed
from .host import Host
from .switch import Switch


def require_none(switch: Switch[Any], host: Host, observed: Any) -> None:
    """For a switch without a journal. `observed` is None where it could not be read."""
    if switch.require_no_remains and observed is not None:
        switch.require_no_remains(observed)
    files = [
        path
        for pattern, mark in switch.marks.items()
        for path in sorted(glob.glob(pattern))
        if mark in (host.read(path) or "")
    ]
    if files:
        raise Refusal(
            f"This host has our lines in {listed(files)}, but no undo journal to roll back with. Restore the undo "
            f"journal from a backup, or follow 'Undoing it by hand' in the manual of {switch.name}."
        )
