"""One iptables rule to the model, by whitelist: a token that nothing here consumes makes the rule untranslatable."""

from __future__ import annotations

import re
from typing import Collection, Iterator

from . import values
from .model import FIELDS, PROTOCOLS, Match, Rule, Verdict

_TOKEN = re.compile(r'\s*(?:"((?:[^"\\]|\\.)*)"|([^\s"]+))(?=\s|\Z)')
_LONG_OPTIONS = {
    "--source": "-s", "--destination": "-d", "--in-interface": "-i", "--out-interface": "-o", "--protocol": "-p",
    "--match": "-m", "--jump": "-j", "--goto": "-g", "--source-port": "--sport", "--destination-port": "--dport",
}  # fmt: skip
# Each match module, with the options of it that we know. Other modules reuse some names with another meaning.
_MODULES = {
    "tcp": ("--sport", "--dport"),
    "udp": ("--sport", "--dport"),
    "multiport": ("--sports", "--dports"),
    "iprange": ("--src-range", "--dst-range"),
    "icmp": ("--icmp-type",),
    "icmp6": ("--icmpv6-type",),
    "conntrack": ("--ctstate",),
    "state": ("--state",),
    "comment": ("--comment",),
}
_MODULE_OF_PROTOCOL = {6: "tcp", 17: "udp", 1: "icmp", 58: "icmp6"}
_REJECTIONS = {
    "ip": {
        "icmp-net-unreachable": "net-unreachable",
        "icmp-host-unreachable": "host-unreachable",
        "icmp-port-unreachable": "port-unreachable",
        "icmp-proto-unreachable": "prot-unreachable",
        "icmp-net-prohibited": "net-prohibited",
        "icmp-host-prohibited": "host-prohibited",
        "icmp-admin-prohibited": "admin-prohibited",
        "tcp-reset": "tcp-reset",
    },
    "ip6": {
        "icmp6-no-route": "no-route",
        "icmp6-adm-prohibited": "admin-prohibited",
        "icmp6-addr-unreachable": "addr-unreachable",
        "icmp6-port-unreachable": "port-unreachable",
        "tcp-reset": "tcp-reset",
    },
}


class Untranslatable(Exception):
    """Its text names the part of the rule at fault."""


def parse_rule(text: str, family: str, user_chains: Collection[str], number: int = 0) -> Rule:
    reader = _RuleReader(family, user_chains)
    tokens = _tokens(text.strip())
    for token in tokens:
        negated = token == "!"
        option = next(tokens, "") if negated else token
        value = next(tokens, None)
        try:
            if value is None:
                raise ValueError(option)
            reader.consume(_LONG_OPTIONS.get(option, option), value, negated)
        except (ValueError, KeyError):
            raise Untranslatable(f"{'! ' if negated else ''}{option} {value or ''}".strip()) from None
    matches = sorted(reader.matches, key=lambda match: FIELDS.index(match.field))
    return Rule(tuple(matches), reader.verdict, tuple(reader.comments), (number, number))


def _tokens(text: str) -> Iterator[str]:
    position = 0
    while position < len(text):
        found = _TOKEN.match(text, position)
        if not found:
            raise Untranslatable("its quoting")
        position = found.end()
        yield found[2] or re.sub(r"\\(.)", r"\1", found[1])


class _RuleReader:
    def __init__(self, family: str, user_chains: Collection[str]) -> None:
        self.matches: list[Match] = []
        self.verdict = Verdict("count")
        self.comments: list[str] = []
        self._family = family
        self._user_chains = user_chains
        self._protocol: int | None = None
        self._known_options: set[str] = set()

    def consume(self, option: str, value: str, negated: bool) -> None:
        if option in ("-s", "-d"):
            self.matches.append(Match(f"{option[1]}addr", negated, values.network(value, self._family)))
        elif option in ("-i", "-o"):
            self.matches.append(Match(f"{option[1]}ifname", negated, names=(values.interface(value),)))
        elif option == "-p":
            self._read_protocol(values.protocol(value), negated)
        elif option in self._known_options:
            self._read_module_option(option, value, negated)
        elif negated:
            raise ValueError(option)
        elif option == "-m":
            self._load(value)
        elif option in ("-j", "-g") and self.verdict.kind == "count":
            self.verdict = self._target(option, value)
        elif option == "--reject-with" and self.verdict.kind == "reject":
            self.verdict = Verdict("reject", _REJECTIONS[self._family][value])
        else:
            raise ValueError(option)

    def _read_protocol(self, number: int, negated: bool) -> None:
        if any(match.field == "protocol" for match in self.matches):
            raise ValueError("a second protocol")
        if number == PROTOCOLS["ipv6-icmp" if self._family == "ip" else "icmp"]:
            raise ValueError("the other family's ICMP")
        self.matches.append(Match("protocol", negated, ((number, number),)))
        if not negated:
            self._protocol = number
            # -p loads its module's options without a -m.
            self._known_options.update(_MODULES.get(_MODULE_OF_PROTOCOL.get(number, ""), ()))

    def _load(self, module: str) -> None:
        in_force = _MODULE_OF_PROTOCOL.get(self._protocol or 0)
        if module in _MODULE_OF_PROTOCOL.values() and module != in_force:
            raise ValueError(module)
        if module == "multiport" and in_force not in ("tcp", "udp"):
            raise ValueError(module)
        self._known_options.update(_MODULES[module])

    def _read_module_option(self, option: str, value: str, negated: bool) -> None:
        if option in ("--sport", "--dport", "--sports", "--dports"):
            self.matches.append(Match(option[2:7], negated, values.ports(value)))
        elif option in ("--src-range", "--dst-range"):
            self.matches.append(Match(f"{option[2]}addr", negated, values.address_range(value, self._family)))
        elif option in ("--ctstate", "--state"):
            self.matches.append(Match("state", names=values.states(value, negated)))
        elif option in ("--icmp-type", "--icmpv6-type"):
            numbers = values.icmp_type(value, self._family)
            # "Not this type and code" is an either-or, which one nftables rule cannot say.
            if negated and len(numbers) != 1:
                raise ValueError(value)
            for field, number in zip(("type", "code"), numbers):
                self.matches.append(Match(field, negated, ((number, number),)))
        elif negated:
            raise ValueError(option)
        else:
            self.comments.append(value)

    def _target(self, option: str, target: str) -> Verdict:
        if target in self._user_chains:
            return Verdict("jump" if option == "-j" else "goto", target)
        if option == "-j" and target in ("ACCEPT", "DROP", "RETURN"):
            return Verdict(target.lower())
        if option == "-j" and target == "REJECT":
            return Verdict("reject", "port-unreachable")
        raise ValueError(target)
