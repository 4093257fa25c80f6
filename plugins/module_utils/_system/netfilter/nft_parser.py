"""What a native nftables table does to a packet, from nft's JSON. An unknown expression may match or not."""

from __future__ import annotations

import operator
from typing import Any, Iterator, Mapping, Sequence

from . import walk
from .walk import Judged, Match, Packet, Way

# The objects of one table, as `nft --json list table` prints them.
Listing = Sequence[Mapping[str, Any]]

_VERDICTS = {
    "accept": walk.ACCEPT,
    "drop": walk.DROP,
    "reject": walk.DROP,
    "return": walk.RETURN,
    "jump": walk.JUMP,
    "goto": walk.GOTO,
}
_PASSING = ("counter", "log", "mangle", "continue", "masquerade", "notrack", "flow")
# These end their rule where they do not hold.
_CONDITIONS = ("limit", "quota", "meter", "set", "ct count")
_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NFPROTO = {"ip": "ipv4", "ip6": "ipv6"}
_DNAT_PRIORITY = -100


def name_of(listing: Listing) -> str:
    """Its family and its name."""
    return next((f"{item['chain']['family']} {item['chain']['table']}" for item in listing if "chain" in item), "")


def ways_in(listing: Listing, packet: Packet) -> Iterator[Way]:
    """One for each chain that the packet crosses."""
    table = _Table(listing, packet)
    if any("dormant" in item["table"].get("flags", ()) for item in listing if "table" in item):
        return
    for chain in (item["chain"] for item in listing if "chain" in item):
        if "hook" in chain and _crosses(packet, chain):
            policy = f"the policy of {_place(chain, chain['name'])}" if chain.get("policy") == "drop" else None
            yield Way(table.rules_of, chain["name"], policy)


def _crosses(packet: Packet, chain: Mapping[str, Any]) -> bool:
    if packet.hook == walk.LINK:
        guest, devices = packet.sender or packet.receiver, chain.get("dev") or []
        names = [devices] if isinstance(devices, str) else devices
        # An older nft does not name the device.
        is_near = not names or any(one.startswith("veth") or (guest and one == guest.bridge) for one in names)
        return chain["family"] == "bridge" or (chain["hook"] in ("ingress", "egress") and is_near)
    if chain["hook"] != packet.hook or chain["family"] not in (packet.family, "inet"):
        return False
    if chain.get("type") == "nat":
        return packet.meets_nat
    return not (packet.awaits_dnat and chain.get("prio", 0) <= _DNAT_PRIORITY)


def _place(thing: Mapping[str, Any], chain: str) -> str:
    return f"the nftables chain {thing['family']} {thing['table']} {chain}"


class _Table:
    def __init__(self, listing: Listing, packet: Packet) -> None:
        self._packet = packet
        self._rules = [item["rule"] for item in listing if "rule" in item]
        named = [item[kind] for item in listing for kind in ("set", "map") if kind in item]
        # Without its elements, a set may hold anything.
        self._sets = {f"@{one['name']}": one["elem"] for one in named if "elem" in one}

    def rules_of(self, chain: str) -> Iterator[Judged]:
        for rule in self._rules:
            if rule["chain"] == chain:
                yield from self._read(rule["expr"], f"the rule with handle {rule['handle']} in {_place(rule, chain)}")

    def _read(self, statements: Sequence[Any], text: str) -> Iterator[Judged]:
        match: Match = True
        for statement in statements:
            kind, detail = _parts(statement)
            if kind == "match":
                match = walk.all_of([match, self._compare(detail["op"], detail["left"], detail["right"])])
            elif kind in _CONDITIONS:
                match = walk.all_of([match, None])
            elif kind == "vmap" and (entries := self._elements(detail["data"])) is not None:
                for key, verdict in entries:
                    for rule in self._read([verdict], text):
                        yield rule._replace(match=walk.all_of([match, self._compare("==", detail["key"], key)]))
            elif kind in _VERDICTS:
                yield Judged(match, _VERDICTS[kind], text, detail["target"] if kind in ("jump", "goto") else "")
            elif kind == "mangle" and _name_of(detail["key"]) in ("meta mark", "ct mark"):
                yield Judged(match, walk.MARK, text)
            elif kind not in _PASSING:
                yield Judged(walk.all_of([match, None]), walk.UNKNOWN, text)

    def _elements(self, right: Any) -> list[Any] | None:
        kind, detail = _parts(right)
        found = detail if kind == "set" else self._sets.get(right) if isinstance(right, str) else None
        return found if found is None or isinstance(found, list) else [found]

    def _compare(self, op: str, left: Any, right: Any) -> Match:
        # nft leaves out the test for the protocol that a field implies.
        if not all(map(self._has_header, _headers(left))):
            return False
        if op in _ORDER:
            port = self._port(left)
            return None if port is None or not isinstance(right, int) else bool(_ORDER[op](port, right))
        if op not in ("==", "!=", "in", "!"):
            return None
        match = self._equals(left, right, any_bit=op in ("in", "!"))
        return match if op in ("==", "in") else walk.negated(match)

    def _has_header(self, name: str) -> bool:
        packet = self._packet
        others = {"ip", "ip6", "tcp", "udp", "sctp", "icmp", "icmpv6", "esp", "ah"} - {packet.family, packet.protocol}
        return name not in others

    def _equals(self, left: Any, right: Any, any_bit: bool = False) -> Match:
        (kind, detail), (right_kind, right_detail) = _parts(left), _parts(right)
        if right_kind == "elem":
            return self._equals(left, right_detail["val"])
        if right_kind == "set" or str(right).startswith("@"):
            elements = self._elements(right)
            return None if elements is None else walk.any_of(self._equals(left, one) for one in elements)
        if kind == "concat":
            return walk.all_of(map(self._equals, detail, right_detail)) if right_kind == "concat" else None
        if (port := self._port(left)) is not None:
            low, high = right_detail if right_kind == "range" else (right, right)
            return low <= port <= high if isinstance(low, int) and isinstance(high, int) else None
        if (bits := self._bits(left)) is not None:
            wanted = _names(right)
            return None if wanted is None else bool(bits & wanted) if any_bit else bits == wanted
        if _name_of(left) in ("ip saddr", "ip daddr", "ip6 saddr", "ip6 daddr") and right_kind == "prefix":
            return self._is(_name_of(left), f"{right_detail['addr']}/{right_detail['len']}")
        return self._is(_name_of(left), str(right)) if isinstance(right, (str, int)) else None

    def _is(self, name: str, value: str) -> Match:
        packet = self._packet
        if name in ("meta l4proto", "ip protocol", "ip6 nexthdr"):
            return value in (packet.protocol, walk.PROTOCOL_NUMBERS.get(packet.protocol))
        if name in ("meta iif", "meta iifname", "meta oif", "meta oifname"):
            return packet.comes_through(value, name.startswith("meta i"), "*")
        if name in ("ip saddr", "ip daddr", "ip6 saddr", "ip6 daddr"):
            return packet.has_address_in(value, name.endswith("saddr"))
        known = {"meta nfproto": _NFPROTO[packet.family], "meta pkttype": "host"}
        if packet.is_for_the_host is not None:
            known["fib daddr type"] = "local" if packet.is_for_the_host else "unicast"
        return value == known[name] if name in known and not value.isdigit() else None

    def _port(self, left: Any) -> int | None:
        header, dummy, field = _name_of(left).partition(" ")
        ports = {"dport": self._packet.destination_port, "sport": self._packet.source_port}
        return ports.get(field) if header in ("th", self._packet.protocol) else None

    def _bits(self, left: Any) -> set[str] | None:
        kind, detail = _parts(left)
        if kind == "&":
            bits, mask = self._bits(detail[0]), _names(detail[1])
            return None if bits is None or mask is None else bits & mask
        packet = self._packet
        status = {*["confirmed", "seen-reply"] * packet.is_reply, *["dnat"] * packet.had_dnat}
        return {"ct state": {packet.state}, "ct status": status, "tcp flags": packet.tcp_flags}.get(_name_of(left))


def _parts(expression: Any) -> tuple[str, Any]:
    return next(iter(expression.items())) if isinstance(expression, dict) and expression else ("", expression)


def _name_of(left: Any) -> str:
    """Such as "tcp dport"; empty for what is not a plain field."""
    kind, detail = _parts(left)
    if kind == "payload":
        return f"{detail.get('protocol')} {detail.get('field')}"
    if kind == "fib":
        return " ".join(["fib", *sorted(_names(detail.get("flags")) or ()), detail["result"]])
    return f"{kind} {detail['key']}" if kind in ("meta", "ct") else ""


def _headers(left: Any) -> list[str]:
    kind, detail = _parts(left)
    if kind in ("concat", "&"):
        return [header for part in detail for header in _headers(part)]
    return [detail.get("protocol", "")] if kind == "payload" else []


def _names(value: Any) -> set[str] | None:
    """Of flags that are joined; None where one is a number."""
    kind, detail = _parts(value)
    if kind == "|" or isinstance(value, list):
        parts = list(map(_names, detail))
        return None if None in parts else {name for part in parts for name in part or ()}
    return {value} if isinstance(value, str) else set() if value == 0 else None
