"""The kernel command line, as an ordered list of words."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Callable, Collection, Sequence

# Beyond this the kernel cuts the line off.
MAX_BYTES = 2047
# No accepted risk lets these change.
ROOT_KEYS = ("root", "rootflags")

_WORD = re.compile(r'(?:"[^"]*(?:"|\Z)|[^ \t\n\r\f\v"])+')


@dataclass(frozen=True)
class Edit:
    add: tuple[str, ...] = ()
    drop_keys: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.add or self.drop_keys)

    def of(self, words: Sequence[str]) -> list[str]:
        """Our words go first, which is always before a --. Every other word keeps its place."""
        return [*self.add, *without(words, self.drop_keys)]


@dataclass(frozen=True)
class Editor:
    """A switch's wishes, for a loader that may keep several command lines."""

    # The parameters that the switch is about.
    keys: Collection[str]
    edit_for: Callable[[Sequence[str]], Edit]


def split(line: str) -> list[str]:
    """Double quotes protect spaces and stay in the word; nothing escapes them."""
    return _WORD.findall(line)


def for_kernel(words: Sequence[str]) -> list[str]:
    """The words before a bare --. The rest goes to init."""
    return list(words[: words.index("--")] if "--" in words else words)


def only(words: Sequence[str], keys: Collection[str]) -> list[str]:
    return [word for word in for_kernel(words) if key_of(word) in keys]


def without(words: Sequence[str], keys: Collection[str]) -> list[str]:
    kernel = for_kernel(words)
    return [*(word for word in kernel if key_of(word) not in keys), *words[len(kernel) :]]


def key_of(word: str) -> str:
    return word.replace('"', "").partition("=")[0].replace("-", "_")


def normalised(word: str) -> str:
    dummy, equals, value = word.replace('"', "").partition("=")
    return key_of(word) + equals + value
