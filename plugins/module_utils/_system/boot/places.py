"""Kernel command lines that are edited where they stand: in boot entries, and in what seeds a new kernel's entry."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Mapping

from ..._core.errors import Refusal
from ..._core.plan import Operation, Plan, Run, SetFile
from ..._core.record import Record
from . import cmdline, cmdline_undo, grubenv

KERNEL_CMDLINE = "/etc/kernel/cmdline"
GRUBENV = "/boot/grub2/grubenv"

ADDED_BY_LOADERS = ("BOOT_IMAGE", "initrd")
OPTIONS = re.compile(r"^options[ \t]+(.*)$", re.MULTILINE)
FIRST_LINE = re.compile(r"^[ \t]*([^#\s].*)$", re.MULTILINE)


@dataclass(frozen=True)
class Place:
    """One command line, and the text around it in its file."""

    path: str
    line: str
    # As it would be without us.
    base: str
    head: str = ""
    tail: str = ""

    @property
    def uses_kernelopts(self) -> bool:
        return "kernelopts" in map(grubenv.variable_of, cmdline.split(self.line))

    def operation_to(self, line: str) -> Operation:
        if self.path == GRUBENV:
            return Run(f"set kernelopts in {GRUBENV}", ("grub2-editenv", GRUBENV, "set", f"kernelopts={line}"))
        return SetFile(self.path, self.head + self.line + self.tail, self.head + line + self.tail)


def plan(result: Plan, places: Mapping[str, Place], editor: cmdline.Editor) -> dict[str, str]:
    """Adds the operations that make the edit in each place, and returns the lines that they leave."""
    lines = {}
    for path, place in places.items():
        words = cmdline.split(place.base)
        edit = editor.edit_for(words)
        if place.uses_kernelopts:
            edit = replace(edit, add=())
        lines[path] = " ".join(edit.of(words)) if edit else place.base
        cmdline_undo.note(result, path, place.base, edit)
        if lines[path] != place.line:
            result.operations.append(place.operation_to(lines[path]))
    result.found["seed"] = {"path": [*seeds(places), *lines][0]}
    return lines


def seeds(places: Mapping[str, Place]) -> list[str]:
    """Where a new kernel gets its line, the likeliest first. An upgrade from RHEL 8 leaves kernelopts behind."""
    uses_kernelopts = any(one.uses_kernelopts for one in places.values())
    order = (GRUBENV, KERNEL_CMDLINE) if uses_kernelopts else (KERNEL_CMDLINE, GRUBENV)
    return [path for path in order if path in places]


def in_file(path: str, text: str, pattern: re.Pattern[str]) -> Place:
    found, *more = pattern.finditer(text)
    if more or "\r" in text:
        fault = "has its parameters on several lines" if more else "has Windows line endings"
        raise Refusal(f"{path} {fault}. Save it with all its parameters on one line, and with Unix line endings.")
    return Place(path, found[1], "", text[: found.start(1)], text[found.end(1) :])


def with_base(place: Place, record: Record, copies_running: bool = False) -> Place:
    """`copies_running` is for a line that another tool may write anew from the running one, with our words in it."""
    # A command sets kernelopts, so that one must still be read back.
    if place.path != GRUBENV and not copies_running and cmdline_undo.is_cleaned(place.path, record):
        return replace(place, base=place.line)
    journalled = record.things("lines").get(place.path)
    source = place.path
    if not place.uses_kernelopts:
        if journalled is None:
            # A kernel installed since has a copy of the line that seeds new entries.
            source = record.things("seed").get("path", "")
        elif replace(place, line=journalled).uses_kernelopts:
            # grubby writes the variable out when it changes a single entry.
            source = GRUBENV
    return replace(place, base=cmdline_undo.erased(place.line, source, record))
