"""The targets that decide where a packet goes next, take note of it, or rewrite its connection."""

from __future__ import annotations

from typing import ClassVar, Mapping

from ..model import Declarations, Reading, Verdict, span
from ..protocols import HEADERS, ICMP, TCP, UDP
from . import values
from .ip_matches import address

_LOG_FLAGS = {
    "--log-tcp-sequence": "flags tcp sequence",
    "--log-tcp-options": "flags tcp options",
    "--log-ip-options": "flags ip options",
    "--log-uid": "flags skuid",
    "--log-macdecode": "flags ether",
}
_LOG_LEVELS = ("emerg", "alert", "crit", "err", "warn", "notice", "info", "debug")
_NFLOG_WORDS = {"--nflog-size": "snaplen", "--nflog-threshold": "queue-threshold"}
_ASSUMED_MSS = {"ip": 536, "ip6": 1220}
_REJECTIONS = {
    "ip": {
        "icmp-net-unreachable": "net-unreachable",
        "icmp-host-unreachable": "host-unreachable",
        "icmp-port-unreachable": "port-unreachable",
        "icmp-proto-unreachable": "prot-unreachable",
        "icmp-net-prohibited": "net-prohibited",
        "icmp-host-prohibited": "host-prohibited",
        "icmp-admin-prohibited": "admin-prohibited",
    },
    "ip6": {
        "icmp6-no-route": "no-route",
        "icmp6-adm-prohibited": "admin-prohibited",
        "icmp6-addr-unreachable": "addr-unreachable",
        "icmp6-port-unreachable": "port-unreachable",
        "icmp6-policy-fail": "policy-fail",
        "icmp6-reject-route": "reject-route",
    },
}
_NAT_FLAGS = {"--random": "random", "--random-fully": "fully-random", "--persistent": "persistent"}


class Accept(Verdict, has_memory=False):
    options: ClassVar = {"ACCEPT": {}}
    keyword, fate, is_final = "accept", "accept", True


class Drop(Verdict, has_memory=False):
    options: ClassVar = {"DROP": {}}
    keyword, fate, is_final = "drop", "drop", True


class Return(Verdict, has_memory=False):
    options: ClassVar = {"RETURN": {}}
    keyword, is_final = "return", True


class Jump(Verdict, has_memory=False):
    keyword, calls = "jump", True


class Goto(Verdict, has_memory=False):
    keyword, calls, is_final = "goto", True, True


class Count(Verdict, has_memory=False):
    """Of a rule without a target."""

    keyword, only_watches = "counter", True


class Continue(Verdict, has_memory=False):
    """Of a rule of our own whose matches do the work."""

    keyword, only_watches = "continue", True


class Reject(Verdict, has_memory=False):
    options: ClassVar = {"REJECT": {"--reject-with": 1}}
    keyword, fate, is_final, only_in_table = "reject with", "drop", True, "filter"

    @classmethod
    def parse(cls, target: str, options: Mapping[str, str], reading: Reading) -> Verdict:
        answer, known = options.get("--reject-with"), _REJECTIONS[reading.family]
        if answer == "tcp-reset" and reading.protocol == TCP:
            return cls("tcp reset")
        if answer is not None and answer not in known:
            raise ValueError(answer)
        return cls(f"{HEADERS[ICMP[reading.family]]} type {known[answer] if answer else 'port-unreachable'}")


class Log(Verdict, has_memory=False):
    options: ClassVar = {"LOG": {"--log-prefix": 1, "--log-level": 1, **dict.fromkeys(_LOG_FLAGS, 0)}}
    only_watches = True

    @classmethod
    def parse(cls, target: str, options: Mapping[str, str], reading: Reading) -> Verdict:
        prefix = _log_prefix(options.get("--log-prefix", ""), 127)
        given = options.get("--log-level", "4")
        name = given if given in _LOG_LEVELS else _LOG_LEVELS[values.number(given, 7)]
        level = [] if name == "warn" else [f"level {name}"]
        return cls(prefix, (*level, *(words for name, words in _LOG_FLAGS.items() if name in options)))

    def text(self, table: Declarations) -> str:
        prefix = self.argument
        # nft reads a $ in a log prefix as a variable, but not within the value of one.
        if "$" in prefix:
            prefix = "$" + table.name(prefix, "log_prefix", lambda name: [f'define {name} = "{self.argument}"'])
        return " ".join(["log", *[f'prefix "{prefix}"'] * bool(prefix), *self.flags])


class Nflog(Log, has_memory=False):
    # The kernel ignores --nflog-range.
    options: ClassVar = {"NFLOG": dict.fromkeys(("--nflog-prefix", "--nflog-group", "--nflog-range", *_NFLOG_WORDS), 1)}

    @classmethod
    def parse(cls, target: str, options: Mapping[str, str], reading: Reading) -> Verdict:
        group = f"group {values.number(options.get('--nflog-group', '0'), 65535)}"
        rest = (
            f"{word} {values.number(options[name], 65535)}" for name, word in _NFLOG_WORDS.items() if name in options
        )
        return cls(_log_prefix(options.get("--nflog-prefix", ""), 63), (group, *rest))


class SetMss(Verdict, has_memory=False):
    """Both sides only ever lower the segment size that a SYN offers."""

    options: ClassVar = {"TCPMSS": {"--set-mss": 1, "--clamp-mss-to-pmtu": 0}}

    @classmethod
    def parse(cls, target: str, options: Mapping[str, str], reading: Reading) -> Verdict:
        if len(options) != 1 or reading.protocol != TCP:
            raise ValueError(options)
        if "--set-mss" not in options:
            return cls("rt mtu")
        # nftables cannot add the option to a SYN that lacks it. That matters only below what TCP then assumes.
        return cls(str(values.number(options["--set-mss"], 65515, least=_ASSUMED_MSS[reading.family])))

    def text(self, table: Declarations) -> str:
        # For an MTU above 65,535, as loopback has, the kernel answers 536. No real IPv6 path is that narrow.
        guard = "rt mtu != 536 " * (self.argument == "rt mtu" and table.family == "ip6")
        return f"{guard}tcp option maxseg size set {self.argument}"


class Notrack(Verdict, has_memory=False):
    options: ClassVar = {"NOTRACK": {}, "CT": {"--notrack": 0}}
    keyword, only_in_table = "notrack", "raw"

    @classmethod
    def parse(cls, target: str, options: Mapping[str, str], reading: Reading) -> Verdict:
        if target == "CT" and not options:
            raise ValueError(target)
        return cls()


def _log_prefix(text: str, longest: int) -> str:
    # nft has no way to escape a quote.
    if '"' in text or not text.isprintable() or len(text) > longest:
        raise ValueError(text)
    return text


class Nat(Verdict, has_memory=False):
    """It is connection tracking that remembers the outcome."""

    fate, is_final, only_in_table, of_connection = "accept", True, "nat", "addresses"

    @classmethod
    def parse(cls, target: str, options: Mapping[str, str], reading: Reading) -> Verdict:
        if "--to-ports" in cls.options[target]:
            addresses, ports = None, values.port_range(options["--to-ports"], "-") if "--to-ports" in options else None
        else:
            destination = options.get("--to-destination", options.get("--to-source", ""))
            addresses, ports = values.nat_destination(destination, reading.family)
        if ports and (reading.protocol not in (TCP, UDP) or ports[0] == 0):
            raise ValueError(ports)
        flags = tuple(word for name, word in _NAT_FLAGS.items() if name in options)
        return cls(flags=flags, addresses=addresses, ports=ports)

    def text(self, table: Declarations) -> str:
        form = "[{}]" if table.family == "ip6" else "{}"
        where = "-".join(form.format(address(end, table.family)) for end in dict.fromkeys(self.addresses or ()))
        where += f":{span(self.ports)}" if self.ports else ""
        return " ".join(filter(None, [self.keyword, where and f"to {where}", ",".join(self.flags)]))


class Dnat(Nat, has_memory=False):
    options: ClassVar = {"DNAT": {"--to-destination": 1, "--random": 0, "--persistent": 0}}
    keyword = "dnat"


class Snat(Nat, has_memory=False):
    options: ClassVar = {"SNAT": {"--to-source": 1, **dict.fromkeys(_NAT_FLAGS, 0)}}
    keyword = "snat"


class Masquerade(Nat, has_memory=False):
    options: ClassVar = {"MASQUERADE": {"--to-ports": 1, "--random": 0, "--random-fully": 0}}
    keyword = "masquerade"


class Redirect(Nat, has_memory=False):
    options: ClassVar = {"REDIRECT": {"--to-ports": 1, "--random": 0}}
    keyword = "redirect"
