"""The whitelist: every match and target that we translate."""

from __future__ import annotations

from typing import ClassVar, Iterator, Sequence

from ..._system.netfilter.rule_parser import Option
from ..model import Alternatives, Match, Reading, Verdict
from . import ip_matches as ip
from . import limits, marks, targets
from . import packet_matches as packet
from . import transport_matches as transport
from .recent import Recent


class Comment(Match, has_memory=False):
    """It tests nothing, and goes into the rule's label."""

    options: ClassVar = {"comment": {"--comment": 1}}

    @classmethod
    def parse(cls, options: Sequence[Option], reading: Reading) -> Iterator[Alternatives]:
        if len(options) != 1 or options[0].negated:
            raise ValueError(options)
        reading.comments.append(options[0].values[0])
        return iter(())


# In the order that a rule tests them.
MATCHES: tuple[type[Match], ...] = (
    ip.InInterface, ip.OutInterface, ip.SourceAddress, ip.DestinationAddress, ip.IpRange, ip.Fragment, ip.Hops,
    ip.Protocol, transport.Header, transport.SourcePort, transport.DestinationPort, transport.Multiport,
    transport.TcpFlags, transport.IcmpType, transport.IcmpCode, marks.Mark, packet.State, packet.NatStatus,
    marks.Connmark, packet.Length, packet.PacketType, packet.SourceMac, packet.RoutingType, packet.SegmentsLeft,
    packet.AddressType, packet.User, packet.Group, limits.Limit, limits.Hashlimit, limits.Connlimit, Recent, Comment,
)  # fmt: skip
TARGETS: tuple[type[Verdict], ...] = (
    targets.Accept, targets.Drop, targets.Return, targets.Jump, targets.Goto, targets.Count, targets.Reject,
    targets.Log, targets.Notrack, targets.Dnat, targets.Snat, targets.Masquerade, targets.Redirect, marks.SetMark,
    marks.SetConnmark, marks.SaveMark, marks.RestoreMark, targets.Nflog, targets.SetMss,
)  # fmt: skip
# The options that need no module, each with the number of values that it takes.
BASIC_OPTIONS: dict[str, tuple[type[Match], int]] = {
    "-s": (ip.SourceAddress, 1), "-d": (ip.DestinationAddress, 1), "-i": (ip.InInterface, 1),
    "-o": (ip.OutInterface, 1), "-p": (ip.Protocol, 1), "-f": (ip.Fragment, 0),
}  # fmt: skip

PLACES = {kind: place for place, kind in enumerate(MATCHES)}
MATCH_NAMED = {name: kind for kind in MATCHES for name in kind.options}
TARGET_NAMED = {name: kind for kind in TARGETS for name in kind.options}
