"""The match that keeps lists of addresses, with the times at which each was seen.

nftables keeps no times, but a set forgets an address after a timeout. So "N hits within S seconds" is a ring of N sets
with a timeout of S. Each hit renews the address in the next set, and the answer is yes while all of them hold it. A
list has one ring for each such question that a rule asks.
"""

from __future__ import annotations

from typing import ClassVar, Iterator, NamedTuple, Sequence

from ..._system.netfilter.rule_parser import Option
from ..model import Alternatives, Chain, Declarations, Match, Reading, Rule, Verdict, matches_by_name, rewritten
from ..protocols import ADDRESS_BITS
from . import values
from .live_sets import USUAL_SIZE, Delete, Field, Holds, LiveSet, Touch, Update, plain
from .targets import Continue, Count, Return
from .values import the_one, values_of

_ACTIONS = ("--set", "--rcheck", "--update", "--remove")
_CONDITIONS = {"--seconds": 1, "--hitcount": 1, "--reap": 0, "--rttl": 0}
_MOST_HITS = 255
# Beyond this, the kernel's arithmetic on timer ticks overflows.
_MOST_SECONDS = 2**32 // 1000
# Each turn of a ring leaves deleted elements in one hash chain, until the kernel sweeps them up a second later.
_MOST_TURNS_A_SECOND = 4


class Window(NamedTuple):
    # 0 is for ever.
    seconds: int = 0
    hits: int = 1


class Use(NamedTuple):
    """A rule's use of a list."""

    name: str
    field: Field
    # What it asks, if anything.
    window: Window | None = None
    flags: tuple[str, ...] = ()
    # These two are known once all rules are read: the list's number, and all that is asked of it.
    number: int = 0
    windows: tuple[Window, ...] = ()

    def touch(self, window: Window, role: str, place: int = 0) -> Touch:
        target = LiveSet(f"recent_{self.name[:24]}_{role}", (self.name, window, place), 1000 * window.seconds)
        return Touch(target, (self.field,))

    def ring(self, window: Window) -> list[Touch]:
        return [self.touch(window, "hit", place) for place in range(window.hits)]

    def pace(self, window: Window) -> Touch:
        most = _MOST_TURNS_A_SECOND * window.hits
        touch = self.touch(window._replace(seconds=1), "pace", window.seconds)
        return touch._replace(meter=f"limit rate over {most}/second burst {most} packets")

    def noting(self) -> Iterator[Rule]:
        for window in self.windows:
            if window.hits == 1:
                yield Rule((Update(settings=self.touch(window, "hit")),), Continue())
            else:
                yield Rule((), _Turn(settings=self._replace(window=window, flags=())))


class _Turn(Verdict, has_memory=True):
    """Notes a hit in a ring. Further sets say whose turn it is; where none does, it is the first's."""

    def as_chain(self) -> Chain:
        use, window = self.settings, self.settings.window
        ring = [Update(settings=touch) for touch in use.ring(window)]
        turns = [use.touch(window, "turn", place) for place in range(1, window.hits)]
        passing = [*((Update(settings=turn),) for turn in turns), ()]
        rules = [Rule((Update(settings=use.pace(window)),), Return(), note="the ring has only just been filled")]
        for place, turn in enumerate(turns, 1):
            matches = (Holds(settings=turn), ring[place], *passing[place], Delete(settings=turn))
            rules.append(Rule(matches, Return(), note=f"hit {place + 1}"))
        rules.append(Rule((ring[0], *passing[0]), Return(), note="hit 1"))
        name = f"recent{use.number}_{plain(use.name)}_{use.field.name}_{window.hits}_in_{window.seconds}s"
        return Chain(name, tuple(rules))


class Recent(Match, has_memory=True):
    """--set, which every packet meets."""

    options: ClassVar = {
        "recent": {**dict.fromkeys((*_ACTIONS, "--rsource", "--rdest"), 0), **_CONDITIONS, "--name": 1, "--mask": 1}
    }
    names_its_memory = True

    @classmethod
    def parse(cls, options: Sequence[Option], reading: Reading) -> Iterator[Alternatives]:
        given, action = values_of(options, negatable=["--rcheck"]), the_one(options, _ACTIONS)
        mask = (1 << ADDRESS_BITS[reading.family]) - 1
        if "--mask" in given:
            [mask] = set(values.address_range(given["--mask"], reading.family))
        if "--rsource" in given and "--rdest" in given:
            raise ValueError(options)
        use = Use(given.get("--name", "DEFAULT"), Field("daddr" if "--rdest" in given else "saddr", mask))
        if action.name in ("--set", "--remove"):
            if given.keys() & _CONDITIONS.keys():
                raise ValueError(options)
            yield [(cls(settings=use) if action.name == "--set" else Remove(settings=use._replace(window=Window())),)]
            return
        seconds = values.number(given["--seconds"], _MOST_SECONDS, least=1) if "--seconds" in given else 0
        window = Window(seconds, values.number(given.get("--hitcount", "1"), _MOST_HITS) or 1)
        # Nothing can stand in for --rttl, and only a rate limit may differ.
        if ("--rttl" in given and window.hits == 1) or ("--reap" in given and not seconds):
            raise ValueError(options)
        flags = tuple(name for name in ("--update", "--reap", "--rttl") if name in given)
        kind = Check if window.hits == 1 else Throttle
        yield [(kind(action.negated, settings=use._replace(window=window, flags=flags)),)]

    @property
    def needs_steps(self) -> bool:
        return True

    def steps(self, before: Rule, hit: Verdict, miss: Verdict) -> Iterator[Rule]:
        yield from self.settings.noting()
        yield Rule((), hit)


class Check(Recent, has_memory=True):
    """--rcheck, or --update, which also notes a packet that meets it."""

    @property
    def needs_steps(self) -> bool:
        return bool(self.settings.window.hits > 1 or "--update" in self.settings.flags)

    def steps(self, before: Rule, hit: Verdict, miss: Verdict) -> Iterator[Rule]:
        use = self.settings
        listed, unlisted = (miss, hit) if self.negated else (hit, miss)
        yield from (Rule((Holds(True, settings=touch),), unlisted) for touch in use.ring(use.window))
        if "--update" in use.flags:
            yield from use.noting()
        yield Rule((), listed)

    def text(self, rule: Rule, table: Declarations) -> str:
        return Holds(self.negated, settings=self.settings.touch(self.settings.window, "hit")).text(rule, table)


class Throttle(Check, has_memory=True):
    """A check for more than one hit."""

    limits_rate = True


class Remove(Recent, has_memory=True):
    """A packet meets it if its address was ever listed, however long ago."""

    def steps(self, before: Rule, hit: Verdict, miss: Verdict) -> Iterator[Rule]:
        use = self.settings
        if use.window:
            yield Rule((Holds(True, settings=use.touch(use.window, "hit")),), miss)
        for window in use.windows:
            # An empty ring may start at any place, so the turn can stay.
            touches = [*use.ring(window), *[use.pace(window)._replace(meter="")] * (window.hits > 1)]
            yield from (Rule((Delete(settings=touch),), Continue()) for touch in touches)
        yield Rule((), hit)


def link(chains: Sequence[Chain], faults: list[str]) -> list[Chain]:
    """Tells each use of a list what the others ask of it. Adds to the faults the uses that cannot be carried over."""
    if not matches_by_name(chains, Recent):
        return list(chains)
    chains = rewritten(chains, _without_idle_question)
    linked: dict[Match, Match] = {}
    for number, uses in enumerate(matches_by_name(chains, Recent).values(), 1):
        matches = [match for dummy, match in uses]
        windows = tuple(sorted({match.settings.window for match in matches if match.settings.window}))
        for rule, match in uses:
            linked[match] = match._replace(settings=match.settings._replace(number=number, windows=windows))
            if fault := _fault(linked[match].settings, matches):
                faults.append(f"{rule.origins[0]} (because of -m recent: {fault})")

    return rewritten(chains, lambda rule: rule._replace(matches=tuple(linked.get(one, one) for one in rule.matches)))


def differences(chains: Sequence[Chain], others: Sequence[Chain]) -> Iterator[str]:
    """How each linked list differs. The others are the chains of the other family."""
    shared = matches_by_name(others, Recent)
    for name, uses in matches_by_name(chains, Recent).items():
        if asking := [rule for rule, match in uses if match.settings.window]:
            sentences = _differences([match.settings for dummy, match in uses], name in shared)
            yield f"{asking[0].origins[0]}: {' '.join(sentences)}"


def _differences(uses: Sequence[Use], is_shared: bool) -> Iterator[str]:
    windows = uses[0].windows
    yield (
        f"The list holds {USUAL_SIZE:,} addresses and takes no new one while it is full, where iptables held 100 "
        "(its ip_list_tot) and forgot the oldest."
    )
    if any(not window.seconds for window in windows):
        yield "A rule checks the list without --seconds, so only --remove or loading the rules again makes room."
    if counts := [window.hits for window in windows if window.hits > 1]:
        yield (
            "Hits from one address that two CPUs handle at the same instant may count as one, and above "
            f"{_MOST_TURNS_A_SECOND * min(counts)} hits a second they may expire up to "
            f"{1 / _MOST_TURNS_A_SECOND} s early."
        )
    if any("--rttl" in use.flags for use in uses):
        yield "--rttl is ignored, so a packet also matches if its TTL is not that of the address's last hit."
    if is_shared:
        yield "IPv4 and IPv6 each have their own list and mask, where iptables used the mask that was loaded first."


def _without_idle_question(rule: Rule) -> Rule:
    """Where nothing depends on the answer of a --remove, no address need be kept for ever to give it."""
    if not (isinstance(rule.verdict, Count) and rule.matches and isinstance(rule.matches[-1], Remove)):
        return rule
    last = rule.matches[-1]
    return rule._replace(matches=(*rule.matches[:-1], last._replace(settings=last.settings._replace(window=None))))


def _fault(use: Use, matches: Sequence[Match]) -> str:
    if all(isinstance(match, (Check, Remove)) for match in matches):
        return "no rule adds to its list, so a program may, through /proc/net/xt_recent"
    if use.field.mask != matches[0].settings.field.mask:
        return "an earlier rule gives its list another mask, and iptables uses the one that was loaded first"
    if use.window and "--reap" in use.flags and not all(0 < one.seconds <= use.window.seconds for one in use.windows):
        return "--reap removes addresses that another rule still checks for"
    return ""
