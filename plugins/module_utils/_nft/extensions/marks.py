"""The matches and targets for a packet's mark and a connection's."""

from __future__ import annotations

from typing import ClassVar, Mapping

from ..._system.netfilter.rule_parser import Option
from ..model import Alternatives, Chain, Declarations, Match, Reading, Rule, Verdict
from ..protocols import ALL_BITS, TRACKED_STATES
from . import values
from .packet_matches import State

_SET_OPTIONS = {"--set-xmark": 1, "--set-mark": 1}


class Mark(Match, has_memory=False):
    options: ClassVar = {"mark": {"--mark": 1}}
    selector, set_by_rules = "meta mark", True

    @classmethod
    def parse_option(cls, option: Option, reading: Reading) -> Alternatives:
        mark, mask = values.masked(option.values[0])
        return [(cls.exactly(mark, option.negated, mask),)]

    def text(self, rule: Rule, table: Declarations) -> str:
        masked = self.selector if self.mask == ALL_BITS else f"{self.selector} & {self.mask:#x}"
        return f"{masked} {'!=' if self.negated else '=='} {self.intervals[0][0]:#x}"


class Connmark(Mark, has_memory=False):
    options: ClassVar = {"connmark": {"--mark": 1}}
    # Any use of it is refused for an exempt packet, so how it came to be set does not matter.
    selector, of_connection, set_by_rules = "ct mark", "mark", False


class SetMark(Verdict, has_memory=False):
    """The mark loses the bits of the mask, and then has those of the value flipped."""

    options: ClassVar = {"MARK": _SET_OPTIONS}
    keyword = Mark.selector

    @classmethod
    def parse(cls, target: str, options: Mapping[str, str], reading: Reading) -> Verdict:
        if len(options) != 1 or not options.keys() <= _SET_OPTIONS.keys():
            raise ValueError(options)
        value, mask = values.masked(*options.values())
        return cls(value=value, mask=mask | value if "--set-mark" in options else mask)

    def text(self, table: Declarations) -> str:
        mark = self.keyword
        kept = "" if self.mask == ALL_BITS else f"{mark} & {ALL_BITS ^ self.mask:#x} ^ "
        return f"{mark} set {kept if self.mask else f'{mark} ^ '}{self.value:#x}"


class SetConnmark(SetMark, has_memory=True):
    options: ClassVar = {
        "CONNMARK": {**_SET_OPTIONS, "--save-mark": 0, "--restore-mark": 0, "--nfmask": 1, "--ctmask": 1}
    }
    keyword, of_connection = Connmark.selector, "mark"

    @classmethod
    def parse(cls, target: str, options: Mapping[str, str], reading: Reading) -> Verdict:
        actions = options.keys() - {"--nfmask", "--ctmask"}
        packet, connection = (values.bits(options.get(name, str(ALL_BITS))) for name in ("--nfmask", "--ctmask"))
        if actions == {"--save-mark"}:
            return SaveMark(value=packet, mask=connection)
        if actions == {"--restore-mark"}:
            return RestoreMark(value=connection, mask=packet)
        return super().parse(target, options, reading)


class _CopyMark(Verdict, has_memory=False):
    """The destination loses the bits of the mask. The value holds the bits that are taken from the source."""

    of_connection = "mark"
    source: ClassVar[type[Mark]]
    destination: ClassVar[type[SetMark]]

    def text(self, table: Declarations) -> str:
        copy = f"{self.destination.keyword} set {self.source.selector}"
        return copy if self.value == ALL_BITS else f"{copy} & {self.value:#x}"

    def as_chain(self) -> Chain | None:
        """Copying into part of a mark needs an operation on two variables, which nftables long lacked."""
        if self.mask == ALL_BITS:
            return None
        # Without a connection, CONNMARK leaves the packet's mark alone.
        clear = Rule((State(names=TRACKED_STATES),), self.destination(mask=self.mask), note="clear the bits")
        flips = (
            Rule((self.source.exactly(bit, mask=bit),), self.destination(value=bit), note="copy a bit")
            for bit in (1 << place for place in range(32) if self.value >> place & 1)
        )
        return Chain(f"{self.keyword}_{self.value:x}_into_{self.mask:x}", (clear, *flips))


class SaveMark(_CopyMark, has_memory=True):
    keyword, source, destination = "save_mark", Mark, SetConnmark


class RestoreMark(_CopyMark, has_memory=False):
    keyword, source, destination = "restore_mark", Connmark, SetMark
