"""What every load tool is given, and what it gives back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Sequence, Tuple

from ..._core.errors import HotpathError
from ..._core.secrecy import UNVERIFIED_SERVER, is_loopback
from .histogram import Histogram
from .mix import Mix

NO_ERRORS = {"connection": 0, "timeout": 0, "status": 0, "redirect": 0}


class InvalidRun(HotpathError):
    """The run's rate would count failures as work."""


@dataclass(frozen=True)
class Habits:
    """What the probe learned of the server before the load."""

    # It says that it will close the connection after an answer.
    closes: bool = False
    # As a rule, it closes one unannounced, or to mark the end of a body.
    hangs_up: bool = False
    answer_seconds: float = 0


@dataclass(frozen=True)
class Load:
    mix: Mix
    connections: int
    threads: int
    timeout: int
    rate: float | None
    keepalive: bool
    http2: bool
    max_error_percent: float
    accept: Sequence[str] = ()
    habits: Habits = Habits()
    # Where the probe has checked a certificate. The tool must go there, and not look the name up again.
    address: str | None = None

    @property
    def needs_certificate(self) -> bool:
        at_risk = bool(self.mix.secret) and not is_loopback(self.mix.requests[0].origin)
        return at_risk and UNVERIFIED_SERVER not in self.accept

    @property
    def has_short_connections(self) -> bool:
        return not self.keepalive or self.habits.closes

    @property
    def interval(self) -> float:
        """Seconds from one request of a connection to its next. Without a rate, none."""
        return self.connections / self.rate if self.rate else 0


@dataclass(frozen=True)
class Window:
    """When to send, in seconds since 1970."""

    begin: float
    settle: float
    seconds: float
    # Otherwise the tool counts all that it sends, and stops by its own clock.
    exact: bool

    @property
    def count_from(self) -> float:
        return self.begin + self.settle

    @property
    def end(self) -> float:
        return self.count_from + self.seconds

    def counted(self, sending_since: float) -> tuple[float, float]:
        """The start and length of the counted part, which is shorter where the tool was not sending yet."""
        late = min(max(sending_since - self.count_from, 0), self.seconds)
        return self.count_from + late, self.seconds - late


@dataclass(frozen=True)
class Tally:
    # Of the counted part. Only good answers are among the requests.
    started_at: float
    seconds: float
    requests: int
    # With the requests that were still waiting at its end.
    latencies: Histogram
    # Of all that was sent.
    answers: int
    errors: dict[str, int]
    # Connections that the server closed unannounced, which need not be a failure.
    closed: int = 0
    bytes_read: float | None = None
    # HTTP/2 connections that it ended in good order, as nginx does after 1,000 requests.
    retired: int = 0


@dataclass(frozen=True)
class Spent:
    """The life of a process."""

    began: float
    ended: float
    user_seconds: float
    kernel_seconds: float


# It returns what reads the figures, once. Reading a log takes CPU time, so the caller chooses the moment.
Sender = Callable[[Window], Tuple[Spent, Callable[[], Tally]]]
