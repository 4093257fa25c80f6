"""What is kept of one answer to the probe. Its body may be large or secret, so only facts about that are.

A fact is a place in the body, and a digest of what stands there. The digest has only eight bits, so that it does not
give a secret away. Only the outermost keys are named, since inner ones may be data.
"""

from __future__ import annotations

import json
import re
import time
import zlib
from collections import defaultdict, deque
from dataclasses import dataclass
from typing import Any, Iterable, Iterator

MAX_BYTES = 2**18
SHAPE = "?"
# A field or a line takes two.
_MOST_PLACES = 1000
# Other keys are data, such as a user's number.
_NAME = re.compile(r"(?=.{1,40}$)[A-Za-z_][A-Za-z_-]*[0-9]{0,2}[A-Za-z_-]*")
_MOST_NAMES = 200


@dataclass(frozen=True)
class Reply:
    status: int
    size: int
    as_expected: bool
    facts: frozenset[str]
    # As in Habits.
    closes: bool = False
    hangs_up: bool = False

    @property
    def good(self) -> bool:
        return 200 <= self.status < 300


def scan(chunks: Iterable[bytes], expect: str) -> tuple[int, bool, frozenset[str]]:
    """A body's size, whether it holds the text, and what its beginning says."""
    wanted = expect.encode()
    size, found, tail, head = 0, not wanted, b"", b""
    for chunk in chunks:
        size += len(chunk)
        head += chunk[: MAX_BYTES - len(head)]
        if not found:
            tail = tail[-len(wanted) :] + chunk
            found = wanted in tail
    return size, found, facts_of(head)


def seconds_left(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError("timed out")
    return left


def facts_of(body: bytes) -> frozenset[str]:
    """Each is PLACE=DIGEST. A place that ends in SHAPE has the kinds of values there, and the names of their fields."""
    try:
        found = _in_json(json.loads(body))
    except (ValueError, RecursionError):
        found = _in_text(body)
    places: dict[str, set[object]] = defaultdict(set)
    for place, value in found:
        if place in places or len(places) < _MOST_PLACES:
            places[place].add(value)
    return frozenset(f"{place}={_digest(sorted(map(ascii, values))) % 256:02x}" for place, values in places.items())


def _digest(value: object) -> int:
    return zlib.crc32(ascii(value).encode())


def _in_json(document: Any) -> Iterator[tuple[str, object]]:
    """The outer fields first. The items of a list share their places, so their order and number do not count."""
    queue = deque([("$", document)])
    while queue:
        place, value = queue.popleft()
        if isinstance(value, dict):
            names = {key for key in value if _NAME.fullmatch(key)} if len(value) <= _MOST_NAMES else set()
            yield place + SHAPE, tuple(sorted(names))
            for key in sorted(value):
                name = "*" if key not in names else key if place == "$" else f"#{_digest(key) % 4096:03x}"
                queue.append((f"{place}.{name}", value[key]))
        elif isinstance(value, list):
            yield place + SHAPE, "list"
            queue.extend((f"{place}[]", item) for item in value)
        else:
            yield place + SHAPE, "number" if type(value) in (int, float) else type(value).__name__
            yield place, value


def _in_text(body: bytes) -> Iterator[tuple[str, object]]:
    yield "body", body
    for number, text in enumerate(body.splitlines()[:_MOST_PLACES], 1):
        yield f"line-{number}", text
        # Times and identifiers have digits.
        yield f"line-{number}{SHAPE}", tuple(word for word in re.findall(rb"[\w-]+", text) if word.isalpha())
