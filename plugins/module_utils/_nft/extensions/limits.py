"""The matches that limit a rate, for all or for each peer or port, and the number of a peer's connections."""

from __future__ import annotations

from typing import ClassVar, Iterator, NamedTuple, Sequence

from ..._system.netfilter.intervals import merged
from ..._system.netfilter.rule_parser import Option
from ..model import Alternatives, Chain, Declarations, Match, Reading, Rule, Verdict, matches_by_name, rules_in
from ..protocols import ADDRESS_BITS, ALL_BITS, TCP, UDP
from . import values
from .ip_matches import Fragment, Protocol
from .live_sets import Field, Holds, LiveSet, Touch, Update
from .targets import Drop
from .values import the_one, values_of

_BOUNDS = ("--hashlimit-upto", "--hashlimit-above", "--hashlimit")
_SETTINGS = (
    "name", "burst", "mode", "srcmask", "dstmask", "htable-size", "htable-max", "htable-expire", "htable-gcinterval",
)  # fmt: skip
_MODES = {"srcip": "saddr", "dstip": "daddr", "srcport": "sport", "dstport": "dport"}
# TCP, UDP, DCCP, ESP, SCTP and UDP-Lite: iptables takes the first four bytes of their headers for ports.
_WITH_PORTS = merged((number, number) for number in (TCP, UDP, 33, 50, 132, 136))
# The slots of iptables' hash table on a host with more than 1 GiB, and the most that it allows.
_USUAL_SLOTS, _MOST_SLOTS = 8192, 1048576
_ONE_FOR_ALL = (Field("saddr", 0),)
_COUNTS = ("--connlimit-above", "--connlimit-upto")
_ENDS = ("--connlimit-saddr", "--connlimit-daddr")
# iptables sets no limit to the peers. The table of connections fills long before this.
_MOST_PEERS = 2**24


class Limit(Match, has_memory=True):
    options: ClassVar = {"limit": {"--limit": 1, "--limit-burst": 1}}
    limits_rate = True

    @classmethod
    def parse(cls, options: Sequence[Option], reading: Reading) -> Iterator[Alternatives]:
        given = values_of(options)
        count, period = values.rate(given.get("--limit", "3/hour"))
        burst = values.number(given.get("--limit-burst", "5"), 10_000, least=1)
        names = (f"rate {count}/{period} burst {burst} packets",)
        yield [(cls(names=names, settings=_beyond_ticks(count, period, burst)),)]

    def text(self, rule: Rule, table: Declarations) -> str:
        if table.uses[self] == 1:
            return f"limit {self.names[0]}"
        bucket = table.name(self, "bucket", lambda name: [f"limit {name} {{ {self.names[0]}; }}"])
        return f'limit name "{bucket}"'


def limit_differences(chains: Sequence[Chain]) -> Iterator[str]:
    limits = ((rule, match) for rule in rules_in(chains) for match in rule.matches if isinstance(match, Limit))
    return (f"{rule.origins[0]}: {limit.settings}" for rule, limit in limits if limit.settings)


class Buckets(NamedTuple):
    """What all the rules of one name share."""

    name: str
    key: tuple[Field, ...]
    packets: int
    period: str
    burst: int
    # In milliseconds: how long an idle bucket stays, and how often iptables looks for those that are due.
    expiry: int
    sweep: int
    size: int
    is_sized_by_memory: bool

    @property
    def has_ports(self) -> bool:
        return any(field.is_port for field in self.key)


class Hashlimit(Match, has_memory=True):
    """Negated, it asks for packets above the rate."""

    options: ClassVar = {"hashlimit": dict.fromkeys((*_BOUNDS, *(f"--hashlimit-{name}" for name in _SETTINGS)), 1)}
    limits_rate = names_its_memory = needs_steps = True

    @classmethod
    def parse(cls, options: Sequence[Option], reading: Reading) -> Iterator[Alternatives]:
        given, bound = values_of(options, negatable=_BOUNDS), the_one(options, _BOUNDS)

        def setting(name: str, usual: int, most: int = ALL_BITS, least: int = 1) -> int:
            return values.number(given.get(f"--hashlimit-{name}", str(usual)), most, least)

        packets, period = values.rate(bound.values[0])
        slots = setting("htable-size", 0, _MOST_SLOTS, least=0)
        most = setting("htable-max", 0, _MOST_SLOTS, least=0)
        if not given.get("--hashlimit-name"):
            raise ValueError(options)
        buckets = Buckets(
            given["--hashlimit-name"],
            _key(given, reading.family),
            packets,
            period,
            setting("burst", 5, 1_000_000),
            setting("htable-expire", 1000 * values.PERIODS[period]),
            setting("htable-gcinterval", 1000),
            # The kernel raises a maximum that is below the number of slots.
            max(most, slots or _USUAL_SLOTS) if most else 8 * (slots or _USUAL_SLOTS),
            not slots and most < _USUAL_SLOTS,
        )
        # nftables holds a whole burst as nanoseconds, in 64 bits with a sign.
        if buckets.burst * values.PERIODS[period] * 10**9 // packets >= 2**63:
            raise ValueError(options)
        yield [(cls(bound.name.endswith("above") != bound.negated, settings=buckets),)]

    def steps(self, before: Rule, hit: Verdict, miss: Verdict) -> Iterator[Rule]:
        buckets: Buckets = self.settings
        within, above = (miss, hit) if self.negated else (hit, miss)
        # An element keeps the meter of the rule that made it, so all rules must ask in the same sense.
        meter = f"limit rate {buckets.packets}/{buckets.period} burst {buckets.burst} packets"
        for tests, key in _keys(buckets, before):
            identity = (buckets.name, *(field.name for field in key))
            touch = Touch(LiveSet(f"hashlimit_{buckets.name}", identity, buckets.expiry, buckets.size), key, meter)
            yield Rule((*tests, Update(settings=touch)), within)
            # iptables drops a packet for which it has no room, whatever the rule's target.
            yield Rule((*tests, Holds(True, settings=touch)), Drop())
            yield Rule(tests, above)


def _keys(buckets: Buckets, before: Rule) -> Iterator[tuple[tuple[Match, ...], tuple[Field, ...]]]:
    """Kinds of packet, each with its key."""
    if buckets.has_ports and not _always_has_ports(before.matches, before.protocol):
        yield (Fragment(),), tuple(field for field in buckets.key if not field.is_port) or _ONE_FOR_ALL
        yield (Protocol(True, _WITH_PORTS),), tuple(one._replace(mask=0) if one.is_port else one for one in buckets.key)
    yield (), buckets.key


def hashlimit_differences(chains: Sequence[Chain], faults: list[str]) -> Iterator[str]:
    """How each name's limit differs. Adds to the faults the rules that give one name other settings."""
    for uses in matches_by_name(chains, Hashlimit).values():
        first, buckets = uses[0][0].origins[0], uses[0][1].settings
        faults += [
            f"{rule.origins[0]} (because of -m hashlimit: an earlier rule gives its name other settings, and iptables "
            "uses those that were loaded first)"
            for rule, match in uses
            if match.settings != buckets
        ]
        with_ports = all(
            _always_has_ports(one.matches[: one.matches.index(match)], one.protocol) for one, match in uses
        )
        if differences := list(_differences(buckets, with_ports)):
            yield f"{first}: {' '.join(differences)}"


def _differences(buckets: Buckets, always_has_ports: bool) -> Iterator[str]:
    seconds = values.PERIODS[buckets.period]
    if buckets.expiry * buckets.packets < 1000 * seconds * buckets.burst:
        yield (
            f"A bucket that has been idle for {buckets.expiry / 1000:.10g} s is full again at once, where iptables "
            f"took up to {buckets.sweep / 1000:.10g} s more."
        )
    if faster := _beyond_ticks(buckets.packets, buckets.period, buckets.burst):
        yield faster
    if buckets.has_ports and not always_has_ports:
        yield (
            "Later fragments and AH count by address alone, where iptables took some of their bytes for ports, and a "
            "packet with under 4 bytes after its IP header is always above the limit."
        )
    if buckets.is_sized_by_memory:
        yield (
            f"Packets are dropped once {buckets.size:,} buckets are in use, where iptables had fewer on a host with "
            "1 GiB of memory or less."
        )


def _always_has_ports(before: Sequence[Match], protocol: int | None) -> bool:
    return protocol in (TCP, UDP) and any(match.needs_header for match in before)


def _key(given: dict[str, str], family: str) -> tuple[Field, ...]:
    modes = set(given["--hashlimit-mode"].split(",")) if "--hashlimit-mode" in given else set()
    if not modes <= _MODES.keys():
        raise ValueError(modes)
    masks = {
        f"{end}ip": values.netmask(given.get(f"--hashlimit-{end}mask", str(ADDRESS_BITS[family])), family)
        for end in ("src", "dst")
    }
    return tuple(Field(name, masks.get(mode, 0xFFFF)) for mode, name in _MODES.items() if mode in modes) or _ONE_FOR_ALL


class Connlimit(Match, has_memory=True):
    """Both sides count a peer's connections with the same code in the kernel. Negated, it asks for more."""

    options: ClassVar = {"connlimit": {**dict.fromkeys((*_COUNTS, "--connlimit-mask"), 1), **dict.fromkeys(_ENDS, 0)}}
    of_connection, limits_rate = "count", True

    @classmethod
    def parse(cls, options: Sequence[Option], reading: Reading) -> Iterator[Alternatives]:
        given, bound = values_of(options, negatable=_COUNTS), the_one(options, _COUNTS)
        if all(end in given for end in _ENDS):
            raise ValueError(options)
        mask = values.netmask(given.get("--connlimit-mask", str(ADDRESS_BITS[reading.family])), reading.family)
        # Where the first packet that the rule sees is not a connection's first, iptables counts 1 and nftables may 0.
        limit = values.number(bound.values[0], ALL_BITS, least=1)
        field = Field("daddr" if "--connlimit-daddr" in given else "saddr", mask)
        yield [(cls(bound.name.endswith("above") != bound.negated, ((0, limit),), settings=field),)]

    def text(self, rule: Rule, table: Declarations) -> str:
        name, key = Touch(LiveSet("connlimit", self.owner, size=_MOST_PEERS), (self.settings,)).words(table)
        return f"add @{name} {{ {key} ct count {'over ' * self.negated}{self.intervals[0][1]} }}"


def _beyond_ticks(packets: int, period: str, burst: int) -> str | None:
    """How a limit differs, if it does: iptables refills a bucket at each timer tick, and nftables all the time."""
    fewest_ticks = 100 * values.PERIODS[period]
    if packets <= fewest_ticks * burst:
        return None
    return (
        f"All {packets:,} packets a {period} are within the limit, where iptables allowed at most {burst:,} in each "
        "timer tick (100 to 1,000 a second)."
    )
