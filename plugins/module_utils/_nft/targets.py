"""The targets that decide where a packet goes next, or take note of it."""

from __future__ import annotations

from typing import ClassVar, Mapping

from . import values
from .declarations import Declarations
from .extension import Reading, Verdict
from .model import HEADERS, ICMP, TCP

_LOG_FLAGS = {
    "--log-tcp-sequence": "flags tcp sequence",
    "--log-tcp-options": "flags tcp options",
    "--log-ip-options": "flags ip options",
    "--log-uid": "flags skuid",
    "--log-macdecode": "flags ether",
}
_LOG_LEVELS = ("emerg", "alert", "crit", "err", "warn", "notice", "info", "debug")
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


class Reject(Verdict, has_memory=False):
    options: ClassVar = {"REJECT": {"--reject-with": 1}}
    fate, is_final, only_in_table = "drop", True, "filter"

    @classmethod
    def parse(cls, target: str, options: Mapping[str, str], reading: Reading) -> Verdict:
        answer, known = options.get("--reject-with"), _REJECTIONS[reading.family]
        if answer == "tcp-reset" and reading.protocol == TCP:
            return cls("tcp reset")
        if answer is not None and answer not in known:
            raise ValueError(answer)
        return cls(f"{HEADERS[ICMP[reading.family]]} type {known[answer] if answer else 'port-unreachable'}")

    def text(self, table: Declarations) -> str:
        return f"reject with {self.argument}"


class Log(Verdict, has_memory=False):
    options: ClassVar = {"LOG": {"--log-prefix": 1, "--log-level": 1, **dict.fromkeys(_LOG_FLAGS, 0)}}
    only_watches = True

    @classmethod
    def parse(cls, target: str, options: Mapping[str, str], reading: Reading) -> Verdict:
        prefix = options.get("--log-prefix", "")
        # nft has no way to escape a quote.
        if '"' in prefix or not prefix.isprintable() or len(prefix) > 127:
            raise ValueError(prefix)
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


class Notrack(Verdict, has_memory=False):
    options: ClassVar = {"NOTRACK": {}, "CT": {"--notrack": 0}}
    keyword, only_in_table = "notrack", "raw"

    @classmethod
    def parse(cls, target: str, options: Mapping[str, str], reading: Reading) -> Verdict:
        if target == "CT" and not options:
            raise ValueError(target)
        return cls()
