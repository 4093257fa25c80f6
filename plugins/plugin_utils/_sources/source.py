"""A source gives the figures of a server over a window of time. A tuning knows no more of the traffic than this."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeVar

from ...module_utils._core.errors import HotpathError
from .._ansible.remote import Remote
from .._ansible.scratch import Scratch
from .._input.declared import Objective
from .._input.requests import Parameters
from .figures import Figures, Glimpse, Pair

# To see that the source works, to install what it lacks, to measure, and to measure beside perf.
Purpose = Literal["check", "install", "sample", "profile"]


class Unsafe(HotpathError):
    """Nobody can say that the server is as the window found it."""


@dataclass(frozen=True)
class Call:
    """An action reaches one host, so a task loops over a window's calls."""

    kind: str
    host: str


class Window(Protocol):
    """While its calls are made. It keeps their answers, also the failures, for its source to read."""

    @property
    def calls(self) -> Sequence[Call]: ...

    @property
    def seconds(self) -> float:
        """How long it should take, once the service answers."""

    @property
    def startup_seconds(self) -> float:
        """How long it may wait for that."""

    def make(self, call: Call, remote: Remote) -> None: ...


@dataclass(frozen=True)
class SetUp:
    """What a tuning's log keeps of a source."""

    # All that can affect a figure, without secrets.
    settings: dict[str, Any]
    # Equal for servers whose figures may be pooled.
    kind: str
    # Of one sample.
    seconds: float


@dataclass(frozen=True)
class Demands:
    """What a tuning will do with the figures."""

    # The server's.
    boot_id: str
    decides: bool
    # By step, the network devices that the traffic must cross.
    devices: Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Checked:
    set_up: SetUp
    refusals: list[str]
    # The packages that it needs.
    missing: list[str]


@dataclass(frozen=True)
class Flipping:
    """A change that the server makes and undoes by itself, between the slices of one window."""

    switch: str
    # The request of the side with the step. It holds secrets.
    parameters: Parameters = field(repr=False)
    seconds: int
    # For the order of the sides.
    lot: str
    # Of both sides. They show how long a slice must be.
    samples: Sequence[Figures]


Own = TypeVar("Own", bound=Window)


class Source(Protocol[Own]):
    """One server's. Where a window has no valid figures, reading it raises a HotpathError with the cause."""

    @property
    def can_slice(self) -> bool: ...

    def require_showing(self, objective: Objective) -> None: ...

    def window(self, purpose: Purpose) -> Own: ...

    def sliced_window(self, flipping: Flipping) -> Own: ...

    def checked(self, window: Own, demands: Demands) -> Checked: ...

    def require_installed(self, window: Own) -> None: ...

    def figures(self, window: Own) -> Figures: ...

    def require_crossing(self, window: Own, devices: Sequence[str], variable: str) -> None:
        """`variable` is where the user can name other devices."""

    def profile(self, window: Own) -> dict[str, Any]:
        """What kernel_profile returned, or a `problem`."""

    def slices(self, window: Own) -> tuple[list[Pair], list[Glimpse]]:
        """Each pair is of a block of slices. It may raise Unsafe."""


# By server.
UNDER_WAY = Scratch[Window]("windows")


def begin(window: Window, server: str) -> list[dict[str, str | int]]:
    """The items for the task that makes the calls."""
    UNDER_WAY.put(window, server)
    return [{"number": index, "kind": call.kind, "host": call.host} for index, call in enumerate(window.calls)]
