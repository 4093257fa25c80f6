"""One iptables rule to the model, by whitelist: a token that nothing here consumes makes the rule untranslatable."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import groupby, islice, product
from typing import Collection, Iterable, Iterator, Mapping, NamedTuple

from . import matches, targets, values
from .matches import Alternatives, Option
from .model import FIELDS, Match, Verdict, exactly

_TOKEN = re.compile(r'\s*(?:"((?:[^"\\]|\\.)*)"|([^\s"]+))(?=\s|\Z)')
_LONG_OPTIONS = {
    "--source": "-s", "--destination": "-d", "--in-interface": "-i", "--out-interface": "-o", "--protocol": "-p",
    "--match": "-m", "--jump": "-j", "--goto": "-g", "--source-port": "--sport", "--destination-port": "--dport",
}  # fmt: skip
_BASIC_OPTIONS = {"-s": 1, "-d": 1, "-i": 1, "-o": 1, "-p": 1, "-f": 0}
_MOST_ALTERNATIVES = 16


class Untranslatable(Exception):
    """Its text names the part of the rule at fault."""


@dataclass(frozen=True)
class Parsed:
    """Equal for two spellings of one rule."""

    alternatives: tuple[tuple[Match, ...], ...]
    verdict: Verdict
    protocol: int | None
    comments: tuple[str, ...]


class _Extension(NamedTuple):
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
    reader = _RuleReader(family, user_chains)
    try:
        reader.read(_tokens(text.strip()))
        return reader.parsed()
    except ValueError:
        raise Untranslatable(str(reader.at)) from None


def _tokens(text: str) -> Iterator[str]:
    position = 0
    while position < len(text):
        found = _TOKEN.match(text, position)
        if not found:
            raise Untranslatable("its quoting")
        position = found.end()
        yield found[2] or re.sub(r"\\(.)", r"\1", found[1])


class _RuleReader:
    def __init__(self, family: str, user_chains: Collection[str]) -> None:
        # The part to blame for a ValueError.
        self.at: object = ""
        self._family = family
        self._user_chains = user_chains
        self._basic: dict[str, Match] = {}
        self._protocol: int | None = None
        self._modules: list[_Extension] = []
        self._target: _Extension | None = None

    def read(self, tokens: Iterator[str]) -> None:
        for token in tokens:
            negated = token == "!"
            name = next(tokens, "") if negated else token
            name = self.at = _LONG_OPTIONS.get(name, name)
            if name in _BASIC_OPTIONS:
                self._read_basic(self._option(name, negated, tokens, _BASIC_OPTIONS[name]))
            elif name in ("-m", "-j", "-g") and not negated:
                self._load(self._option(name, negated, tokens, 1))
            else:
                owner = self._owner(name)
                owner.options.append(self._option(name, negated, tokens, owner.known[name]))

    def parsed(self) -> Parsed:
        # iptables tests the basic options first, wherever they stand, and then each module in turn.
        parts: list[Alternatives] = [[tuple(self._basic.values())]]
        comments, count, limited = [], 1, False
        for module in self._modules:
            self.at = module
            if module.name == "limit" and not limited:
                parts.append([(matches.limit(module.options),)])
                limited = True
            elif module.name == "comment" and [option.negated for option in module.options] == [False]:
                comments.append(module.options[0].values[0])
            else:
                for alternatives in self._conditions(module):
                    count *= len(alternatives)
                    # Behind a limit, each alternative that a packet tries would use the limit up again.
                    if count > _MOST_ALTERNATIVES or (limited and len(alternatives) > 1):
                        raise ValueError(module)
                    parts.append(alternatives)
        combined = tuple(_in_order(sum(chosen, ())) for chosen in product(*parts))
        return Parsed(combined, self._verdict(), self._protocol, tuple(comments))

    def _option(self, name: str, negated: bool, tokens: Iterator[str], count: int) -> Option:
        option = self.at = Option(name, tuple(islice(tokens, count)), negated)
        if len(option.values) < count:
            raise ValueError(option)
        return option

    def _read_basic(self, option: Option) -> None:
        name, negated, family = option.name, option.negated, self._family
        if name in self._basic or (name == "-f" and family != "ip"):
            raise ValueError(option)
        if name in ("-s", "-d"):
            match = Match("saddr" if name == "-s" else "daddr", negated, values.network(option.values[0], family))
        elif name in ("-i", "-o"):
            match = Match(f"{name[1]}ifname", negated, names=(values.interface(option.values[0]),))
        elif name == "-p":
            number = values.protocol(option.values[0], family)
            match, self._protocol = exactly("protocol", number, negated), None if negated else number
        else:
            match = Match("fragment", negated)
        self._basic[name] = match

    def _load(self, option: Option) -> None:
        name = option.values[0]
        # Before 1.1, nft would join one's != on the type with the other's != on the code.
        if name in ("icmp", "icmp6") and any(module.name == name for module in self._modules):
            raise ValueError(option)
        if option.name == "-m" and matches.fits(name, self._protocol, self._family):
            self._modules.append(_Extension(option, matches.MODULES[name], []))
        elif option.name == "-m" or self._target:
            raise ValueError(option)
        elif name in self._user_chains:
            self._target = _Extension(option, {}, [])
        elif option.name == "-j" and name in targets.TARGETS:
            self._target = _Extension(option, targets.TARGETS[name], [])
        else:
            raise ValueError(option)

    def _owner(self, name: str) -> _Extension:
        for extension in (self._target, *reversed(self._modules)):
            if extension and name in extension.known:
                if any(option.name == name for option in extension.options):
                    raise ValueError(name)
                return extension
        # The first option of the protocol's own module loads it, without a -m.
        implied = matches.MODULE_OF_PROTOCOL.get(self._protocol or 0, "")
        if name not in matches.MODULES.get(implied, {}):
            raise ValueError(name)
        self._load(Option("-m", (implied,), False))
        return self._modules[-1]

    def _conditions(self, module: _Extension) -> Iterator[Alternatives]:
        if not module.options and module.name in ("tcp", "udp", "esp"):
            yield [(Match("header"),)]
        elif not module.options or module.name in ("comment", "limit"):
            raise ValueError(module)
        for option in module.options:
            self.at = option
            yield matches.of_option(module.name, option, self._family)

    def _verdict(self) -> Verdict:
        target = self.at = self._target
        if target is None:
            return Verdict("count")
        if target.name in self._user_chains:
            return Verdict("jump" if target.loaded_by.name == "-j" else "goto", target.name)
        if any(option.negated for option in target.options):
            raise ValueError(target)
        options = {option.name: "".join(option.values) for option in target.options}
        return targets.verdict(target.name, options, self._protocol, self._family)


def _in_order(conditions: Iterable[Match]) -> tuple[Match, ...]:
    """Sorted, so that rules which say the same compare equal, but never across a limit."""
    runs = groupby(conditions, lambda match: match.field == "limit")
    return tuple(match for _, run in runs for match in sorted(run, key=lambda match: FIELDS.index(match.field)))
