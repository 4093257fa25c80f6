"""A source gives the figures of a server over a window of time. A tuning knows no more of the traffic than this."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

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
class SetUp:
    """What a tuning's log keeps of a source."""

    # Equal for servers whose figures may be pooled.
    kind: str
    # Of one sample.
    seconds: float
    # For the report, after the name of the server and a colon.
    description: str


class Window(Protocol):
    """It keeps the answers of its calls, also the failures. Reading it then raises a HotpathError with the cause."""

    @property
    def calls(self) -> Sequence[tuple[str, str]]:
        """The label and the host of each. An action reaches one host, so a task loops over them."""

    def make(self, number: int, remote: Remote) -> None: ...

    def seconds(self, startup_allowed: float) -> float:
        """How long it may take, beyond so long a wait for the service's first answer."""

    def require_answers(self) -> None: ...

    def figures(self) -> Figures: ...

    def require_crossing(self, devices: Sequence[str], variable: str) -> None:
        """`variable` is where the user can name other network devices."""

    def profile(self) -> dict[str, Any] | None:
        """What kernel_profile returned, or a `problem`."""

    def load(self) -> dict[str, Any]:
        """The settings that can affect a figure, without secrets. A tuning resumes only under the same."""

    def set_up(self) -> SetUp: ...

    def missing(self) -> list[str]:
        """The packages that the source needs."""

    def objections(self, boot_id: str, decides: bool, devices: Mapping[str, Sequence[str]]) -> Iterable[str]:
        """To a tuning of the server with that boot. `devices` are those that the traffic must cross, by step."""


class SlicedWindow(Window, Protocol):
    def slices(self) -> tuple[list[Pair], list[Glimpse]]:
        """Each pair is of a block of slices. It may raise Unsafe."""


class Source(Protocol):
    def require_showing(self, objective: Objective) -> None: ...

    def window(self, purpose: Purpose) -> Window: ...

    def can_slice(self) -> bool: ...

    def sliced(self, switch: str, request: Parameters, seconds: int, lot: str, seen: Sequence[Figures]) -> SlicedWindow:
        """The server makes and undoes the change between the slices, which must suit the figures seen so far."""


# By server.
UNDER_WAY = Scratch[Window]("windows")


def begin(window: Window, server: str) -> list[dict[str, str | int]]:
    """The items for the task that makes the calls."""
    UNDER_WAY.put(window, server)
    return [{"number": number, "kind": kind, "host": host} for number, (kind, host) in enumerate(window.calls)]
