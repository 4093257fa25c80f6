"""A weighted mix of requests, and the order in which to send them."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from functools import reduce
from typing import Any, Mapping, Sequence

from ..._core.errors import Refusal
from .request import MAX_BODY_BYTES, HttpRequest, request_of

MAX_REQUESTS = 100
_KEYS = ("path", "weight", "method", "headers", "body", "expect")
_TURNS = 1000


@dataclass(frozen=True)
class Mix:
    requests: Sequence[HttpRequest] = ()
    weights: Sequence[float] = ()

    @property
    def body_bytes(self) -> int:
        return sum(len(request.body or b"") for request in self.requests)

    @property
    def secret(self) -> str:
        """For a message, the first header that may be one. Empty if there is none."""
        return next((f"The header {name}" for request in self.requests for name in request.secret_headers), "")

    def order(self) -> list[int]:
        """Indexes to go round, spread evenly so that a short run has the proportions too."""
        counts = [max(round(_TURNS * weight / sum(self.weights)), 1) for weight in self.weights]
        common = reduce(math.gcd, counts)
        turns = [((turn + 0.5) / count, index) for index, count in enumerate(counts) for turn in range(count // common)]
        return [index for dummy, index in sorted(turns)]

    def without_secrets(self) -> list[dict[str, Any]]:
        return [
            {**request.without_secrets(), "weight": weight, **({"expect": request.expect} if request.expect else {})}
            for request, weight in zip(self.requests, self.weights)
        ]


def mix_of(options: Mapping[str, Any]) -> Mix:
    base, entries = request_of(options), entries_of(options["requests"])
    if not entries:
        return Mix([base], [1])
    requests, weights = [], []
    for number, entry in enumerate(entries, 1):
        try:
            requests.append(_request(entry, base.origin, options))
            weights.append(_weight(entry.get("weight", 1)))
        except Refusal as refusal:
            raise Refusal(f"In entry {number} of requests: {refusal}") from None
    mix = Mix(requests, weights)
    if mix.body_bytes > MAX_BODY_BYTES:
        raise Refusal(f"The bodies have {mix.body_bytes} bytes, and the limit is {MAX_BODY_BYTES}. Send smaller ones.")
    return mix


def entries_of(typed: object) -> list[Any]:
    try:
        # As from -e name=value.
        entries = json.loads(typed) if isinstance(typed, str) and typed else typed or []
    except ValueError:
        entries = None
    if not isinstance(entries, list):
        raise Refusal("requests must be a list, such as [{path: /a, weight: 3}, {path: /b, weight: 1}].")
    if len(entries) > MAX_REQUESTS:
        raise Refusal(
            f"requests has {len(entries)} entries, and the limit is {MAX_REQUESTS}. Keep the most common ones."
        )
    return entries


def _request(entry: object, origin: str, options: Mapping[str, Any]) -> HttpRequest:
    if not isinstance(entry, dict) or set(entry) - set(_KEYS):
        raise Refusal(f"write it as a mapping with no other keys than {', '.join(_KEYS)}.")
    given = {key: value for key, value in entry.items() if value is not None}
    path, headers = given.get("path"), given.get("headers", {})
    if not isinstance(path, str) or not path.startswith("/"):
        raise Refusal("path must begin with a slash. The scheme and the host come from url.")
    if not all(isinstance(given.get(key, ""), str) for key in ("method", "expect")):
        raise Refusal("method and expect must be text. Put them in quotes.")
    if not isinstance(headers, dict):
        raise Refusal("write headers as {Name: value}.")
    own = {str(name).lower() for name in headers}
    shared = {name: value for name, value in (options["headers"] or {}).items() if name.lower() not in own}
    # The shared body belongs to the shared method.
    inherited = {**options, "body": None} if "method" in given else options
    return request_of({**inherited, **given, "url": origin + path, "headers": {**shared, **headers}})


def _weight(typed: object) -> float:
    try:
        weight = float(str(typed))
    except ValueError:
        weight = 0
    if not 0 < weight <= 1e12:
        raise Refusal("weight must be a number above 0, and at most 1e12.")
    return weight
