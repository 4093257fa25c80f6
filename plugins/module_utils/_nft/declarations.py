"""The named things that a table's rules refer to, such as sets, each declared once."""

from __future__ import annotations

from collections import Counter
from typing import Callable, Hashable, Iterable

from .._system.netfilter.outline import Outline


class Declarations:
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
