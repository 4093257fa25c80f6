"""The targets that we translate. Each function raises ValueError for what we cannot carry over exactly."""

from __future__ import annotations

from typing import Mapping

from . import values
from .model import ALL_BITS, NAT_KINDS, TCP, UDP, Verdict

_NAT_FLAGS = {"--random": "random", "--random-fully": "fully-random", "--persistent": "persistent"}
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

# Each target's options, with the number of values that each takes.
TARGETS: dict[str, dict[str, int]] = {
    "ACCEPT": {},
    "DROP": {},
    "RETURN": {},
    "REJECT": {"--reject-with": 1},
    "LOG": {"--log-prefix": 1, "--log-level": 1, **dict.fromkeys(_LOG_FLAGS, 0)},
    "DNAT": {"--to-destination": 1, "--random": 0, "--persistent": 0},
    "SNAT": {"--to-source": 1, **dict.fromkeys(_NAT_FLAGS, 0)},
    "MASQUERADE": {"--to-ports": 1, "--random": 0, "--random-fully": 0},
    "REDIRECT": {"--to-ports": 1, "--random": 0},
    "NOTRACK": {},
    "CT": {"--notrack": 0},
    "MARK": {"--set-xmark": 1, "--set-mark": 1},
    "CONNMARK": {
        "--set-xmark": 1,
        "--set-mark": 1,
        "--save-mark": 0,
        "--restore-mark": 0,
        "--nfmask": 1,
        "--ctmask": 1,
    },
}


def verdict(target: str, options: Mapping[str, str], protocol: int | None, family: str) -> Verdict:
    if target == "REJECT":
        return _reject(options.get("--reject-with"), protocol, family)
    if target == "LOG":
        return _log(options)
    if target in ("MARK", "CONNMARK"):
        return _mark(target.lower(), options)
    if target.lower() in NAT_KINDS:
        return _nat(target.lower(), options, protocol, family)
    if target == "CT" and not options:
        raise ValueError(target)
    return Verdict("notrack" if target == "CT" else target.lower())


def _reject(answer: str | None, protocol: int | None, family: str) -> Verdict:
    if answer == "tcp-reset" and protocol == TCP:
        return Verdict("reject", answer)
    if answer is not None and answer not in _REJECTIONS[family]:
        raise ValueError(answer)
    return Verdict("reject", _REJECTIONS[family][answer] if answer else "port-unreachable")


def _log(options: Mapping[str, str]) -> Verdict:
    prefix = options.get("--log-prefix", "")
    # nft has no way to escape a quote.
    if '"' in prefix or not prefix.isprintable() or len(prefix) > 127:
        raise ValueError(prefix)
    given = options.get("--log-level", "4")
    name = given if given in _LOG_LEVELS else _LOG_LEVELS[values.number(given, 7)]
    level = [] if name == "warn" else [f"level {name}"]
    return Verdict("log", prefix, (*level, *(words for name, words in _LOG_FLAGS.items() if name in options)))


def _mark(kind: str, options: Mapping[str, str]) -> Verdict:
    actions = options.keys() - {"--nfmask", "--ctmask"}
    packet, connection = (values.bits(options.get(name, str(ALL_BITS))) for name in ("--nfmask", "--ctmask"))
    if actions == {"--save-mark"}:
        return Verdict("save_mark", value=packet, mask=connection)
    if actions == {"--restore-mark"}:
        return Verdict("restore_mark", value=connection, mask=packet)
    if len(options) != 1 or not actions:
        raise ValueError(options)
    value, mask = values.masked(*options.values())
    return Verdict(kind, value=value, mask=mask | value if "--set-mark" in options else mask)


def _nat(kind: str, options: Mapping[str, str], protocol: int | None, family: str) -> Verdict:
    if kind in ("dnat", "snat"):
        addresses, ports = values.nat_destination(
            options.get("--to-destination", options.get("--to-source", "")), family
        )
    else:
        addresses, ports = None, values.port_range(options["--to-ports"], "-") if "--to-ports" in options else None
    if ports and (protocol not in (TCP, UDP) or ports[0] == 0):
        raise ValueError(ports)
    flags = tuple(word for name, word in _NAT_FLAGS.items() if name in options)
    return Verdict(kind, options=flags, addresses=addresses, ports=ports)
