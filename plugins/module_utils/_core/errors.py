"""Errors whose text is the whole message to the user: the cause, and the way out."""

from __future__ import annotations

from typing import Sequence


class HotpathError(Exception):
    """Anything that the user should read, rather than a traceback."""


class Refusal(HotpathError):
    """The request was turned down before any write."""

    def __init__(self, message: str, risk: str | None = None, recreating: Sequence[str] = ()) -> None:
        super().__init__(message)
        # The name that lifts it, if one does.
        self.risk = risk
        # The containers that the request would have made anew, so that what else stands in their way can be told too.
        self.recreating = recreating


class HostError(HotpathError):
    """A file could not be read or written, or a command failed."""


class Unreachable(HotpathError):
    """The host gave the controller no answer. The call may have run all the same."""


class VerificationError(HotpathError):
    """The host does not show the state that was asked for."""


class Reverted(HotpathError):
    """The change failed, and the host is as it was before."""


def listed(items: Sequence[str], separator: str = ", ", most: int = 10) -> str:
    """Join items for a message, which must stay readable with 10,000 of them."""
    rest = f"{separator}and {len(items) - most} more" if len(items) > most else ""
    return separator.join(items[:most]) + rest


def naming(host: str, message: str) -> str:
    return message if message.startswith((f"{host}: ", f"{host}, ")) else f"{host}: {message}"
