"""The text of one iptables rule, as its words or as its options. All that reads a rule comes here."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

QUOTED = r'"(?:\\.|[^"\\])*"'
_WORD = re.compile(rf'\s*({QUOTED}|[^\s"]+)(?=\s|\Z)')
_ANY_WORD = re.compile(rf"{QUOTED}|\S+")
# Their value is free text, and iptables-save does not quote one such as -j.
_TAKES_TEXT = "--comment|--log-prefix|--nflog-prefix|--ulog-prefix"
_OPTION = re.compile(rf"(?:{_TAKES_TEXT}) (?:{QUOTED}|\S+)|(?:! )?-\S+(?: (?:{QUOTED}|[^-!\s]\S*))*|\S+")
LONG_OPTIONS = {
    "--source": "-s", "--destination": "-d", "--in-interface": "-i", "--out-interface": "-o", "--protocol": "-p",
    "--match": "-m", "--jump": "-j", "--goto": "-g", "--source-port": "--sport", "--destination-port": "--dport",
}  # fmt: skip


class Option(NamedTuple):
    name: str
    values: tuple[str, ...]
    negated: bool

    def __str__(self) -> str:
        return " ".join(["!"] * self.negated + [self.name, *self.values])


class Rule(NamedTuple):
    matches: tuple[Option, ...]
    # Empty for a rule that only counts.
    target: str = ""
    is_goto: bool = False
    target_options: tuple[Option, ...] = ()


def words(text: str) -> Iterator[str]:
    """Without their quotes. Raises ValueError where those do not pair up."""
    position, text = 0, text.strip()
    while position < len(text):
        found = _WORD.match(text, position)
        if not found:
            raise ValueError(text)
        position = found.end()
        yield _unquoted(found[1])


def spelled_options(text: str) -> list[str]:
    """Each with its negation and its values, as iptables-save printed it."""
    return _OPTION.findall(text)


def parse(text: str) -> Rule:
    """A rule as iptables-save prints it, with the target last."""
    options = tuple(map(_option, spelled_options(text)))
    for place, option in enumerate(options):
        if option.name in ("-j", "-g"):
            return Rule(options[:place], "".join(option.values[:1]), option.name == "-g", options[place + 1 :])
    return Rule(options)


def target_of(text: str) -> str:
    """Quicker than parse, for a walk through a long list."""
    return next((one[3:] for one in spelled_options(text) if one.startswith(("-j ", "-g "))), "")


def _option(spelled: str) -> Option:
    negated = spelled.startswith("! ")
    name, *values = _ANY_WORD.findall(spelled[2:] if negated else spelled)
    return Option(LONG_OPTIONS.get(name, name), tuple(map(_unquoted, values)), negated)


def _unquoted(word: str) -> str:
    return re.sub(r"\\(.)", r"\1", word[1:-1]) if word.startswith('"') else word
