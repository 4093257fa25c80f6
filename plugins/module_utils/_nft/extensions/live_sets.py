"""Sets that packets fill, and the ways in which a rule touches one."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from ..._system.netfilter.outline import LIVE
from ..model import Declarations, Match, Rule, set_type
from ..protocols import ADDRESS_BITS
from .ip_matches import address

# What the kernel allows a set that names no size. Naming it would reserve a megabyte.
USUAL_SIZE = 65535


class Field(NamedTuple):
    """A part of a key."""

    # saddr, daddr, sport or dport.
    name: str
    mask: int = 0xFFFF

    @property
    def is_port(self) -> bool:
        return self.name.endswith("port")

    def text(self, family: str) -> str:
        if self.is_port:
            return f"th {self.name}" + ("" if self.mask else " & 0")
        is_whole = self.mask == (1 << ADDRESS_BITS[family]) - 1
        return f"{family} {self.name}" + ("" if is_whole else f" & {address(self.mask, family)}")


class LiveSet(NamedTuple):
    # For the reader of the script.
    title: str
    # What tells it from others of that title.
    identity: object
    # How long an element stays after its last update. 0 is for ever.
    milliseconds: int = 0
    size: int = USUAL_SIZE


class Touch(NamedTuple):
    target: LiveSet
    key: tuple[Field, ...]
    # What each element counts, in nft's words.
    meter: str = ""

    def words(self, table: Declarations) -> tuple[str, str]:
        """The set's name, and the key."""
        target, family = self.target, table.family

        def declare(name: str) -> Iterator[str]:
            table.outline.sets[name] = ()
            yield f"set {name} {{"
            yield f"\ttype {set_type([field.name for field in self.key], family)}"
            yield f"\tflags dynamic{',timeout' * bool(target.milliseconds)}"
            if target.milliseconds:
                yield f"\ttimeout {_duration(target.milliseconds)}"
            if target.size != USUAL_SIZE:
                yield f"\tsize {target.size}"
            yield "}"

        name = table.name(target, f"{LIVE}{plain(target.title)}_", declare)
        return name, " . ".join(field.text(family) for field in self.key)


class Holds(Match, has_memory=True):
    def text(self, rule: Rule, table: Declarations) -> str:
        name, key = self.settings.words(table)
        return f"{key} {'!= ' * self.negated}@{name}"


class Update(Match, has_memory=True):
    """Adds the key or renews it. A packet meets this unless the set is full, or the element's meter turns it down."""

    selector = "update"

    def text(self, rule: Rule, table: Declarations) -> str:
        name, key = self.settings.words(table)
        return f"{self.selector} @{name} {{ {' '.join(filter(None, [key, self.settings.meter]))} }}"


class Delete(Update, has_memory=True):
    """Every packet meets this."""

    selector = "delete"


def plain(name: str) -> str:
    """As much of a user's name as can be part of one of nft's."""
    return re.sub(r"[^A-Za-z0-9]", "_", name[:40])


def _duration(milliseconds: int) -> str:
    """In days too, because nft reads no more than eight digits of a unit."""
    days, rest = divmod(milliseconds, 86_400_000)
    parts = ((days, "d"), (rest // 1000, "s"), (rest % 1000, "ms"))
    return "".join(f"{count}{unit}" for count, unit in parts if count)
