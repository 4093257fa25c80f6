"""One iptables rule to the model, by whitelist: an option that nothing here consumes makes the rule untranslatable."""

from __future__ import annotations

from itertools import groupby, product
from typing import Collection, Iterable, Mapping, NamedTuple

from .._system.netfilter.rule_parser import Option, is_well_quoted, options_of
from .extensions.register import BASIC_OPTIONS, MATCH_NAMED, PLACES, TARGET_NAMED
from .extensions.targets import Count, Goto, Jump
from .extensions.transport_matches import MODULE_OF_PROTOCOL
from .model import Alternatives, Match, Reading, Verdict

_MOST_ALTERNATIVES = 16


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
