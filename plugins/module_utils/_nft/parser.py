"""iptables to the model, by whitelist: an option that nothing here consumes makes its rule untranslatable."""

from __future__ import annotations

import re
from itertools import groupby, product
from typing import Collection, Iterable, Iterator, Mapping, NamedTuple, Sequence

from .._system.netfilter.dump import COMMANDS, Table, Tables
from .._system.netfilter.rule_parser import Option, is_well_quoted, options_of
from .extensions.register import BASIC_OPTIONS, MATCH_NAMED, PLACES, TARGET_NAMED
from .extensions.targets import Count, Goto, Jump
from .extensions.transport_matches import MODULE_OF_PROTOCOL
from .model import Alternatives, Chain, Match, Origin, Reading, Rule, Verdict

_MOST_ALTERNATIVES = 16
# The kernel follows no more jumps than this from a built-in chain.
MAX_DEPTH = 15

_BUILT_IN = {
    "raw": ("PREROUTING", "OUTPUT"),
    "mangle": ("PREROUTING", "INPUT", "FORWARD", "OUTPUT", "POSTROUTING"),
    "nat": ("PREROUTING", "INPUT", "OUTPUT", "POSTROUTING"),
    "filter": ("INPUT", "FORWARD", "OUTPUT"),
    "security": ("INPUT", "FORWARD", "OUTPUT"),
}


class Untranslatable(Exception):
    """Its text names the part of the rule at fault."""


class Parsed(NamedTuple):
    """Equal for two spellings of one rule."""

    alternatives: tuple[tuple[Match, ...], ...]
    verdict: Verdict
    protocol: int | None
    comments: tuple[str, ...]


class _Loaded(NamedTuple):
    """A match module or a target, as one rule loads it."""

    loaded_by: Option
    known: Mapping[str, int]
    options: list[Option]

    @property
    def name(self) -> str:
        return self.loaded_by.values[0]

    def __str__(self) -> str:
        return " ".join(map(str, [self.loaded_by, *self.options]))


def parse_rule(text: str, family: str, user_chains: Collection[str]) -> Parsed:
    if not is_well_quoted(text):
        raise Untranslatable("its quoting")
    reader = _RuleReader(family, user_chains)
    try:
        for option in options_of(text):
            reader.read(option)
        return reader.parsed()
    except ValueError:
        raise Untranslatable(str(reader.at)) from None


class _RuleReader(Reading):
    def __init__(self, family: str, user_chains: Collection[str]) -> None:
        super().__init__(family)
        self._user_chains = user_chains
        self._basic: dict[str, Match] = {}
        self._modules: list[_Loaded] = []
        self._target: _Loaded | None = None

    def read(self, option: Option) -> None:
        self.at = option.name
        if option.name in BASIC_OPTIONS:
            kind, count = BASIC_OPTIONS[option.name]
            self._require_values(option, count)
            if option.name in self._basic:
                raise ValueError(option)
            [(self._basic[option.name],)] = kind.parse_option(option, self)
        elif option.name in ("-m", "-j", "-g") and not option.negated:
            self._require_values(option, 1)
            self._load(option)
        else:
            owner = self._owner(option.name)
            self._require_values(option, owner.known[option.name])
            owner.options.append(option)

    def parsed(self) -> Parsed:
        # iptables tests the basic options first, wherever they stand, and then each module in turn.
        parts: list[Alternatives] = [[tuple(self._basic.values())]]
        count, remembering = 1, set()
        for module in self._modules:
            self.at, kind = module, MATCH_NAMED[module.name]
            # Two of a kind have one owner, and so could be taken to share their memory.
            if kind in remembering and not kind.names_its_memory:
                raise ValueError(module)
            if kind.has_memory:
                remembering.add(kind)
            for alternatives in kind.parse(module.options, self):
                count *= len(alternatives)
                # Behind a match with memory, a packet would meet it again in each alternative that it tries.
                if count > _MOST_ALTERNATIVES or (remembering and len(alternatives) > 1):
                    raise ValueError(module)
                parts.append(alternatives)
        combined = tuple(_in_order(sum(chosen, ())) for chosen in product(*parts))
        return Parsed(combined, self._verdict(), self.protocol, tuple(self.comments))

    def _require_values(self, option: Option, count: int) -> None:
        self.at = option
        if len(option.values) != count:
            raise ValueError(option)

    def _load(self, option: Option) -> None:
        name = option.values[0]
        kind = MATCH_NAMED.get(name) if option.name == "-m" else None
        if kind and kind.once_per_rule and any(module.name == name for module in self._modules):
            raise ValueError(option)
        if kind and kind.fits(name, self):
            self._modules.append(_Loaded(option, kind.options[name], []))
        elif option.name == "-m" or self._target:
            raise ValueError(option)
        elif name in self._user_chains:
            self._target = _Loaded(option, {}, [])
        elif option.name == "-j" and name in TARGET_NAMED:
            self._target = _Loaded(option, TARGET_NAMED[name].options[name], [])
        else:
            raise ValueError(option)

    def _owner(self, name: str) -> _Loaded:
        for extension in (self._target, *reversed(self._modules)):
            if extension and name in extension.known:
                if any(option.name == name for option in extension.options):
                    raise ValueError(name)
                return extension
        # The first option of the protocol's own module loads it, without a -m.
        implied = MODULE_OF_PROTOCOL.get(self.protocol or 0)
        if not implied or name not in MATCH_NAMED[implied].options[implied]:
            raise ValueError(name)
        self._load(Option("-m", (implied,), False))
        return self._modules[-1]

    def _verdict(self) -> Verdict:
        target = self.at = self._target
        if target is None:
            return Count()
        if target.name in self._user_chains:
            return (Jump if target.loaded_by.name == "-j" else Goto)(target.name)
        if any(option.negated for option in target.options):
            raise ValueError(target)
        options = {option.name: "".join(option.values) for option in target.options}
        return TARGET_NAMED[target.name].parse(target.name, options, self)


def _in_order(conditions: Iterable[Match]) -> tuple[Match, ...]:
    """Sorted, so that rules which say the same compare equal, but never across a match with memory."""
    ordered: list[Match] = []
    for has_memory, run in groupby(conditions, lambda match: match.has_memory):
        ordered += sorted(run, key=lambda match: 0 if has_memory else PLACES[type(match)])
    return tuple(ordered)


def parse_family(family: str, tables: Tables, faults: list[str]) -> list[Chain]:
    """Adds to the faults whatever cannot be translated."""
    faults += [f"{COMMANDS[family]} -t {name} (an unknown table)" for name in tables if name not in _BUILT_IN]
    if all(name in tables and tables[name].rules.get("INPUT") for name in ("nat", "security")):
        faults.append(
            f"{COMMANDS[family]} -t nat and -t security both have INPUT rules (their order depends on the back end)"
        )
    return [chain for name in _BUILT_IN if name in tables for chain in _parse_table(family, tables[name], faults)]


def too_deep(chains: Sequence[Chain]) -> list[str]:
    """The rules that jump further than the kernel follows. A loop has such rules too."""
    jumps = {chain.name: [rule for rule in chain.rules if rule.verdict.calls] for chain in chains}
    reached = {chain.name for chain in chains if chain.hook}
    for dummy in range(MAX_DEPTH):
        reached = {rule.verdict.argument for name in reached for rule in jumps[name]}
    return [
        f"{rule.origins[0] if rule.origins else name} (nftables follows at most {MAX_DEPTH} jumps)"
        for name in sorted(reached)
        for rule in jumps[name]
    ]


def _parse_table(family: str, table: Table, faults: list[str]) -> Iterator[Chain]:
    is_default = table.name == "filter"
    command = COMMANDS[family] if is_default else f"{COMMANDS[family]} -t {table.name}"
    prefix = "" if is_default else f"{table.name}_"
    # The number keeps apart names that differ only in odd characters, and none can be a keyword of nft's.
    user_chains = {
        name: f"{prefix}user{index}_{re.sub(r'[^A-Za-z0-9]', '_', name)}"
        for index, name in enumerate((name for name, policy in table.policies.items() if policy == "-"), 1)
    }
    for name in {**table.policies, **table.rules}:
        if name not in table.policies or (name in user_chains) == (name in _BUILT_IN[table.name]):
            faults.append(f"{command} chain {name} (neither built in nor a user chain)")
        place = f"{command} -A {name}"
        rules: list[Rule] = []
        for origin in (Origin(place, number, text) for number, text in enumerate(table.rules.get(name, []), 1)):
            try:
                rules += _rules_of(origin, family, table.name, user_chains)
            except Untranslatable as part:
                faults.append(f"{origin} (because of {part})")
        if name in user_chains:
            yield Chain(user_chains[name], tuple(rules), table.name)
        else:
            yield Chain(prefix + name, tuple(rules), table.name, name.lower(), table.policies.get(name, "").lower())


def _rules_of(origin: Origin, family: str, table: str, user_chains: Mapping[str, str]) -> Iterator[Rule]:
    """More than one where the rule holds an either-or."""
    parsed = parse_rule(origin.text, family, user_chains)
    verdict, origins = parsed.verdict, (origin._replace(comments=parsed.comments) if parsed.comments else origin,)
    if verdict.only_in_table not in ("", table):
        raise Untranslatable("its table")
    if verdict.calls:
        verdict = verdict._replace(argument=user_chains[verdict.argument])
    owner = f"{origin.place} {origin.number}"
    for matches in parsed.alternatives:
        own = (match._replace(owner=owner) if match.has_memory else match for match in matches)
        yield Rule(tuple(own), verdict, parsed.protocol, origins)
