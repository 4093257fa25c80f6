"""GRUB with BootLoaderSpec entries: RHEL 8 and later, Fedora, Amazon Linux 2023.

The entries, RHEL 8's kernelopts, /etc/kernel/cmdline and GRUB's defaults are kept in agreement, since each of them can
seed a new kernel's entry. We write them ourselves, because grubby appends after a bare --, cannot put a replaced word
back in its place, and overwrites the references in the defaults.
"""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass
from typing import Mapping

from ..._core.errors import Refusal
from ..._core.host import Host
from ..._core.plan import Plan, Request
from ..._core.record import Record
from . import cmdline, grubenv, places
from .defaults import Block
from .places import ADDED_BY_LOADERS, GRUBENV, KERNEL_CMDLINE, OPTIONS, VENDOR_CMDLINE, Place, in_file

ENTRIES = "/boot/loader/entries"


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
        for path in places.seeds(self.places):
            return grubenv.expanded(cmdline.split(self.places[path].line), self.environment)
        # The kernel's installer then copies the running line.
        return cmdline.without(self.running, ADDED_BY_LOADERS)

    def plan(self, result: Plan, request: Request, record: Record, editor: cmdline.Editor) -> list[str]:
        # First, because RHEL 9 regenerates /etc/kernel/cmdline if the defaults are newer.
        if self.defaults.content is not None:
            self.defaults.plan(result, record, editor.edit_for(self.defaults.base.words))
        return self._booting(places.plan(result, self.places, editor))

    def _booting(self, lines: Mapping[str, str]) -> list[str]:
        environment = {**self.environment, "kernelopts": lines.get(GRUBENV, "")}
        return grubenv.expanded(cmdline.split(next(iter(lines.values()))), environment)


def observe(host: Host, record: Record, defaults: Block, grubenv_path: str, running: list[str]) -> Bls:
    environment = grubenv.parse(host.read(grubenv_path) or "")
    if "kernelopts" in environment and host.resolve(grubenv_path) != host.resolve(GRUBENV):
        raise Refusal(
            f"GRUB reads {grubenv_path}, but {GRUBENV} is not a link to it. Restore that link, which "
            f"keeps the other file as a backup: ln -sb {grubenv_path} {GRUBENV}"
        )
    paths = [f"{ENTRIES}/{name}" for name in host.names_in(ENTRIES) if name.endswith(".conf")]
    files = {path: host.read(path) for path in [*paths, KERNEL_CMDLINE, VENDOR_CMDLINE]}
    bls = read(files, record, defaults, environment, running)
    if GRUBENV in bls.places and not host.has("grub2-editenv"):
        raise Refusal("grub2-editenv is missing, and the entries take kernelopts from it. Install grub2-tools-minimal.")
    return bls


def read(
    files: Mapping[str, str | None], record: Record, defaults: Block, environment: Mapping[str, str], running: list[str]
) -> Bls:
    entries = {path: text for path, text in files.items() if path.startswith(ENTRIES) and text}
    order = sorted(entries, key=_version, reverse=True)
    chosen = grubenv.chosen_entry(defaults.configured.default_entry or "saved", environment)
    named = [path for number, path in enumerate(order) if chosen in (str(number), *_names(path, entries[path]))]
    default = next(iter(named or order), None)
    if default is None or not OPTIONS.search(entries[default]):
        raise Refusal(f"{ENTRIES} has no default entry with an options line. Check it with 'grubby --info=DEFAULT'.")
    found = [in_file(path, entries[path], OPTIONS) for path in [default, *order] if OPTIONS.search(entries[path])]
    if several := [place.path for place in found if "\n" in place.line]:
        raise Refusal(f"GRUB may read only one options line of {several[0]}. Put what the host needs on one.")
    # RHEL 8 gives it to each new kernel, also where no entry uses it today.
    if "kernelopts" in environment:
        found.append(Place(GRUBENV, environment["kernelopts"], ""))
    elif found[0].uses_kernelopts:
        # Not from GRUB's defaults, as grub2-mkconfig would: they may lack a parameter that the host boots with.
        own = grubenv.expanded(cmdline.split(found[0].line), environment)
        words = [word for word in cmdline.without(running, ADDED_BY_LOADERS) if word not in own]
        raise Refusal(
            f"The entry that boots uses $kernelopts, which {GRUBENV} lacks. To set it to the parameters of the "
            "running kernel: " + shlex.join(["grub2-editenv", GRUBENV, "set", f"kernelopts={' '.join(words)}"])
        )
    found = [*(places.with_base(place, record) for place in found), *places.seed(files, record)]
    return Bls(defaults, {place.path: place for place in found}, environment, running)


def _names(path: str, text: str) -> list[str]:
    return [path[len(ENTRIES) + 1 : -len(".conf")], *re.findall(r"^title[ \t]+(.*)$", text, re.MULTILINE)]


def _version(path: str) -> list[tuple[int, int | str]]:
    """As RPM orders versions: digits by value, and above letters."""
    return [(1, int(part)) if part.isdigit() else (0, part) for part in re.findall(r"[0-9]+|[A-Za-z]+", path)]
