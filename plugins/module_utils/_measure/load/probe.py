"""Single requests before and beside the load. They see what the tools miss: bodies, redirects, a frozen service."""

from __future__ import annotations

import contextlib
import http.client
import itertools
import math
import socket
import threading
import time
from dataclasses import replace
from typing import Any, Iterator

from ..._core.errors import Refusal
from . import http1, http2
from .answer import Reply
from .gate import Gate
from .run import NO_ERRORS, Habits, InvalidRun, Load

_STARTING_UP = (502, 503)
_NO_ANSWER = (OSError, http.client.HTTPException)
_LATE = (socket.timeout, TimeoutError)
_PAUSE = 0.2
_SAMPLES = 8
_SAMPLING_SECONDS = 2


class Probe:
    def __init__(self, load: Load) -> None:
        self._load = load
        self.gate = Gate(load)
        self._requests = load.mix.requests
        self._turns = itertools.cycle(range(len(self._requests)))
        self._seen: list[set[Reply]] = [set() for dummy in self._requests]
        self._fastest = [math.inf for dummy in self._requests]
        self._early: list[list[Reply]] = [[] for dummy in self._requests]
        # By request, what all its good answers had in common.
        self._facts: dict[int, frozenset[str]] = {}
        # By the moment at which a glance was due to end, what it saw.
        self.glimpses: dict[float, dict[str, Any]] = {}
        # Beside the load. Bad statuses are the tool's to count.
        self.errors = dict(NO_ERRORS)

    def await_success(self, patience: int) -> None:
        deadline = time.monotonic() + patience
        for index in range(len(self._requests)):
            self._await(index, patience, deadline)
        self.require_expected()

    def sample(self, start_at: float | None) -> None:
        """Asks for each request several times, unless that takes long or would delay the start."""
        spare = start_at - time.time() - _PAUSE if start_at else _SAMPLING_SECONDS
        # Where the start has passed, a moment more does no harm.
        deadline = time.monotonic() + min(max(spare, _PAUSE / 2), _SAMPLING_SECONDS)
        with self._client() as client:
            for index in [*range(len(self._requests))] * _SAMPLES:
                if time.monotonic() + self._fastest[index] > deadline:
                    continue
                # Not judged: a cold service may well fail.
                with contextlib.suppress(*_NO_ANSWER):
                    answer = self._ask(client, index, self._load.timeout)
                    if answer.status not in _STARTING_UP:
                        self._note(index, answer)
                        self._early[index].append(answer)
        self.require_expected()

    def habits(self) -> Habits:
        closes = any(answer.closes for early in self._early for answer in early)
        # A server that does so only now and then may be dropping requests.
        hangs_up = any(2 * sum(answer.hangs_up for answer in early) >= len(early) for early in self._early)
        return Habits(closes, hangs_up, max(self._fastest, default=0))

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Asks five times a second."""
        done = threading.Event()

        def watch() -> None:
            with self._client() as client:
                while self._requests and not done.wait(_PAUSE):
                    try:
                        self._check(client, next(self._turns), self._load.timeout)
                    except _LATE:
                        self.errors["timeout"] += 1

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join(self._load.timeout + 1)
            self.errors["timeout"] += watcher.is_alive()

    def glance(self, begin: float, end: float) -> threading.Thread:
        """One request between two moments. It is given up at the second, and not sent if it would take that long."""

        def ask() -> None:
            time.sleep(max(begin - time.time(), 0))
            index, left = next(self._turns), end - time.time()
            if left > 2 * self._fastest[index]:
                with self._client() as client, contextlib.suppress(*_LATE):
                    if (answer := self._check(client, index, left)) and answer.good:
                        self.glimpses[end] = {"number": index, "content": " ".join(sorted(answer.facts))}

        thread = threading.Thread(target=ask, daemon=True)
        thread.start()
        return thread

    def require_expected(self) -> None:
        for request, seen in zip(self._requests, self._seen):
            for answer in seen:
                if answer.good and not answer.as_expected:
                    raise InvalidRun(
                        f"The run is invalid: a response to {request.label} lacks the text of expect. It has status "
                        f"{answer.status} and {answer.size} bytes. Fix the service, or correct expect."
                    )

    def answers(self) -> list[dict[str, Any]]:
        """The sizes are those of good answers, or an error page within the budget would read as a change."""
        return [
            {
                "request": request.label,
                "statuses": sorted({answer.status for answer in seen}),
                "least_bytes": min(answer.size for answer in seen if answer.good),
                "most_bytes": max(answer.size for answer in seen if answer.good),
                "content": " ".join(sorted(self._facts[index])),
            }
            for index, (request, seen) in enumerate(zip(self._requests, self._seen))
        ]

    def _await(self, index: int, patience: int, deadline: float) -> None:
        subject = "The URL" if len(self._requests) == 1 else self._requests[index].label
        # With an error budget, one bad answer says little.
        chances = _SAMPLES if self._load.max_error_percent else 1
        while True:
            try:
                with self._client() as client:
                    answer = self._ask(client, index, self._load.timeout)
            except _NO_ANSWER as error:
                if time.monotonic() >= deadline:
                    # The text of an HTTPException may quote the request.
                    cause = error if isinstance(error, OSError) else "its response is not HTTP/1.1"
                    raise InvalidRun(
                        f"{subject} did not answer within {patience} seconds ({cause}). "
                        "Check that the service runs, and that this host can reach it."
                    ) from None
            else:
                if answer.good:
                    self._note(index, answer)
                    self._early[index].append(answer)
                    return
                starting = answer.status in _STARTING_UP
                chances -= not starting or time.monotonic() >= deadline
                if not chances:
                    kind = "a redirect" if 300 <= answer.status < 400 else "an error"
                    patient = " If the service was still starting, raise startup_timeout." if starting else ""
                    raise InvalidRun(
                        f"{subject} answers {answer.status}, {kind}. Use a request that returns 2xx.{patient}"
                    )
            time.sleep(_PAUSE)

    def _check(self, client: http1.Client | http2.Client, index: int, seconds: float) -> Reply | None:
        """Asks beside the load. Raises only where the time ran out."""
        try:
            answer = self._ask(client, index, seconds)
        except _LATE:
            raise
        except (*_NO_ANSWER, Refusal):
            self.errors["connection"] += 1
            return None
        self._note(index, answer)
        self.errors["redirect"] += 300 <= answer.status < 400
        return answer

    def _note(self, index: int, answer: Reply) -> None:
        self._seen[index].add(replace(answer, facts=frozenset()))
        if answer.good:
            self._facts[index] = self._facts.get(index, answer.facts) & answer.facts

    def _ask(self, client: http1.Client | http2.Client, index: int, seconds: float) -> Reply:
        began = time.monotonic()
        answer = client.ask(self._requests[index], began + seconds)
        self._fastest[index] = min(self._fastest[index], time.monotonic() - began)
        return answer

    def _client(self) -> contextlib.closing[http1.Client | http2.Client]:
        gate, load = self.gate, self._load
        return contextlib.closing(http2.Client(gate) if load.http2 else http1.Client(gate, load.keepalive))
