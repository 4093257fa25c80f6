"""Exempts a server's TCP ports from connection tracking, and keeps the fate of its connections.

An exempt packet has no state, so it is sent to a copy of each chain that is made for the state that it would have had:

- A SYN is new.
- Any other packet to the ports is established if the chain would have let its SYN in. If not, it belongs to no
  connection: it is new or invalid, as tracking would have it.
- A packet from the ports is established.
- An ICMP error that quotes a packet of these ports is related.

Loopback, forwarded traffic and packets with flags that no such connection has all stay tracked.
"""

from __future__ import annotations

from typing import Iterable, Iterator, NamedTuple, Sequence

from .model import (
    ACK,
    CONNMARK_KINDS,
    FIN,
    ICMP,
    NAT_KINDS,
    PSH,
    RST,
    SYN,
    TCP,
    URG,
    Chain,
    Interval,
    Match,
    Rule,
    Verdict,
    complement,
    exactly,
    merged,
    overlap,
)
from .specialise import Specialiser

_FLAGS_MASK = FIN | SYN | RST | ACK | URG
_OPENING = (SYN, SYN | URG)
_ONGOING = (ACK, ACK | URG)
_CLOSING = (FIN | ACK, FIN | ACK | URG, RST, RST | ACK)
_ICMP_ERRORS = {"ip": ((3, 5), (11, 12)), "ip6": ((1, 4),)}
_INBOUND_HOOKS = ("prerouting", "input")
_OUTBOUND_HOOKS = ("output", "postrouting")
_ALL_PORTS = ((0, 65535),)


class _Packets(NamedTuple):
    """A kind of exempt packet, and what is known of each."""

    name: str
    inbound: bool
    protocol: int
    # The port, or the ICMP type.
    key: Match
    # Empty where unknown.
    flags: tuple[int, ...] = ()
    state: str = ""

    def knows(self, match: Match) -> bool | None:
        if match.field == "state":
            return self.state in match.names if self.state else None
        answer = self._meets(match)
        return None if answer is None else answer != match.negated

    def _meets(self, match: Match) -> bool | None:
        field = match.field
        if field == "nat":
            return False if self.state else None
        if field == "fragment" or (field == ("iifname" if self.inbound else "oifname") and match.names == ("lo",)):
            return False
        if field == "header":
            return True
        if field == "protocol":
            return match.intervals[0][0] == self.protocol
        if field == "flags" and self.flags:
            answers = {flags & match.mask == match.intervals[0][0] for flags in self.flags}
            return answers.pop() if len(answers) == 1 else None
        if field == self.key.field and not overlap(match.intervals, self.key.intervals):
            return False
        if field == self.key.field and not overlap(complement(match.intervals, 65535), self.key.intervals):
            return True
        return None


def exempt(family: str, chains: Sequence[Chain], ports: Sequence[int], faults: list[str]) -> list[Chain]:
    """Adds to the faults each rule whose meaning would change."""
    exemption = _Exemption(family, chains, merged((port, port) for port in ports))
    result = exemption.chains()
    faults += exemption.faults
    return result


class _Exemption:
    def __init__(self, family: str, chains: Sequence[Chain], ports: tuple[Interval, ...]) -> None:
        self.faults: dict[str, None] = {}
        self._family, self._chains, self._ports = family, chains, ports
        self._specialiser = Specialiser(chains)
        errors = Match("type", intervals=_ICMP_ERRORS[family])
        self._requests = _Packets("requests", True, TCP, Match("dport", intervals=ports))
        self._replies = _Packets("replies", False, TCP, Match("sport", intervals=ports))
        self._kinds = (
            self._requests,
            self._replies,
            _Packets("errors_in", True, ICMP[family], errors),
            _Packets("errors_out", False, ICMP[family], errors),
        )

    def chains(self) -> list[Chain]:
        result, diversions = [self._notrack("prerouting", True), self._notrack("output", False)], []
        for chain in self._chains:
            added = []
            if chain.hook and chain.table == "raw":
                self._check_raw(chain)
            elif chain.hook and chain.table == "nat":
                self._check_nat(chain)
            elif chain.hook:
                added = list(self._diversions(chain))
            diversions += added
            result.append(chain._replace(rules=(*added, *chain.rules)))
        return [*result, *self._specialiser.reached(rule.verdict for rule in diversions)]

    def _notrack(self, hook: str, inbound: bool) -> Chain:
        rules = []
        for kind in (kind for kind in self._kinds if kind.inbound == inbound):
            flags = (*(_OPENING if inbound else (SYN | ACK,)), *_ONGOING, *_CLOSING)
            usual = Match("flags", intervals=tuple((one, one) for one in flags), mask=_FLAGS_MASK)
            tests = (*self._selection(kind), *[usual] * (kind.protocol == TCP), *[Match("local")] * inbound)
            rules.append(Rule(tests, Verdict("notrack"), kind.protocol, note=self._note(kind)))
        return Chain(f"untracked_{hook.upper()}", tuple(rules), "untracked", hook, "accept")

    def _selection(self, kind: _Packets) -> tuple[Match, ...]:
        outside = Match("iifname" if kind.inbound else "oifname", True, names=("lo",))
        if kind.protocol == TCP:
            return (kind.key, outside)
        # 0x45 is an IPv4 header without options, which fixes where the ports are.
        plain = [exactly("quoted_version", 0x45)] * (self._family == "ip")
        port = Match("quoted_sport" if kind.inbound else "quoted_dport", intervals=self._ports)
        return (kind.key, *plain, exactly("quoted_protocol", TCP), port, outside)

    def _note(self, kind: _Packets) -> str:
        ports = ",".join(str(low) if low == high else f"{low}-{high}" for low, high in self._ports)
        return f"untracked {kind.name.replace('_', ' ')}: {ports}"[:128]

    def _diversions(self, chain: Chain) -> Iterator[Rule]:
        hooks = {True: _INBOUND_HOOKS, False: _OUTBOUND_HOOKS}
        for kind in (kind for kind in self._kinds if chain.hook in hooks[kind.inbound]):
            if any(rule.tests("state", "nat") for rule in self._specialiser.met(chain, kind.knows)):
                tests = (Match("state", names=("untracked",)), *self._selection(kind))
                yield Rule(tests, self._judge(chain, kind), kind.protocol, note=self._note(kind))
            else:
                self._check_connmarks(self._specialiser.met(chain, kind.knows))

    def _judge(self, chain: Chain, kind: _Packets) -> Verdict:
        if kind == self._requests:
            return self._judge_requests(chain)
        if kind == self._replies:
            return self._copy(chain, kind, "established", (SYN | ACK, *_ONGOING, *_CLOSING))
        return self._copy(chain, kind, "related", ())

    def _judge_requests(self, chain: Chain) -> Verdict:
        kind, make = self._requests, self._specialiser.chain
        new = self._copy(chain, kind, "new", _OPENING + _ONGOING)
        established = self._copy(chain, kind, "established", _ONGOING + _CLOSING)
        invalid = self._copy(chain, kind, "invalid", _CLOSING)
        closes = Rule((exactly("flags", 0, True, FIN | RST),), invalid, TCP, note="closes no connection")
        stray = make(f"{chain.name}_requests_stray", [closes, Rule((), new, note="may pick up a connection")])
        question = self._specialiser.copy(
            chain,
            f"would_open_in_{chain.table}_{chain.hook}",
            kind._replace(flags=(SYN,), state="new").knows,
            {"accept": established, "drop": stray, "reject": stray},
        )
        answering = {one.name for one in self._specialiser.reached([established, stray])}
        asking = [one for one in self._specialiser.reached([question]) if one.name not in answering]
        self._blame(
            (rule for one in asking for rule in one.rules if rule.tests("limit", "mark")),
            "lets a connection in by a limit or a mark, and only tracking remembers the outcome",
        )
        opens = Rule((exactly("flags", SYN, mask=SYN),), new, TCP, note="opens a connection")
        return make(f"{chain.name}_requests", [opens, Rule((), question, note="established if its SYN would pass")])

    def _copy(self, chain: Chain, kind: _Packets, state: str, flags: tuple[int, ...]) -> Verdict:
        packets = kind._replace(state=state, flags=(*flags, *(one | PSH for one in flags)))
        self._check_connmarks(self._specialiser.met(chain, packets.knows))
        return self._specialiser.copy(chain, f"{kind.name}_{state}", packets.knows)

    def _check_connmarks(self, rules: Iterable[Rule]) -> None:
        marking = (rule for rule in rules if rule.tests("connmark") or rule.verdict.kind in CONNMARK_KINDS)
        self._blame(marking, "needs the connection's mark")

    def _check_raw(self, chain: Chain) -> None:
        """It runs before tracking, so it sees no difference. But what it exempts would be taken for ours."""
        for kind in self._kinds:
            met = self._specialiser.met(chain, kind.knows)
            self._blame((rule for rule in met if rule.verdict.kind == "notrack"), "may already exempt these ports")

    def _check_nat(self, chain: Chain) -> None:
        if chain.policy != "accept":
            self.faults[f"the policy of {chain.name} (sees only tracked packets)"] = None
        if chain.hook in _INBOUND_HOOKS:
            met = self._specialiser.met(chain, self._requests.knows)
            acting = (rule for rule in met if rule.verdict.kind not in ("accept", "return", "jump", "goto"))
            self._blame(acting, "NAT sees only tracked packets")
        # What the output chain sends to these ports goes over loopback, and so stays tracked.
        if chain.hook in ("prerouting", "postrouting"):
            anywhere = self._requests._replace(
                key=Match("dport", intervals=_ALL_PORTS), inbound=chain.hook != "postrouting"
            )
            for rule in self._specialiser.met(chain, anywhere.knows):
                # Source NAT without ports may pick any. Destination NAT without ports keeps them, as checked above.
                ports = (rule.verdict.ports,) if rule.verdict.ports else _ALL_PORTS * (chain.hook == "postrouting")
                if rule.verdict.kind in NAT_KINDS and overlap(ports, self._ports):
                    self._blame([rule], "can give a connection one of these ports, and its answers need tracking")

    def _blame(self, rules: Iterable[Rule], reason: str) -> None:
        self.faults.update(dict.fromkeys(f"{origin} ({reason})" for rule in rules for origin in rule.origins))
