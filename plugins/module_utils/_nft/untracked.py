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

from typing import Iterable, Iterator, Sequence

from .._system.netfilter.intervals import merged, overlap
from .extensions.ip_matches import InInterface, OutInterface
from .extensions.packet_matches import State
from .extensions.targets import Accept, Goto, Jump, Nat, Notrack, Return
from .extensions.transport_matches import DestinationPort, IcmpType, SourcePort, TcpFlags
from .model import Chain, Declarations, Match, Packets, Rule, Verdict, one_of, rules_in, span
from .protocols import ACK, FIN, ICMP, PSH, RST, SYN, TCP, URG
from .specialise import Specialiser

_FLAGS_MASK = FIN | SYN | RST | ACK | URG
_OPENING = (SYN, SYN | URG)
_ONGOING = (ACK, ACK | URG)
_CLOSING = (FIN | ACK, FIN | ACK | URG, RST, RST | ACK)
_ICMP_ERRORS = {"ip": ((3, 5), (11, 12)), "ip6": ((1, 4),)}
_INBOUND_HOOKS = ("prerouting", "input")
_OUTBOUND_HOOKS = ("output", "postrouting")
_ONLY_STEERING = (Accept, Return, Jump, Goto)
_ALL_PORTS = ((0, 65535),)
# The offset and the length, in bits, of each field of the packet that an ICMP error quotes.
_QUOTED = {
    "ip": {"version": "64,8", "protocol": "136,8", "sport": "224,16", "dport": "240,16"},
    "ip6": {"protocol": "112,8", "sport": "384,16", "dport": "400,16"},
}


class _Quoted(Match, has_memory=False):
    def text(self, rule: Rule, table: Declarations) -> str:
        return f"@th,{_QUOTED[table.family][self.names[0]]} {one_of([span(one) for one in self.intervals])}"


class _ToThisHost(Match, has_memory=False):
    def text(self, rule: Rule, table: Declarations) -> str:
        return "fib daddr type local"


class _Exempt(Verdict, has_memory=False):
    """Its accept ends only our own chain."""

    keyword, is_final, fate = "notrack accept", True, "accept"


class Exemption:
    def __init__(self, family: str, chains: Sequence[Chain], numbers: Sequence[int], faults: list[str]) -> None:
        """The faults get each rule whose meaning would change."""
        ports = merged((port, port) for port in numbers)
        self._family, self._chains, self._ports, self._faults = family, chains, ports, faults
        self._specialiser = Specialiser(chains)
        errors = IcmpType(intervals=_ICMP_ERRORS[family])
        self._requests = Packets("requests", True, TCP, DestinationPort(intervals=ports))
        self._replies = Packets("replies", False, TCP, SourcePort(intervals=ports))
        self._kinds = (
            self._requests,
            self._replies,
            Packets("errors_in", True, ICMP[family], errors),
            Packets("errors_out", False, ICMP[family], errors),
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
            others = TcpFlags(intervals=tuple((one, one) for one in flags if one != ACK), mask=_FLAGS_MASK)
            # Nearly every packet is a plain ACK, and a lookup in a set of flags costs it more than all the other tests.
            usual = [(TcpFlags.exactly(ACK, mask=_FLAGS_MASK),), (others,)] if kind.protocol == TCP else [()]
            for test in usual:
                tests = (*self._selection(kind), *test, *[_ToThisHost()] * inbound)
                rules.append(Rule(tests, _Exempt(), kind.protocol, note=self._note(kind)))
        return Chain(f"untracked_{hook.upper()}", tuple(rules), "untracked", hook, "accept")

    def _selection(self, kind: Packets) -> tuple[Match, ...]:
        outside = (InInterface if kind.inbound else OutInterface)(True, names=("lo",))
        if kind.protocol == TCP:
            return (kind.key, outside)
        # 0x45 is an IPv4 header without options, which fixes where the ports are.
        plain = [_Quoted(intervals=((0x45, 0x45),), names=("version",))] * (self._family == "ip")
        port = _Quoted(intervals=self._ports, names=("sport" if kind.inbound else "dport",))
        return (kind.key, *plain, _Quoted(intervals=((TCP, TCP),), names=("protocol",)), port, outside)

    def _note(self, kind: Packets) -> str:
        ports = ",".join(map(span, self._ports))
        return f"untracked {kind.name.replace('_', ' ')}: {ports}"[:128]

    def _diversions(self, chain: Chain) -> Iterator[Rule]:
        hooks = {True: _INBOUND_HOOKS, False: _OUTBOUND_HOOKS}
        for kind in (kind for kind in self._kinds if chain.hook in hooks[kind.inbound]):
            met = list(self._specialiser.met(chain, kind.knows))
            if any(match.of_connection == "state" for rule in met for match in rule.matches):
                tests = (State(names=("untracked",)), *self._selection(kind))
                yield Rule(tests, self._judge(chain, kind), kind.protocol, note=self._note(kind))
            else:
                self._check_connection_needs(met)

    def _judge(self, chain: Chain, kind: Packets) -> Verdict:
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
        closes = Rule((TcpFlags.exactly(0, True, FIN | RST),), invalid, TCP, note="closes no connection")
        stray = make(f"{chain.name}_requests_stray", [closes, Rule((), new, note="may pick up a connection")])
        question = self._specialiser.copy(
            chain,
            f"would_open_in_{chain.table}_{chain.hook}",
            kind._replace(flags=(SYN,), state="new").knows,
            {"accept": established, "drop": stray},
        )
        answering = {one.name for one in self._specialiser.reached([established, stray])}
        asking = list(rules_in(one for one in self._specialiser.reached([question]) if one.name not in answering))
        self._blame(
            (rule for rule in asking if rule.has_memory or any(match.set_by_rules for match in rule.matches)),
            "lets a connection in by a limit, a list or a mark, and only tracking remembers the outcome",
        )
        self._blame(
            (rule for rule in asking if any(match.varies_by_packet for match in rule.matches)),
            "lets a connection in by the length of its SYN, and only tracking remembers the outcome",
        )
        opens = Rule((TcpFlags.exactly(SYN, mask=SYN),), new, TCP, note="opens a connection")
        return make(f"{chain.name}_requests", [opens, Rule((), question, note="established if its SYN would pass")])

    def _copy(self, chain: Chain, kind: Packets, state: str, flags: tuple[int, ...]) -> Verdict:
        packets = kind._replace(state=state, flags=(*flags, *(one | PSH for one in flags)))
        self._check_connection_needs(self._specialiser.met(chain, packets.knows))
        return self._specialiser.copy(chain, f"{kind.name}_{state}", packets.knows)

    def _check_connection_needs(self, rules: Iterable[Rule]) -> None:
        for rule in rules:
            for needed in (*(match.of_connection for match in rule.matches), rule.verdict.of_connection):
                if needed not in ("", "state"):
                    self._blame([rule], f"needs the connection's {needed}")

    def _check_raw(self, chain: Chain) -> None:
        """It runs before tracking, so it sees no difference. But what it exempts would be taken for ours."""
        for kind in self._kinds:
            met = list(self._specialiser.met(chain, kind.knows))
            self._blame((rule for rule in met if isinstance(rule.verdict, Notrack)), "may already exempt these ports")
            counting = (rule for rule in met if any(match.of_connection == "count" for match in rule.matches))
            self._blame(counting, "needs the connection's count")

    def _check_nat(self, chain: Chain) -> None:
        if chain.policy != "accept":
            self._faults.append(f"the policy of {chain.name} (sees only tracked packets)")
        if chain.hook in _INBOUND_HOOKS:
            met = self._specialiser.met(chain, self._requests.knows)
            acting = (rule for rule in met if rule.has_memory or not isinstance(rule.verdict, _ONLY_STEERING))
            self._blame(acting, "NAT sees only tracked packets")
        # What the output chain sends to these ports goes over loopback, and so stays tracked.
        if chain.hook in ("prerouting", "postrouting"):
            anywhere = self._requests._replace(
                key=DestinationPort(intervals=_ALL_PORTS), inbound=chain.hook != "postrouting"
            )
            for rule in self._specialiser.met(chain, anywhere.knows):
                # Source NAT without ports may pick any. Destination NAT without ports keeps them, as checked above.
                ports = (rule.verdict.ports,) if rule.verdict.ports else _ALL_PORTS * (chain.hook == "postrouting")
                if isinstance(rule.verdict, Nat) and overlap(ports, self._ports):
                    self._blame([rule], "can give a connection one of these ports, and its replies need tracking")

    def _blame(self, rules: Iterable[Rule], reason: str) -> None:
        self._faults += [f"{origin} ({reason})" for rule in rules for origin in rule.origins]
