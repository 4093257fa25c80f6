"""A firewall between parsing and emitting, and what every match and target says about itself. The passes know no more.

Parsing raises ValueError for what we cannot carry over exactly. Printing uses forms that every nft from 1.0.6 reads
alike.
"""

from __future__ import annotations

from collections import Counter
from typing import Any, Callable, ClassVar, Hashable, Iterable, Iterator, List, Mapping, NamedTuple, Sequence, Tuple

from .._system.netfilter.intervals import Box, Interval, complement, overlap
from .._system.netfilter.outline import Outline, contents
from .._system.netfilter.rule_parser import Option
from .protocols import ALL_BITS, HEADERS

# An nftables rule has no "or", so an option may need several rules. No packet meets two of them.
Alternatives = List[Tuple["Match", ...]]


class Reading:
    """What is known of the rule that is being parsed."""

    def __init__(self, family: str) -> None:
        self.family = family
        self.protocol: int | None = None
        self.comments: list[str] = []
        # The part to blame for a ValueError.
        self.at: object = ""


class Declarations:
    """The named things that a table's rules refer to, such as sets, each declared once."""

    def __init__(self, family: str, remembering: Iterable[Hashable]) -> None:
        self.family = family
        self.lines: list[str] = []
        self.outline = Outline()
        # Of each match with memory, the number of rules that share it.
        self.uses = Counter(remembering)
        self._names: dict[object, str] = {}
        self._counts: Counter[str] = Counter()

    def name(self, thing: object, stem: str, declare: Callable[[str], Iterable[str]]) -> str:
        if (stem, thing) not in self._names:
            self._counts[stem] += 1
            name = self._names[stem, thing] = f"{stem}{self._counts[stem]}"
            self.lines += declare(name)
        return self._names[stem, thing]


class Packets(NamedTuple):
    """A kind of packet that is exempt from tracking, and what is known of each."""

    name: str
    inbound: bool
    protocol: int
    # The port, or the ICMP type.
    key: Match
    # Empty where unknown.
    flags: tuple[int, ...] = ()
    state: str = ""

    def knows(self, match: Match) -> bool | None:
        answer = match.holds_for(self)
        return None if answer is None else answer != match.negated


class Extension:
    # By each name that loads it in iptables: its options, with the number of values that each takes.
    options: ClassVar[Mapping[str, Mapping[str, int]]] = {}
    has_memory: ClassVar[bool]
    # What it needs of a tracked connection. Only the "state" can be worked out for a packet that is exempt.
    of_connection: ClassVar[str] = ""

    def __init_subclass__(cls, *, has_memory: bool) -> None:
        """Each class must say whether it keeps something of one packet for the next, as a guess would mistranslate.

        If so its rule is never folded, nothing moves across it, and no packet meets it twice.
        """
        cls.has_memory = has_memory

    # As tuples alone, a source and a destination with one address would be equal.
    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__


class _Operands(NamedTuple):
    negated: bool = False
    # Addresses, ports and other numbers.
    intervals: tuple[Interval, ...] = ()
    # An interface, states, a rate or other words of nft's.
    names: tuple[str, ...] = ()
    # The bits that are compared.
    mask: int = ALL_BITS
    # With memory: the iptables rule that it comes from. All that stand for one rule share the memory.
    owner: str = ""
    # Of a concatenation. Its keys are classes of Match, which mypy cannot name here.
    keys: tuple[Any, ...] = ()
    boxes: tuple[Box, ...] = ()
    # What fits none of these: a named tuple of the class's own.
    settings: Any = None


class Match(Extension, _Operands, has_memory=False):
    """One test of a packet. Unless a class prints itself otherwise, it compares a number with intervals."""

    # That number in nft's words, in which {family} and {header} are filled in.
    selector: ClassVar[str]
    # Whether rules that differ in it fold into a set.
    is_key: ClassVar[bool] = False
    # Whether it needs the transport header, which later fragments lack, and whether nft then tests the protocol.
    needs_header: ClassVar[bool] = False
    implies_protocol: ClassVar[bool] = False
    # Whether an earlier rule's target can change its answer.
    set_by_rules: ClassVar[bool] = False
    # Whether a connection's later packets say nothing about how its first one met it.
    varies_by_packet: ClassVar[bool] = False
    limits_rate: ClassVar[bool] = False
    once_per_rule: ClassVar[bool] = False
    # Whether its memory goes by a name that the user gave, and not by its rule.
    names_its_memory: ClassVar[bool] = False

    @classmethod
    def exactly(cls, value: int, negated: bool = False, mask: int = ALL_BITS) -> Match:
        return cls(negated, ((value, value),), mask=mask)

    @classmethod
    def fits(cls, module: str, reading: Reading) -> bool:
        return True

    @classmethod
    def parse(cls, options: Sequence[Option], reading: Reading) -> Iterator[Alternatives]:
        """What a packet must meet, all of it. Unless a class reads its options together, each is a test of its own."""
        if not options:
            raise ValueError(cls)
        for option in options:
            reading.at = option
            yield cls.parse_option(option, reading)

    @classmethod
    def parse_option(cls, option: Option, reading: Reading) -> Alternatives:
        raise NotImplementedError

    def holds_for(self, packets: Packets) -> bool | None:
        """Negation aside, whether all of them meet it or none does. None where that depends on the packet."""
        if type(self) is not type(packets.key):
            return None
        if not overlap(self.intervals, packets.key.intervals):
            return False
        return None if overlap(complement(self.intervals, 65535), packets.key.intervals) else True

    @property
    def needs_steps(self) -> bool:
        """Whether no one expression can say it, so that it has steps in place of a text."""
        return False

    def steps(self, before: Rule, hit: Verdict, miss: Verdict) -> Iterator[Rule]:
        """Rules for the packets that have met what comes before it. They give each packet one of the two verdicts."""
        raise NotImplementedError

    def text(self, rule: Rule, table: Declarations) -> str:
        """Empty where the rest of the rule says it already."""
        operand = one_of([self.element(interval, table.family) for interval in self.intervals])
        return f"{self.subject(table.family, rule.protocol)} {'!= ' * self.negated}{operand}"

    @classmethod
    def subject(cls, family: str, protocol: int | None) -> str:
        return cls.selector.format(family=family, header=HEADERS.get(protocol or 0))

    @staticmethod
    def element(interval: Interval, family: str) -> str:
        return span(interval)


class _Arguments(NamedTuple):
    # The chain to go to, the answer to reject with, or the log's prefix.
    argument: str = ""
    # In nft's words.
    flags: tuple[str, ...] = ()
    addresses: Interval | None = None
    ports: Interval | None = None
    value: int = 0
    mask: int = 0
    # What fits none of these: a named tuple of the class's own.
    settings: Any = None


class Verdict(Extension, _Arguments, has_memory=False):
    """What a rule does with the packets that meet it."""

    keyword: ClassVar[str]
    # "accept" or "drop", if it ends the packet's way through its table.
    fate: ClassVar[str] = ""
    # A packet meets at most one final verdict in a chain. After any other it goes on to the next rule.
    is_final: ClassVar[bool] = False
    # Whether its argument is a chain.
    calls: ClassVar[bool] = False
    # Whether the packet goes on as if the rule were not there.
    only_watches: ClassVar[bool] = False
    only_in_table: ClassVar[str] = ""

    @classmethod
    def parse(cls, target: str, options: Mapping[str, str], reading: Reading) -> Verdict:
        return cls()

    def text(self, table: Declarations) -> str:
        return f"{self.keyword} {self.argument}" if self.argument else self.keyword

    def as_chain(self) -> Chain | None:
        """A chain to jump to in its place, where no one statement can say it."""
        return None


class Origin(NamedTuple):
    """An iptables rule, numbered as iptables -L --line-numbers does."""

    place: str
    number: int
    text: str
    comments: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.place} {self.text}"


class Rule(NamedTuple):
    matches: tuple[Match, ...]
    verdict: Verdict
    # Whose header the ports and types are in.
    protocol: int | None = None
    origins: tuple[Origin, ...] = ()
    # What a rule of our own is for.
    note: str = ""

    @property
    def has_memory(self) -> bool:
        return self.verdict.has_memory or any(match.has_memory for match in self.matches)


class Chain(NamedTuple):
    # As nftables will know it.
    name: str
    rules: tuple[Rule, ...]
    table: str = ""
    # Both are empty for a chain that is only jumped to.
    hook: str = ""
    policy: str = ""


def rules_in(chains: Iterable[Chain]) -> Iterator[Rule]:
    return (rule for chain in chains for rule in chain.rules)


def rewritten(chains: Iterable[Chain], change: Callable[[Rule], Rule]) -> list[Chain]:
    return [chain._replace(rules=tuple(map(change, chain.rules))) for chain in chains]


def uses_tracking(chains: Iterable[Chain]) -> bool:
    """One such rule makes the kernel track, and so reassemble, every packet of the family."""
    rules = rules_in(chains)
    return any(rule.verdict.of_connection or any(match.of_connection for match in rule.matches) for rule in rules)


def matches_by_name(chains: Iterable[Chain], kind: type[Match]) -> dict[str, list[tuple[Rule, Match]]]:
    """The matches of a kind that names its memory, each with its rule."""
    found: dict[str, list[tuple[Rule, Match]]] = {}
    for rule in rules_in(chains):
        for match in rule.matches:
            if isinstance(match, kind):
                found.setdefault(match.settings.name, []).append((rule, match))
    return found


def lookup(keys: tuple[type[Match], ...], boxes: tuple[Box, ...], rule: Rule, table: Declarations) -> str:
    """The test whether these fields of a packet are in a named set."""
    family = table.family

    def declare(name: str) -> Iterator[str]:
        table.outline.sets[name] = contents(boxes)
        yield f"set {name} {{"
        yield f"\ttype {set_type([key.selector for key in keys], family)}"
        if any(low != high for box in boxes for low, high in box):
            yield "\tflags interval"
        yield "\telements = {"
        for box in boxes:
            yield f"\t\t{' . '.join([key.element(interval, family) for key, interval in zip(keys, box)])},"
        yield from ("\t}", "}")

    name = table.name((keys, boxes), "addresses" if len(keys) == 1 else "combinations", declare)
    return f"{' . '.join(key.subject(family, rule.protocol) for key in keys)} @{name}"


def set_type(fields: Iterable[str], family: str) -> str:
    """Each field of a key is a port or an address."""
    address = "ipv4_addr" if family == "ip" else "ipv6_addr"
    return " . ".join("inet_service" if field.endswith("port") else address for field in fields)


def span(interval: Interval) -> str:
    low, high = interval
    return str(low) if low == high else f"{low}-{high}"


def one_of(operands: Sequence[str]) -> str:
    return operands[0] if len(operands) == 1 else f"{{ {', '.join(operands)} }}"
