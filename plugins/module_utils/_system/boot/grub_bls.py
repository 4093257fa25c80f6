"""GRUB with BootLoaderSpec entries: RHEL 8 and later, Fedora, Amazon Linux 2023.

The entries, RHEL 8's kernelopts, /etc/kernel/cmdline and GRUB's defaults are kept in agreement, since each of them can
seed a new kernel's entry. We write them ourselves, because grubby appends after a bare --, cannot put a replaced word
back in its place, and overwrites the references in the defaults.
"""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass, replace
from typing import Mapping

from ..._core.errors import Refusal
from ..._core.host import Host
from ..._core.plan import Operation, Plan, Request, Run, SetFile
from ..._core.record import Record
from . import cmdline, cmdline_undo, grubenv
from .defaults_block import Block

ENTRIES = "/boot/loader/entries"
KERNEL_CMDLINE = "/etc/kernel/cmdline"
GRUBENV = "/boot/grub2/grubenv"

_ADDED_BY_GRUB = ("BOOT_IMAGE", "initrd")
_OPTIONS = re.compile(r"^options[ \t]+(.*)$", re.MULTILINE)
_FIRST_LINE = re.compile(r"^[ \t]*([^#\s].*)$", re.MULTILINE)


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


@dataclass(frozen=True)
class Bls:
    defaults: Block
    # By path, the entry that boots first.
    places: dict[str, Place]
    environment: Mapping[str, str]
    running: list[str]

    @property
    def next_boot(self) -> list[str]:
        return self._booting({path: place.line for path, place in self.places.items()})

    @property
    def base(self) -> list[str]:
        return self._booting({path: place.base for path, place in self.places.items()})

    @property
    def new_kernel(self) -> list[str]:
        for path in (GRUBENV, KERNEL_CMDLINE):
            if path in self.places:
                return grubenv.expanded(cmdline.split(self.places[path].line), self.environment)
        # The kernel's installer then copies the running line.
        return cmdline.without(self.running, _ADDED_BY_GRUB)

    def plan(self, result: Plan, request: Request, record: Record, editor: cmdline.Editor) -> list[str]:
        # First, because RHEL 9 regenerates /etc/kernel/cmdline if the defaults are newer.
        if self.defaults.content is not None:
            self.defaults.plan(result, record, editor.edit_for(self.defaults.base.words))
        lines = {}
        for path, place in self.places.items():
            words = cmdline.split(place.base)
            edit = editor.edit_for(words)
            if place.uses_kernelopts:
                edit = replace(edit, add=())
            lines[path] = " ".join(edit.of(words)) if edit else place.base
            cmdline_undo.note(result, path, place.base, edit)
            if lines[path] != place.line:
                result.operations.append(place.operation_to(lines[path]))
        result.found["seed"] = {"path": next(path for path in (GRUBENV, KERNEL_CMDLINE, *lines) if path in lines)}
        return self._booting(lines)

    def _booting(self, lines: Mapping[str, str]) -> list[str]:
        environment = {**self.environment, "kernelopts": lines.get(GRUBENV, "")}
        return grubenv.expanded(cmdline.split(next(iter(lines.values()))), environment)


def observe(host: Host, record: Record, defaults: Block, environment: Mapping[str, str], running: list[str]) -> Bls:
    paths = [f"{ENTRIES}/{name}" for name in host.names_in(ENTRIES) if name.endswith(".conf")]
    bls = read({path: host.read(path) for path in [*paths, KERNEL_CMDLINE]}, record, defaults, environment, running)
    if GRUBENV in bls.places and not host.has("grub2-editenv"):
        raise Refusal("grub2-editenv is missing, and the entries take kernelopts from it. Install grub2-tools-minimal.")
    return bls


def read(
    files: Mapping[str, str | None], record: Record, defaults: Block, environment: Mapping[str, str], running: list[str]
) -> Bls:
    entries = {path: text for path, text in files.items() if path != KERNEL_CMDLINE and text}
    order = sorted(entries, key=_version, reverse=True)
    default = _default_of(
        order, entries, grubenv.chosen_entry(defaults.configured.default_entry or "saved", environment)
    )
    if default is None or not _OPTIONS.search(entries[default]):
        raise Refusal(f"{ENTRIES} has no default entry with an options line. Check it with 'grubby --info=DEFAULT'.")
    places = [_in_file(path, entries[path], _OPTIONS) for path in [default, *order] if _OPTIONS.search(entries[path])]
    if "kernelopts" in environment and any(place.uses_kernelopts for place in places):
        places.append(Place(GRUBENV, environment["kernelopts"], ""))
    elif places[0].uses_kernelopts:
        # Not from GRUB's defaults, as grub2-mkconfig would: they may lack a parameter that the host boots with.
        own = grubenv.expanded(cmdline.split(places[0].line), environment)
        words = [word for word in cmdline.without(running, _ADDED_BY_GRUB) if word not in own]
        raise Refusal(
            f"The entry that boots uses $kernelopts, which {GRUBENV} lacks. To set it to the parameters that run now: "
            + shlex.join(["grub2-editenv", GRUBENV, "set", f"kernelopts={' '.join(words)}"])
        )
    seed = files.get(KERNEL_CMDLINE) or ""
    if _FIRST_LINE.search(seed):
        places.append(_in_file(KERNEL_CMDLINE, seed, _FIRST_LINE))
    return Bls(defaults, {place.path: _with_base(place, record) for place in places}, environment, running)


def _in_file(path: str, text: str, pattern: re.Pattern[str]) -> Place:
    found, *more = pattern.finditer(text)
    if more or "\r" in text:
        fault = "has its parameters on several lines" if more else "has Windows line endings"
        raise Refusal(f"{path} {fault}. Save it with all its parameters on one line, and with Unix line endings.")
    return Place(path, found[1], "", text[: found.start(1)], text[found.end(1) :])


def _with_base(place: Place, record: Record) -> Place:
    # A command sets kernelopts, so that one must still be read back.
    if place.path != GRUBENV and cmdline_undo.is_cleaned(place.path, record):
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


def _default_of(order: list[str], entries: Mapping[str, str], chosen: str) -> str | None:
    for number, path in enumerate(order):
        titles = re.findall(r"^title[ \t]+(.*)$", entries[path], re.MULTILINE)
        if chosen in (str(number), path[len(ENTRIES) + 1 : -len(".conf")], *titles):
            return path
    return order[0] if order else None


def _version(path: str) -> list[tuple[int, int | str]]:
    """As RPM orders versions: digits by value, and above letters."""
    return [(1, int(part)) if part.isdigit() else (0, part) for part in re.findall(r"[0-9]+|[A-Za-z]+", path)]
