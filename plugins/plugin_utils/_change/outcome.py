"""How a change ends."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Status = Literal["done", "drifted", "would change", "pending", "undone", "failed", "lost", "skipped", "untouched"]


@dataclass(frozen=True)
class Outcome:
    status: Status
    reason: str = ""
    # Whether the host may serve requests.
    sound: bool = True
    # Whether a part of the change stays that only a restore takes back.
    stays: bool = False

    @property
    def failed(self) -> bool:
        """A host that is untouched for no reason of its own has not failed."""
        return self.status in ("undone", "failed", "lost", "untouched") and bool(self.reason)
