"""The kernel command line, as an ordered list of words."""

from __future__ import annotations

import re
from typing import Collection, Sequence

# Beyond this the kernel cuts the line off.
MAX_BYTES = 2047

_WORD = re.compile(r'(?:"[^"]*(?:"|\Z)|[^ \t\n\r\f\v"])+')


def split(line: str) -> list[str]:
    """Double quotes protect spaces and stay in the word; nothing escapes them."""
    return _WORD.findall(line)


def for_kernel(words: Sequence[str]) -> list[str]:
    """The words before a bare --. The rest goes to init."""
    return list(words[: words.index("--")] if "--" in words else words)


def key_of(word: str) -> str:
    return word.replace('"', "").partition("=")[0].replace("-", "_")


def normalised(word: str) -> str:
    _, equals, value = word.replace('"', "").partition("=")
    return key_of(word) + equals + value


def edited(words: Sequence[str], add: Sequence[str], drop_keys: Collection[str]) -> list[str]:
    """Our words go first, which is always before a --. Every other word keeps its place."""
    kernel = for_kernel(words)
    return [*add, *(word for word in kernel if key_of(word) not in drop_keys), *words[len(kernel) :]]
