"""Runs h2load, and starts it anew when it has lost connections, since it does not replace them."""

from __future__ import annotations

import contextlib
import math
import os
import shutil
import signal
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, replace
from typing import Callable, Iterable

from ..._core.secrecy import without_credentials
from . import histogram, sockets
from .process import Ended, Process
from .run import NO_ERRORS, InvalidRun, Load, Sender, Spent, Tally, Window

# Its log takes some 25 bytes of temporary space for each request.
MAX_SECONDS = 120
MAX_SLICED_SECONDS = 600
GRACE_SECONDS = 1
VISIBLE_HEADERS = "visible_headers"
_ENDLESS = 2_000_000_000
_LOOK_SECONDS = 0.01
# A connection that has got nothing for so long at the end is waited for.
_SILENT_SECONDS = 0.02
_LEAST_FREE_BYTES = 2**16
_INCOMPLETE = "h2load's log lacks requests. Make room in the temporary directory, or shorten the duration."


@dataclass(frozen=True)
class _Launch:
    ended: Ended
    lost_connections: int
    # Connections that were waiting for an answer when it was to be killed, and got none in time.
    hung: int
    # Unknown where a connection has gone.
    bytes_read: int | None


def obstacle(load: Load) -> str | None:
    first = load.mix.requests[0]
    if any(
        (one.method, one.headers, one.body) != (first.method, first.headers, first.body) for one in load.mix.requests
    ):
        return "mix requests that differ in more than their path"
    if load.http2:
        return None if load.keepalive else "use short connections with HTTP/2"
    if load.habits.hangs_up:
        return "measure a server that closes connections without notice, or to end a response"
    if load.rate and load.has_short_connections:
        return "hold a rate on short connections"
    if load.rate and first.body:
        return "hold a rate with a body over HTTP/1.1"
    return None


def exposure(load: Load) -> str:
    """Why it must not send a load that it could send. Empty if it may."""
    if not load.mix.secret or VISIBLE_HEADERS in load.accept:
        return ""
    return (
        f"{load.mix.secret} would show in the process list of the host that sends the load, since h2load takes headers "
        f"only as arguments. If everyone there may read it, add {VISIBLE_HEADERS} to hotpath_accept, or to the role's "
        "own accept list if that is set."
    )


def sender(load: Load, folder: str) -> Sender:
    argv = ["h2load", *_request_words(load, folder), *_connection_words(load)]

    def send(window: Window) -> tuple[Spent, Callable[[], Tally]]:
        own = tempfile.mkdtemp(dir=folder)
        launches: list[_Launch] = []
        while True:
            size = _size(f"{own}/log")
            launches.append(_launch(argv, load, window, own, len(launches)))
            answered = _size(f"{own}/log") > size
            if not (launches[-1].lost_connections and answered and time.time() < window.end):
                break
        unanswered = 0 if answered else launches[-1].lost_connections
        lives = [launch.ended.spent for launch in launches]
        user, kernel = sum(one.user_seconds for one in lives), sum(one.kernel_seconds for one in lives)
        spent = Spent(lives[0].began, lives[-1].ended, user, kernel)
        return spent, lambda: _read(launches, unanswered, load, window, own)

    return send


def _request_words(load: Load, folder: str) -> list[str]:
    request = load.mix.requests[0]
    headers = request.http2_headers() if load.http2 else request.http1_headers(load.keepalive)
    words = [f"--header=:method: {request.method}"]
    words += [f"--header={':authority' if name == 'Host' else name}: {value}" for name, value in headers.items()]
    if request.body == b"":
        # It cannot send an empty file.
        words.append("--header=Content-Length: 0")
    urls = "\n".join(request.origin + load.mix.requests[index].target for index in load.mix.order())
    for option, content in {"input-file": urls.encode(), "data": request.body}.items():
        if content:
            with open(f"{folder}/{option}", "wb") as file:
                file.write(content)
            words.append(f"--{option}={file.name}")
    return words


def _connection_words(load: Load) -> list[str]:
    # Later releases have a new name for --npn-list, and keep the old one.
    words = ["--npn-list=h2" if load.http2 else "--h1", f"--clients={load.connections}", f"--threads={load.threads}"]
    if load.address:
        address = f"[{load.address}]" if ":" in load.address else load.address
        words.append(f"--connect-to={address}:{load.mix.requests[0].port}")
    if not load.rate:
        return words
    # Connections are opened in turn, or all would send at the same moments. The step is in whole milliseconds.
    together = min(load.threads * math.ceil(load.rate / 1000 / load.threads), load.connections)
    step = max(round(1000 * together / load.rate), 1)
    # With streams to spare, a request goes out when it is due, whatever is still unanswered.
    pace = [f"--rps={load.rate / load.connections:.9f}", "--max-concurrent-streams=1000000"]
    return [*words, *pace, f"--rate={together}", f"--rate-period={step}ms"]


def _launch(argv: list[str], load: Load, window: Window, folder: str, number: int) -> _Launch:
    # It cannot be told a moment, and forgets at its own end what is still unanswered. So it is killed.
    words = [*argv, f"--requests={_ENDLESS}", f"--log-file={folder}/log"]
    size = _size(f"{folder}/log")
    process = Process(words, f"{folder}/{number}", window.end + load.timeout + GRACE_SECONDS, {"LC_ALL": "C"})
    try:
        lost = _await_losses(process, load, window.end, f"{folder}/log", size)
        hung = _await_silent(process, load)
        # Stopped, so that the log has just the answers that go with these connections.
        process.send(signal.SIGSTOP)
        left = sockets.inodes_of(process.pid)
        bytes_read = _bytes_read(left, load)
    finally:
        ended = process.finish(0)
    # More may have gone during the wait for the silent ones.
    return _Launch(ended, max(lost, load.connections - len(left)) if lost else 0, hung, bytes_read)


def _await_silent(process: Process, load: Load) -> int:
    """So that a stall over the end is in the log. Returns the number of connections that stay silent."""
    found, deadline = sockets.connections(sockets.inodes_of(process.pid)), time.time() + load.timeout
    silent = {inode for inode, one in found.items() if one.silent_seconds > _SILENT_SECONDS + 1.5 * load.interval}
    while silent and time.time() < deadline:
        now = sockets.connections(silent)
        silent = {inode for inode, one in now.items() if one.received_bytes == found[inode].received_bytes}
        time.sleep(_LOOK_SECONDS)
    return len(silent)


def _bytes_read(inodes: set[int], load: Load) -> int | None:
    found = sockets.connections(inodes).values()
    is_whole = len(found) == load.connections and not load.has_short_connections
    return sum(one.received_bytes - one.unread_bytes for one in found) if is_whole else None


def _await_losses(process: Process, load: Load, end: float, log: str, size: int) -> int:
    """Returns at the end, or sooner with the number of connections that are gone."""
    bearable = (0 if load.rate else load.connections // 10) + (load.threads if load.has_short_connections else 0)
    all_open_at = time.time() + 1.5 * load.interval + (0.05 if load.rate else 0)
    pause = max(_LOOK_SECONDS, load.connections / 10_000)
    descriptors: list[str] = []
    lost = 0
    while not process.ends_by(min(time.time() + pause, end)):
        if time.time() >= end:
            return 0
        if time.time() < all_open_at or _size(log) == size:
            continue
        earlier, lost_earlier = descriptors, lost
        with contextlib.suppress(OSError):
            descriptors = os.listdir(f"/proc/{process.pid}/fd")
            if descriptors != earlier or lost:
                lost = max(load.connections - len(sockets.inodes_of(process.pid)), 0)
        # Twice, since one may be missing for a moment while it is made anew.
        if min(lost, lost_earlier) > bearable:
            return lost
    return load.connections if time.time() < end else 0


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.exists(path) else 0


def _read(launches: list[_Launch], unanswered: int, load: Load, window: Window, folder: str) -> Tally:
    last = launches[-1]
    if last.ended.status:
        cause = without_credentials(last.ended.printed("err"))[-300:]
        needs = " This needs h2load 1.36, and 1.44 for a rate or a checked certificate."
        old = needs if "unrecognized option" in cause else ""
        raise InvalidRun(f"h2load failed with status {last.ended.status}: {cause}{old}")
    if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
        raise InvalidRun("h2load's log filled the temporary directory. Make room there, or shorten the duration.")
    with open(f"{folder}/log", "a+", encoding="ascii", errors="replace") as log:
        log.seek(0)
        tally = parse_log(log, window, load.timeout)
    os.unlink(log.name)
    lost = sum(launch.lost_connections for launch in launches) - unanswered
    timeouts = tally.errors["timeout"] + sum(launch.hung for launch in launches)
    errors = {**tally.errors, "connection": unanswered, "timeout": timeouts}
    tally = replace(tally, errors=errors, bytes_read=last.bytes_read if len(launches) == 1 else None)
    return replace(tally, retired=lost) if load.http2 else replace(tally, closed=tally.closed + lost)


def parse_log(log: Iterable[str], window: Window, timeout: int) -> Tally:
    """The log reads alike in every release, and outlives a kill.

    Each line has a request's start, its status or -1, and its duration, in microseconds.
    """
    count_from, end = (window.count_from * 1e6, window.end * 1e6) if window.exact else (0, math.inf)
    errors, answers, requests, closed, first, last = dict(NO_ERRORS), 0, 0, 0, math.inf, 0
    microseconds: Counter[int] = Counter()
    for line in log:
        # A kill may cut the last one short.
        if not line.endswith("\n"):
            break
        try:
            start, status, taken = map(int, line.split("\t"))
        except ValueError:
            raise InvalidRun(_INCOMPLETE) from None
        # As when it crossed the server's notice that the connection ends.
        if status == -1:
            closed += 1
            continue
        answers += 1
        first, last = min(first, start), max(last, start + taken)
        if not 200 <= status < 300:
            errors["redirect" if 300 <= status < 400 else "status"] += 1
        elif taken > timeout * 1e6:
            errors["timeout"] += 1
        elif count_from <= start + taken and start < end:
            microseconds[taken] += 1
            requests += start + taken < end
    started_at, seconds = window.counted(first / 1e6 if answers else 0)
    overrun = 0 if window.exact else max(last / 1e6 - window.end, 0)
    return Tally(started_at, seconds + overrun, requests, histogram.coarse(microseconds), answers, errors, closed)
