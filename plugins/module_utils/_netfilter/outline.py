"""A table's chains, policies, rule labels and set contents: enough to tell our table from a lost or edited one.

nft's own listing differs from what it loaded, and between versions, so the texts cannot be compared.
"""

from __future__ import annotations

import hashlib
import ipaddress
import json
from dataclasses import dataclass, field
from typing import Any

from .model import Interval, merged


@dataclass
class Outline:
    policies: dict[str, str | None] = field(default_factory=dict)
    labels: dict[str, list[str | None]] = field(default_factory=dict)
    sets: dict[str, tuple[Interval, ...]] = field(default_factory=dict)
    dormant: bool = False

    def digest(self) -> str:
        return hashlib.sha256(json.dumps(vars(self), sort_keys=True).encode()).hexdigest()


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
            holds_addresses = item["set"].get("type") in ("ipv4_addr", "ipv6_addr")
            elements = item["set"].get("elem", []) if holds_addresses else []
            outline.sets[item["set"]["name"]] = merged(map(_interval, elements))
    return outline


def _interval(element: Any) -> Interval:
    if isinstance(element, str):
        address = int(ipaddress.ip_address(element))
        return address, address
    if "elem" in element:
        return _interval(element["elem"]["val"])
    if "range" in element:
        return _interval(element["range"][0])[0], _interval(element["range"][1])[0]
    network = ipaddress.ip_network((element["prefix"]["addr"], element["prefix"]["len"]))
    return int(network.network_address), int(network.broadcast_address)
