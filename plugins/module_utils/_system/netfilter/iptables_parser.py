"""What the rules of an iptables table do to a packet. An option that we do not know may match or not."""

from __future__ import annotations

import re
from typing import Iterable, Iterator

from . import engines, walk
from .dump import Table
from .rule_parser import Option, Rule, parse
from .walk import Judged, Match, Packet, Way

_VERDICTS = {"ACCEPT": walk.ACCEPT, "DROP": walk.DROP, "REJECT": walk.DROP, "RETURN": walk.RETURN}
_VERDICTS.update(MARK=walk.MARK, CONNMARK=walk.MARK)
_PASSING = {"", "AUDIT", "CHECKSUM", "CLASSIFY", "CONNSECMARK", "CT", "DSCP", "LOG", "MASQUERADE", "NFLOG", "NOTRACK"}
_PASSING |= {"SECMARK", "SET", "TCPMSS", "TOS", "TRACE", "TTL", "HL", "ULOG"}
# These decide nothing but by their options.
_PLAIN_MATCHES = ("tcp", "udp", "sctp", "multiport", "conntrack", "state", "comment", "addrtype", "pkttype")
_TCP_FLAGS = {"fin", "syn", "rst", "psh", "ack", "urg"}


def way_in(table: Table, packet: Packet, command: str) -> Way:
    """A container's packet meets the owner's rules only: Docker's own let it through, and go with its bridge."""
    prefix = command if table.name == "filter" else f"{command} -t {table.name}"
    start, has_guest = packet.hook.upper(), bool(packet.sender or packet.receiver)
    chains, policy = table.rules, table.policies.get(start)
    if has_guest and start == "FORWARD":
        forward = chains.get(start, [])
        if jumps := [place for place, text in enumerate(forward) if engines.has_chain(parse(text).target)]:
            chains, policy = {**chains, start: forward[: jumps[-1] + 1]}, None

    def rules_of(chain: str) -> Iterator[Judged]:
        for text in chains.get(chain, []):
            rule = parse(text)
            if (verdict := _verdict(rule, table, packet)) and not (has_guest and engines.has_rule(rule, table.name)):
                yield Judged(_match_of(rule.matches, packet), verdict, f"{prefix} -A {chain} {text}", rule.target)

    return Way(rules_of, start, f"{prefix} -P {start} DROP" if policy == "DROP" else None)


def chains_behind(table: Table, *starts: str) -> set[str]:
    """With these themselves."""
    found, new = set(starts), set(starts)
    while new:
        targets = {parse(text).target for chain in new for text in table.rules.get(chain, [])}
        new = {one for one in targets - found if table.policies.get(one) == "-"}
        found |= new
    return found


def _verdict(rule: Rule, table: Table, packet: Packet) -> str | None:
    # A jail of fail2ban's is empty until it bans a client of the container's.
    if bool(packet.sender) != bool(packet.receiver) and rule.target.startswith(("f2b-", "fail2ban-")):
        return walk.UNKNOWN
    if table.policies.get(rule.target) == "-":
        return walk.GOTO if rule.is_goto else walk.JUMP
    return None if rule.target in _PASSING else _VERDICTS.get(rule.target, walk.UNKNOWN)


def _match_of(options: Iterable[Option], packet: Packet) -> Match:
    matches = ((one, _option(one.name, one.value, packet)) for one in options)
    return walk.all_of(walk.negated(match) if one.negated else match for one, match in matches)


def _option(option: str, value: str, packet: Packet) -> Match:
    words = set(value.lower().split(","))
    if option == "--comment":
        return True
    if option == "-m":
        return True if value in _PLAIN_MATCHES else None
    if option == "-p":
        return value in ("all", packet.protocol, walk.PROTOCOL_NUMBERS.get(packet.protocol))
    if option in ("-i", "-o"):
        return packet.comes_through(value, option == "-i", "+")
    if option in ("-s", "-d"):
        return packet.has_address_in(value, option == "-s")
    if option in ("--dport", "--dports"):
        return _has_port(packet.destination_port, value)
    if option in ("--sport", "--sports"):
        return _has_port(packet.source_port, value)
    if option == "--ports":
        return walk.any_of(_has_port(port, value) for port in (packet.destination_port, packet.source_port))
    if option in ("--ctstate", "--state"):
        return packet.state in words or (packet.had_dnat and "dnat" in words)
    if option == "--tcp-flags" and value.count(" ") == 1:
        mask, wanted = (_flags(part) for part in value.split())
        return packet.tcp_flags & mask == wanted
    if option == "--dst-type" and packet.is_for_the_host is not None:
        return ("local" if packet.is_for_the_host else "unicast") in words
    if option == "--pkt-type":
        return value == "unicast"
    # A fragment, or a packet with a routing header.
    return False if option in ("-f", "--rt-type") else None


def _flags(names: str) -> set[str]:
    return _TCP_FLAGS if names == "ALL" else set(names.lower().split(",")) - {"none"}


def _has_port(port: int | None, ranges: str) -> Match:
    if port is None or not re.fullmatch(r"\d{1,5}([:,]\d{1,5})*", ranges, re.ASCII):
        return None
    ends = [one.split(":") for one in ranges.split(",")]
    return any(int(one[0]) <= port <= int(one[-1]) for one in ends)
