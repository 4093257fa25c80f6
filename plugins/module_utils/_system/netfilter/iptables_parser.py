"""What the rules of an iptables table do to a packet. An option that we do not know may match or not."""

from __future__ import annotations

import re
from typing import Iterable, Iterator

from . import rule_parser, walk
from .dump import Table
from .walk import Fate, Match, Packet, Rule

_VERDICTS = {"ACCEPT": walk.ACCEPT, "DROP": walk.DROP, "REJECT": walk.DROP, "RETURN": walk.RETURN}
_PASSING = {"", "AUDIT", "CHECKSUM", "CLASSIFY", "CONNMARK", "CONNSECMARK", "DSCP", "LOG", "MARK", "NFLOG", "SECMARK"}
_PASSING |= {"SET", "TCPMSS", "TOS", "TTL", "HL", "ULOG"}
# These decide nothing but by their options.
_PLAIN_MATCHES = ("tcp", "udp", "sctp", "multiport", "conntrack", "state", "comment", "addrtype", "pkttype")
_TCP_FLAGS = {"fin", "syn", "rst", "psh", "ack", "urg"}


def fate_in(table: Table, packet: Packet, command: str) -> Fate:
    prefix = command if table.name == "filter" else f"{command} -t {table.name}"

    def rules_of(chain: str) -> Iterator[Rule]:
        for text in table.rules.get(chain, []):
            rule = rule_parser.parse(text)
            kind, target = walk.GOTO if rule.is_goto else walk.JUMP, rule.target
            is_chain = table.policies.get(target) == "-"
            if is_chain or target not in _PASSING:
                verdict = kind if is_chain else _VERDICTS.get(target, walk.UNKNOWN)
                yield Rule(match_of(rule.matches, packet), verdict, f"{prefix} -A {chain} {text}", target)

    start = packet.hook.upper()
    return walk.follow(rules_of, start, f"{prefix} -P {start} DROP" if table.policies.get(start) == "DROP" else None)


def forward_restrictions(table: Table) -> list[str]:
    """The owner's rules that may stop a container's packets before Docker's own accept them."""
    forward = table.rules.get("FORWARD", [])
    dockers = [place for place, text in enumerate(forward) if rule_parser.target_of(text).startswith("DOCKER")]
    waiting = [("FORWARD", forward[: dockers[-1] + 1] if dockers else forward)]
    found, seen = [], set()
    while waiting:
        chain, rules = waiting.pop(0)
        for text in rules:
            target = rule_parser.target_of(text)
            # A jail of fail2ban's is empty until it bans someone.
            if table.policies.get(target) != "-" or target.startswith(("f2b-", "fail2ban-")):
                found += [] if target in (*_PASSING, "ACCEPT", "RETURN") else [f"-A {chain} {text}"]
            elif target not in seen and (target == "DOCKER-USER" or not target.startswith("DOCKER")):
                seen.add(target)
                waiting.append((target, table.rules.get(target, [])))
    return found


def match_of(options: Iterable[rule_parser.Option], packet: Packet) -> Match:
    matches = ((one, _option(one.name, " ".join(one.values), packet)) for one in options)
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
        return walk.has_address_in(value)
    if option in ("--dport", "--dports"):
        return _has_port(packet.destination_port, value)
    if option in ("--sport", "--sports"):
        return _has_port(packet.source_port, value)
    if option == "--ports":
        return walk.any_of(_has_port(port, value) for port in (packet.destination_port, packet.source_port))
    if option in ("--ctstate", "--state"):
        return packet.state in words
    if option == "--tcp-flags" and value.count(" ") == 1:
        mask, wanted = (_flags(part) for part in value.split())
        return packet.tcp_flags & mask == wanted
    if option == "--dst-type" and packet.hook == "input":
        return "local" in words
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
