"""Kernel command lines that are edited where they stand: in boot entries, and in what seeds a new kernel's entry."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Mapping

from ..._core import drop_in
from ..._core.errors import Refusal
from ..._core.plan import Operation, Plan, Run, SetFile
from ..._core.record import Record
from . import cmdline, cmdline_undo, grubenv

KERNEL_CMDLINE, VENDOR_CMDLINE = "/etc/kernel/cmdline", "/usr/lib/kernel/cmdline"
GRUBENV = "/boot/grub2/grubenv"

ADDED_BY_LOADERS = ("BOOT_IMAGE", "initrd")
OPTIONS = re.compile(r"^[ \t]*options[ \t]+(.*)$", re.MULTILINE)
# A blank line counts too, since we may have taken its only word.
_NO_COMMENT = re.compile(r"^(?![ \t]*#|\Z)[ \t]*(.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Place:
    """One command line, and the text around it in its file."""

    path: str
    # With a line break for each further row that holds a part of it.
    line: str
    # As it would be without us.
    base: str
    # Before each row, and after the last.
    around: tuple[str, ...] = ()
    # Its path in the journal. Boot counting may have renamed it since.
    known_as: str = ""
    # Where the base is the vendor's: the removal of our file that hides it, which exists only while the two differ.
    removal: SetFile | None = None

    @property
    def uses_kernelopts(self) -> bool:
        return "kernelopts" in map(grubenv.variable_of, cmdline.split(self.line))

    def text_with(self, line: str) -> str:
        return "".join(text + row for text, row in zip(self.around, [*line.split("\n"), ""]))

    def operation_to(self, line: str) -> Operation:
        if self.path == GRUBENV:
            return Run(f"set kernelopts in {GRUBENV}", ("grub2-editenv", GRUBENV, "set", f"kernelopts={line}"))
        if self.removal:
            return self.removal if line == self.base else replace(self.removal, after=self.text_with(line))
        return SetFile(self.path, self.text_with(self.line), self.text_with(line))


def plan(result: Plan, places: Mapping[str, Place], editor: cmdline.Editor) -> dict[str, str]:
    """Adds the operations that make the edit in each place, and returns the lines that they leave."""
    lines = {}
    for path, place in places.items():
        words = cmdline.split(place.base)
        edit = editor.edit_for(words)
        if place.uses_kernelopts:
            edit = replace(edit, add=())
        lines[path] = _arranged(" ".join(edit.of(words)), place.base) if edit else place.base
        cmdline_undo.note(result, place.known_as or path, place.base, edit)
        if lines[path] != place.line:
            result.operations.append(place.operation_to(lines[path]))
    result.found["seed"] = {"path": [*seeds(places), *lines][0]}
    return lines


def seeds(places: Mapping[str, Place]) -> list[str]:
    """Where a new kernel gets its line, the likeliest first. An upgrade from RHEL 8 leaves kernelopts behind."""
    uses_kernelopts = any(one.uses_kernelopts for one in places.values())
    order = (GRUBENV, KERNEL_CMDLINE) if uses_kernelopts else (KERNEL_CMDLINE, GRUBENV)
    return [path for path in order if path in places]


def seed(files: Mapping[str, str | None], record: Record) -> list[Place]:
    """The file from which kernel-install takes the line, if any has one."""
    own, vendors = files.get(KERNEL_CMDLINE), files.get(VENDOR_CMDLINE) or ""
    place = in_file(KERNEL_CMDLINE, own or "", _NO_COMMENT)
    theirs = in_file(VENDOR_CMDLINE, "" if drop_in.is_foreign(record, place.path, own) else vendors, _NO_COMMENT)
    if theirs.line.strip():
        removal = SetFile(place.path, own, None, ours=True)
        return [Place(place.path, place.line if own else theirs.line, theirs.line, theirs.around, removal=removal)]
    return [with_base(place, record)] if place.line.strip() else []


def in_file(path: str, text: str, pattern: re.Pattern[str]) -> Place:
    """The pattern's last group is a row."""
    if "\r" in text:
        raise Refusal(f"{path} has Windows line endings. Save it with Unix line endings.")
    cuts = [0, *(cut for found in pattern.finditer(text) for cut in found.span(pattern.groups)), len(text)]
    parts = [text[start:end] for start, end in zip(cuts, cuts[1:])]
    return Place(path, "\n".join(parts[1::2]), "", tuple(parts[::2]))


def uncounted(path: str) -> str:
    """Without the tries that are left and done, which boot counting keeps in a file's name."""
    return re.sub(r"\+\d+(-\d+)?(?=\.(conf|efi)$)", "", path)


def with_base(place: Place, record: Record, copies_running: bool = False) -> Place:
    """`copies_running` is for a line that another tool may write anew from the running one, with our words in it."""
    names = [name for name in record.things("lines") if uncounted(name) == uncounted(place.path)]
    source = place.path if place.path in names or not names else names[0]
    place = replace(place, known_as=source)
    # A command sets kernelopts, so that one must still be read back.
    if place.path != GRUBENV and not copies_running and cmdline_undo.is_cleaned(source, record):
        return replace(place, base=place.line)
    journalled = record.things("lines").get(source)
    if not place.uses_kernelopts:
        if journalled is None:
            # A kernel installed since has a copy of the line that seeds new entries.
            source = record.things("seed").get("path", "")
        elif replace(place, line=journalled).uses_kernelopts:
            # grubby writes the variable out when it changes a single entry.
            source = GRUBENV
    return replace(place, base=_arranged(cmdline_undo.erased(place.line, source, record), place.line))


def _arranged(line: str, like: str) -> str:
    """On as many rows as the other. Words stay on their rows as far as their order allows, and the rest go first."""
    if line.count("\n") == like.count("\n"):
        return line
    first, rows = " ".join(filter(None, line.split("\n"))), []
    for row in reversed(like.split("\n")[1:]):
        kept: list[str] = []
        for word in reversed(cmdline.split(row)):
            if cmdline.split(first)[-1:] == [word]:
                first, kept = first.rstrip()[: -len(word)].rstrip(), [word, *kept]
        rows.append(" ".join(kept))
    return "\n".join([first, *reversed(rows)])
