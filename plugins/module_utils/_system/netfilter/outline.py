"""A table's chains, policies, rule labels and set contents: enough to tell our table from a lost or edited one.

nft's own listing differs from what it loaded, and between versions, so the texts cannot be compared.
"""

from __future__ import annotations

import hashlib
import ipaddress
import json
from typing import Any, Sequence

from .intervals import Box, Interval, merged

# Our own, in the families ip and ip6.
TABLE = "hotpath"
# How the name of a table begins that closes a few ports for another switch. Its own service keeps it loaded.
GUARD = "hotpath_"
# How the name of a set begins that packets fill. Not every nft lists the flag that would tell.
LIVE = "live_"

_OUR_TYPES = ("ipv4_addr", "ipv6_addr", "inet_service")


class Outline:
    def __init__(self) -> None:
        self.policies: dict[str, str | None] = {}
        self.labels: dict[str, list[str | None]] = {}
        self.sets: dict[str, Sequence[Interval | Box]] = {}
        self.dormant = False

    def digest(self) -> str:
        return hashlib.sha256(json.dumps(vars(self), sort_keys=True).encode()).hexdigest()


def removal(family: str) -> str:
    """Declaring the table first lets the deletion succeed where there is none."""
    return f"table {family} {TABLE}\ndelete table {family} {TABLE}\n"


def of_listing(listing: list[dict[str, Any]]) -> Outline:
    """From the objects that `nft -j list table` prints."""
    outline = Outline()
    for item in listing:
        if "table" in item:
            outline.dormant = "dormant" in item["table"].get("flags", [])
        elif "chain" in item:
            outline.policies[item["chain"]["name"]] = item["chain"].get("policy")
        elif "rule" in item:
            outline.labels.setdefault(item["rule"]["chain"], []).append(item["rule"].get("comment"))
        elif "set" in item:
            types = item["set"].get("type")
            readable = all(one in _OUR_TYPES for one in (types if isinstance(types, list) else [types]))
            elements = item["set"].get("elem", []) if readable and not item["set"]["name"].startswith(LIVE) else []
            outline.sets[item["set"]["name"]] = contents([_box(element) for element in elements])
    return outline


def contents(boxes: Sequence[Box]) -> Sequence[Interval | Box]:
    """The same for a set however it is ordered, and whether it holds a range or each address in it."""
    return merged(box[0] for box in boxes) if all(len(box) == 1 for box in boxes) else sorted(boxes)


def _box(element: Any) -> Box:
    if isinstance(element, dict) and "elem" in element:
        return _box(element["elem"]["val"])
    return tuple(map(_interval, element["concat"] if isinstance(element, dict) and "concat" in element else [element]))


def _interval(element: Any) -> Interval:
    if element == "*":
        return -1, -1
    if not isinstance(element, dict):
        value = element if isinstance(element, int) else int(ipaddress.ip_address(element))
        return value, value
    if "range" in element:
        return _interval(element["range"][0])[0], _interval(element["range"][1])[0]
    start, length = element["prefix"]["addr"], element["prefix"]["len"]
    bits = 16 if isinstance(start, int) else ipaddress.ip_address(start).max_prefixlen
    low = _interval(start)[0]
    return low, low + (1 << bits - length) - 1
