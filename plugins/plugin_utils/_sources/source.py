"""A source gives the figures of servers over a window of time. A tuning knows no more of the traffic than this."""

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
from .traffic import Flips, Period, Timetable, Traffic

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
    # Only under live traffic.
    traffic: Traffic | None = None


class Window(Protocol):
    """It keeps the answers of its calls, also the failures. Reading it then raises a HotpathError with the cause."""

    @property
    def calls(self) -> Sequence[tuple[str, str]]:
        """The label and the host of each. An action reaches one host, so a task loops over them."""

    def make(self, number: int, remote: Remote) -> None: ...

    def seconds(self, startup_allowed: float) -> float:
        """How long it may take, beyond so long a wait for the service's first answer."""


class Check(Window, Protocol):
    def load(self) -> dict[str, Any]:
        """The settings that can affect a figure, without secrets. A tuning resumes only under the same."""

    def set_up(self) -> SetUp: ...

    def missing(self) -> list[str]:
        """The packages that the source needs."""

    def objections(self, boot_id: str, decides: bool, devices: Mapping[str, Sequence[str]]) -> Iterable[str]:
        """To a tuning of the server with that boot. `devices` are those that the traffic must cross, by step."""


class Source(Protocol):
    def require_showing(self, objective: Objective) -> None: ...

    def check(self) -> Check: ...

    def can_slice(self) -> bool: ...


class LoadWindow(Window, Protocol):
    def require_answers(self) -> None: ...

    def figures(self) -> Figures: ...

    def require_crossing(self, devices: Sequence[str], variable: str) -> None:
        """`variable` is where the user can name other network devices."""

    def profile(self) -> dict[str, Any] | None:
        """What kernel_profile returned, or a `problem`."""


class SlicedWindow(Window, Protocol):
    def slices(self) -> tuple[list[Pair], list[Glimpse]]:
        """Each pair is of a block of slices. It may raise Unsafe."""


class Load(Source, Protocol):
    """It measures one server, which is out of service."""

    def window(self, purpose: Purpose) -> LoadWindow: ...

    def sliced(self, switch: str, request: Parameters, seconds: int, lot: str, seen: Sequence[Figures]) -> SlicedWindow:
        """The server makes and undoes the change between the slices, which must suit the figures seen so far."""


class Preparation(Window, Protocol):
    def outcome(self) -> Flips | None: ...


class PeriodsWindow(Window, Protocol):
    periods: list[Period]
    # The host and the cause, where the tuning cannot go on.
    failure: tuple[str, str] | None


class LiveTraffic(Source, Protocol):
    """It measures all servers at once, while they serve."""

    def preparing(self, switch: str | None, request: Parameters, wait: int, ending: Flips | None = None) -> Preparation:
        """It first waits so many seconds. With a switch, the server gets ready to flip it, or ends those flips."""

    def periods(self, timetable: Timetable) -> PeriodsWindow: ...


# By server.
UNDER_WAY = Scratch[Window]("windows")


def begin(window: Window, server: str) -> list[dict[str, str | int]]:
    """The items for the task that makes the calls."""
    UNDER_WAY.put(window, server)
    return [{"number": number, "kind": kind, "host": host} for number, (kind, host) in enumerate(window.calls)]
