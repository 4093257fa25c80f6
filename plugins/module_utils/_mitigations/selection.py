"""From a preset or names to the vulnerabilities that go off on this CPU, and the parameters that do it."""

from __future__ import annotations

import difflib
from dataclasses import dataclass
from typing import Mapping, Sequence

from .._boot import cmdline
from .._core.errors import Refusal
from .._core.machine import Machine
from .._core.plan import Request
from .sysfs import Status
from .table import ALL_OFF, API_SERVER, BY_NAME, SYNONYMS, TABLE, Vulnerability

_SPELLINGS = {spelling: one for one in TABLE for spelling in (one.name, *one.aliases)}
_KEYS = {"mitigations"} | {
    cmdline.key_of(word) for one in TABLE for word in (*one.x86_64, *one.aarch64, *one.rival_keys)
}


@dataclass(frozen=True)
class Selection:
    off: list[Vulnerability]
    kept: list[Vulnerability]
    # Whether the one parameter for everything is wanted.
    everything: bool


def select(request: Request, statuses: Mapping[str, Status], machine: Machine) -> Selection:
    if machine.architecture not in ("x86_64", "aarch64"):
        raise Refusal(f"The architecture {machine.architecture} is not supported; x86_64 and aarch64 are.")
    named, kept = _resolve(request.names("vulnerabilities")), _resolve(request.names("keep"))
    for one in named:
        if one in kept:
            raise Refusal(f"{one.name} is in both vulnerabilities and keep. Take it out of one.")
    everything = request.options.get("preset") == "all" and not named
    asked = named or (list(TABLE) if everything else [BY_NAME[name] for name in API_SERVER])
    affected = [
        one
        for one in TABLE
        if one.name in statuses and statuses[one.name].exposure != "not_affected" and one.words(machine.architecture)
    ]
    off = {one.name for one in asked if one in affected and one not in kept}
    for name in sorted(off):
        one = BY_NAME[name]
        along = one.takes_along + (one.takes_along_on_intel if machine.cpu_vendor == "GenuineIntel" else ())
        for other in (BY_NAME[coupled] for coupled in along if BY_NAME[coupled] in affected):
            if other in kept:
                raise Refusal(
                    f"{other.name} cannot be kept while {name} goes off: on this CPU the kernel ties them together. "
                    "Keep both or neither."
                )
            off.add(other.name)
    return Selection([one for one in TABLE if one.name in off], kept, everything and not kept)


def edits(selection: Selection, base: Sequence[str], architecture: str) -> tuple[list[str], list[str]]:
    """The words to add to someone else's command line, and the keys to drop from it."""
    present = relevant(base)
    all_off = ALL_OFF in present
    for one in selection.kept:
        for word in (ALL_OFF, *one.words(architecture)):
            if word in present:
                raise Refusal(
                    f"{one.name} cannot be kept, because GRUB's defaults already hold {word}. "
                    "Lifting that is not supported yet: remove it there."
                )
    add: list[str] = []
    drop: list[str] = []
    if selection.everything and selection.off and not all_off:
        add.append(ALL_OFF)
        drop += ["mitigations"] if any(word.startswith("mitigations=") for word in present) else []
    for one in selection.off:
        words = one.words(architecture)
        keys = [*map(cmdline.key_of, words), *one.rival_keys]
        theirs = [word for word in present if cmdline.key_of(word) in keys]
        if any(word not in words for word in theirs):
            add += words
            drop += keys
        # On arm64, mitigations=off leaves page table isolation on where KASLR wants it.
        elif not (all_off or selection.everything) or words == ("kpti=0",):
            add += [word for word in words if word not in theirs]
    return add, drop


def relevant(words: Sequence[str]) -> list[str]:
    """The words that decide mitigations, in one spelling."""
    ours = (cmdline.normalised(word) for word in cmdline.for_kernel(words) if cmdline.key_of(word) in _KEYS)
    return sorted(SYNONYMS.get(word, word) for word in ours)


def others(words: Sequence[str]) -> list[str]:
    return [word for word in words if cmdline.key_of(word) not in _KEYS]


def _resolve(typed: Sequence[str]) -> list[Vulnerability]:
    found = []
    for name in typed:
        spelling = name.lower().replace("-", "_")
        if spelling not in _SPELLINGS:
            nearest = difflib.get_close_matches(spelling, _SPELLINGS, n=1, cutoff=0)[0]
            raise Refusal(f"'{name}' is not a vulnerability that can be switched. Did you mean {nearest}?")
        found.append(_SPELLINGS[spelling])
    return found
