"""The named things that a table's rules refer to, such as sets, each declared once."""

from __future__ import annotations

from collections import Counter
from typing import Callable, Iterable, Iterator, Sequence

from .extension import Match
from .model import Box, Chain, Rule
from .outline import Outline, contents


class Declarations:
    def __init__(self, family: str, chains: Sequence[Chain]) -> None:
        self.family = family
        self.lines: list[str] = []
        self.outline = Outline()
        # Of each match with memory, the number of rules that share it.
        self.uses = Counter(one for chain in chains for rule in chain.rules for one in rule.matches if one.has_memory)
        self._names: dict[object, str] = {}
        self._counts: Counter[str] = Counter()

    def name(self, thing: object, stem: str, declare: Callable[[str], Iterable[str]]) -> str:
        if (stem, thing) not in self._names:
            self._counts[stem] += 1
            name = self._names[stem, thing] = f"{stem}{self._counts[stem]}"
            self.lines += declare(name)
        return self._names[stem, thing]

    def lookup(self, keys: tuple[type[Match], ...], boxes: tuple[Box, ...], rule: Rule) -> str:
        family = self.family

        def declare(name: str) -> Iterator[str]:
            self.outline.sets[name] = contents(boxes)
            yield f"set {name} {{"
            yield f"\ttype {' . '.join(key.set_type(family) for key in keys)}"
            if any(low != high for box in boxes for low, high in box):
                yield "\tflags interval"
            yield "\telements = {"
            for box in boxes:
                yield f"\t\t{' . '.join([key.element(interval, family) for key, interval in zip(keys, box)])},"
            yield from ("\t}", "}")

        name = self.name((keys, boxes), "addresses" if len(keys) == 1 else "combinations", declare)
        return f"{' . '.join(key.subject(family, rule.protocol) for key in keys)} @{name}"
