"""hotpath_serial."""

from __future__ import annotations

import re

from ...module_utils._core.errors import Refusal
from .variables import items_of


def batch_sizes(typed: object, check_mode: bool) -> list[str]:
    """As Ansible's keyword serial takes them."""
    sizes = items_of(str(typed).strip("[]").replace("'", "")) if typed is not None else []
    if not all(re.fullmatch(r"-?\d+%?", size) for size in sizes):
        raise Refusal(f"hotpath_serial must be a number of hosts or a percentage, such as 2 or 25%, and is '{typed}'.")
    # A check changes nothing, so it need not take turns.
    return sizes or ["100%" if check_mode else "1"]
