"""Joins what a manager's files give now with what was only in the kernel.

We never guess which files a manager reads. It loads them before it stops, and again at its return. What differs between
the two is its owner's change. What was live and not in the first was added by hand, or by another program.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Callable, Iterator, List, Sequence, Tuple

from ...._system.netfilter.dump import Snapshot, Table
from ...._system.netfilter.snapshot_parser import declaration_of, effect_of, is_native, parse, render

# Rules, each with its chain.
_Path = Tuple[Tuple[str, str], ...]
# How many of the files' new rules come before a run of added rules in the same place.
_Precedence = Callable[[List[str], List[str]], int]

_BLOCKS = ({"drop"}, {"reject"})


@dataclass(frozen=True)
class Past:
    """What a manager had before this start."""

    # The tables that only the journal has.
    journalled: Snapshot = field(default_factory=dict)
    live: Snapshot = field(default_factory=dict)
    # What its files gave at the switch, and at an earlier return that did not finish. None where that is unknown.
    baseline: Snapshot | None = None
    latest: Snapshot | None = None

    def sources(self, key: str) -> list[tuple[str, Snapshot | None]]:
        """Each earlier version of a table, with the load that it grew from."""
        both = ((self.journalled, self.baseline), (self.live, self.baseline if self.latest is None else self.latest))
        return [(tables[key], origin) for tables, origin in both if key in tables]


def joined(past: Past, loaded: Snapshot | None, keeps_accepts: bool = False) -> Snapshot:
    """The tables that should be live. Without a load that can be used, they are the earlier ones.

    `keeps_accepts` is for a load whose blocks are all made anew, so that none shows a change of the files.
    """
    wanted = {}
    for key in {**past.journalled, **past.live, **(loaded or {})}:
        sources, text = past.sources(key), (loaded or {}).get(key)
        known = [one[key] for one in (past.baseline, past.latest, loaded) if one and key in one]
        if sources and (loaded is None or (sources[0][1] is not None and sources[0][1].get(key) == text)):
            text = sources[0][0]
            known.append(text)
        for source, origin in sources:
            text = carried(key, text, source, known if origin is not None else [*known, *_assumed(key, text, source)])
        if text and sources and loaded and loaded.get(key, text) != text and not keeps_accepts:
            earlier = sources[0][0] if past.baseline is None else past.baseline.get(key)
            text = _yielding(key, text, loaded[key], earlier)
        if text is not None:
            wanted[key] = text
    return wanted


def lacking(past: Past, loaded: Snapshot | None, now: Snapshot) -> dict[str, list[str]]:
    """By table, what was live and is not, though no change of the files is known to have removed it."""
    missing = {}
    for key in {**past.journalled, **past.live}:
        texts = [one[key] for one in (past.baseline, past.latest, loaded, now) if one and key in one]
        sources = [source for source, dummy in past.sources(key) if source not in texts]
        present = {line for text in texts for line in _lines(key, text)} if sources else set()
        if lines := [line for source in sources for line in _lines(key, source) if line not in present]:
            missing[key] = list(dict.fromkeys(lines))
    return missing


def carried(key: str, text: str | None, source: str, known: Sequence[str]) -> str | None:
    """A table, with each part of another version that is in none of the known ones."""
    if source == text or source in known:
        return text
    if text is None and not known:
        return source
    theirs, others = parse(key, source), [parse(key, one) for one in known]
    empty = Table(theirs.name, {"": ""} if is_native(key) else {})
    table = empty if text is None else parse(key, text)
    changed = False
    for chain, policy in theirs.policies.items():
        policies = [one.policies[chain] for one in others if chain in one.policies]
        explained = {rule for one in (table, *others) for rule in one.rules.get(chain, [])}
        added = set(theirs.rules.get(chain, [])) - explained
        drops = declaration_of(theirs, chain).drops
        closes = drops and policy not in policies and table.policies.get(chain) != policy
        # A chain that the files no longer have must not bring its policy back.
        is_needed = not policies or (added and not drops)
        if closes or (chain not in table.policies and is_needed):
            table.policies[chain], changed = policy, True
        if added and chain in table.policies:
            table.rules[chain] = _with_added(key, table.rules.get(chain, []), theirs.rules[chain], added)
            changed = True
    return render(key, table) if changed and (is_native(key) or not table.is_idle) else text


def woven(rules: list[str], source: list[str], added: set[str], precedence: _Precedence) -> list[str]:
    """Each run of added rules keeps the neighbours that it has in the source."""
    places = _places(rules)
    inserted: dict[int, list[str]] = {}
    run: list[str] = []
    start = 0
    for rule in [*source, None]:
        if rule in added:
            run.append(rule)
        elif (place := len(rules) if rule is None else places.get(rule, -1)) >= start:
            inserted.setdefault(start + precedence(run, rules[start:place]), []).extend(run)
            run, start = [], min(place + 1, len(rules))
    return [one for place in range(len(rules) + 1) for one in (*inserted.get(place, ()), *rules[place : place + 1])]


def strength(tables: Snapshot) -> int:
    """2 if they block some incoming packets, 1 if they do anything but accept, and else 0."""
    return max((_strength(key, parse(key, text)) for key, text in tables.items()), default=0)


def _assumed(key: str, text: str | None, source: str) -> list[str]:
    """Without a baseline, a native table or a named chain that the files give is taken to be all theirs."""
    if text is None or is_native(key):
        return [] if text is None else [source]
    table, given = parse(key, source), parse(key, text).policies
    chains = {chain: rules for chain, rules in table.rules.items() if given.get(chain) == "-"}
    return [render(key, Table(table.name, dict.fromkeys(chains, "-"), chains))] if chains else []


def _with_added(key: str, rules: list[str], source: list[str], added: set[str]) -> list[str]:
    """A block that was added stays ahead of each rule that it overrode, even where the files have moved that up."""
    merged = woven(rules, source, added, partial(_precedence, key))
    places, earliest = _places(merged), len(merged)
    moved: dict[str, int] = {}
    for rule in reversed(source):
        if rule in places and effect_of(key, rule).verdicts not in _BLOCKS:
            earliest = min(earliest, places[rule])
        elif rule in added and places[rule] > earliest:
            moved[rule] = earliest
    order = sorted(range(len(merged)), key=lambda place: (moved.get(merged[place], place), merged[place] not in moved))
    return [merged[place] for place in order]


def _places(rules: list[str]) -> dict[str, int]:
    return {rule: place for place, rule in reversed(list(enumerate(rules)))}


def _precedence(key: str, run: list[str], new: list[str]) -> int:
    """Blocks go first."""
    verdicts = [effect_of(key, one).verdicts for one in run]
    if all(one == {"accept"} for one in verdicts):
        return len(new)
    blocks = takewhile(lambda one: effect_of(key, one).verdicts in _BLOCKS, new)
    return len(list(blocks)) if any("accept" in one for one in verdicts) else 0


def _yielding(key: str, text: str, loaded: str, earlier: str | None) -> str:
    """The table without what was added by hand and could let a packet past a block that is new in the files."""
    if loaded == earlier:
        return text
    table, files, old = parse(key, text), parse(key, loaded), parse(key, earlier) if earlier else Table(key)
    search = _Bypasses(key, table, files, old)
    for start in (chain for chain in table.policies if declaration_of(table, chain).hook):
        closed = declaration_of(files, start).drops and not declaration_of(old, start).drops
        search.walk(start, (), {None} if closed else set(), set())
    return render(key, table.keeping(lambda *entry: entry not in search.found)) if search.found else text


class _Bypasses:
    """Goes backwards through each rule that a packet can meet."""

    def __init__(self, key: str, table: Table, files: Table, old: Table) -> None:
        self._key, self._table, self._files = key, table, files
        given = set(files.entries())
        self._by_hand, self._new = set(table.entries()) - given, given - set(old.entries())
        self._grown = {part for part, dummy in self._new}
        self.found: set[tuple[str, str]] = set()

    def walk(self, chain: str, jumps: _Path, ports: set[str | None], seen: set[object]) -> None:
        """`ports` are those of the new blocks further down. None stands for any."""
        # Many jumps may lead to one long chain, and this is all that its walk depends on.
        visit = (chain, len(ports), self._last_by_hand(jumps), self._new.isdisjoint(jumps))
        if visit in seen:
            return
        seen.add(visit)
        for rule in reversed(self._table.rules.get(chain, [])):
            path, (verdicts, leaves, port, sets) = (*jumps, (chain, rule)), effect_of(self._key, rule)
            for target in sorted((self._table.policies.keys() & verdicts).difference(one for one, dummy in path)):
                self.walk(target, path, ports, seen)
            passes = "accept" in verdicts or (chain in self._files.policies and leaves)
            if passes and ports and (port is None or ports & {None, port}):
                elements = ((name, one) for name in sets for one in self._table.rules.get(name, []))
                self.found.update(self._last_by_hand(path) or self._by_hand.intersection(elements))
            if verdicts & {"drop", "reject"} and (self._new.intersection(path) or sets & self._grown):
                ports.add(port)

    def _last_by_hand(self, path: _Path) -> _Path:
        return tuple(one for one in path if one in self._by_hand)[-1:]


def _lines(key: str, text: str) -> Iterator[str]:
    table = parse(key, text)
    for chain in table.policies:
        declared = declaration_of(table, chain)
        if declared.drops:
            yield f"{key}, {chain}: policy drop"
        if not declared.is_filled_by_traffic:
            yield from (f"{key}, {chain}: {rule}" for rule in table.rules.get(chain, []))


def _strength(key: str, table: Table) -> int:
    if declaration_of(table, "").is_dormant:
        return 0
    new = {one for one in table.policies if declaration_of(table, one).hook in ("input", "prerouting", "ingress")}
    seen = set(new)
    while new:
        verdicts = {one for part in new for rule in table.rules.get(part, []) for one in effect_of(key, rule).verdicts}
        if verdicts & {"drop", "reject"} or any(declaration_of(table, chain).drops for chain in new):
            return 2
        new = verdicts.intersection(table.policies) - seen
        seen |= new
    rules = (rule for chain, its in table.rules.items() if not chain.startswith("set ") for rule in its)
    acts = any(effect_of(key, rule).verdicts != {"accept"} for rule in rules)
    return int(acts or any(declaration_of(table, one).drops for one in table.policies))
