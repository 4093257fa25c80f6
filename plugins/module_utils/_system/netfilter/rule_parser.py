"""The text of one iptables rule, as its options. Whoever asks anything about a rule asks here."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

MAX_RULES = 200_000
QUOTED = r'"(?:\\.|[^"\\])*"'
_WORD = re.compile(rf"{QUOTED}|\S+")
_WELL_QUOTED = re.compile(rf'(?:\s*(?:{QUOTED}|[^\s"]+)(?=\s|\Z))*\s*')
# Their first value is the user's text, and iptables-save does not quote one such as -j.
_TAKES_TEXT = r"-[io]|--comment|--(?:nf|u)?log-prefix|--(?:\w+-)?name|--(?:match|add|del)-set|--helper|--path"
_OPTION = re.compile(rf"(?:! )?(?:(?:{_TAKES_TEXT}) (?:{QUOTED}|\S+)|-\S+)(?: (?:{QUOTED}|[^-!\s]\S*))*|\S+")
_SHORT_NAMES = {
    "--source": "-s", "--destination": "-d", "--in-interface": "-i", "--out-interface": "-o", "--protocol": "-p",
    "--match": "-m", "--jump": "-j", "--goto": "-g", "--source-port": "--sport", "--destination-port": "--dport",
}  # fmt: skip


class Option(NamedTuple):
    name: str
    values: tuple[str, ...]
    negated: bool

    @property
    def value(self) -> str:
        return " ".join(self.values)

    @property
    def is_comment(self) -> bool:
        return self.name == "--comment" or self == ("-m", ("comment",), False)

    def __str__(self) -> str:
        return " ".join(["!"] * self.negated + [self.name, *self.values])


class Rule(NamedTuple):
    """As iptables-save prints it, with the target last."""

    options: tuple[Option, ...]
    # The options before the target.
    matches: tuple[Option, ...]
    # Empty for a rule that only counts.
    target: str = ""
    is_goto: bool = False

    def has(self, name: str, pattern: str = ".*", negated: bool | None = None) -> bool:
        """Whether the whole value of such an option fits the pattern. By default, its negation does not matter."""
        named = (one for one in self.options if one.name == name and negated in (None, one.negated))
        return any(re.fullmatch(pattern, one.value) for one in named)

    def uses_of(self, module: str) -> list[dict[str, str]]:
        """For each time that it loads this match, the values of its options."""
        uses: list[dict[str, str]] = [{}]
        for option in self.matches:
            uses += [{}] if option.name == "-m" else []
            uses[-1][option.name] = option.value
        return [one for one in uses if one.get("-m") == module]


# Each guard goes through the same long list.
@lru_cache(maxsize=MAX_RULES)
def parse(text: str) -> Rule:
    options = options_of(text)
    for place, option in enumerate(options):
        if option.name in ("-j", "-g"):
            return Rule(options, options[:place], "".join(option.values[:1]), option.name == "-g")
    return Rule(options, options)


def options_of(text: str) -> tuple[Option, ...]:
    """Before 1.8.8, iptables-save puts two spaces behind --nflog-prefix."""
    return tuple(map(_option, spelled_options(" ".join(_WORD.findall(text)))))


def spelled_options(text: str) -> list[str]:
    """Each with its negation and its values, as it was written. The digests in journals depend on these."""
    return _OPTION.findall(text)


def is_well_quoted(text: str) -> bool:
    return '"' not in text or bool(_WELL_QUOTED.fullmatch(text))


@lru_cache(maxsize=1024)
def _option(spelled: str) -> Option:
    negated = spelled.startswith("! ")
    name, *values = _WORD.findall(spelled[2:] if negated else spelled)
    return Option(_SHORT_NAMES.get(name, name), tuple(map(_unquoted, values)), negated)


def _unquoted(word: str) -> str:
    return re.sub(r"\\(.)", r"\1", word[1:-1]) if word.startswith('"') else word
