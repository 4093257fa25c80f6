"""Reads the kernel parameters that decide mitigations, and works out those that a choice needs."""

from __future__ import annotations

from itertools import takewhile
from typing import Sequence

from ..._system.boot import cmdline
from ..._system.boot.cmdline import Edit
from .selection import Selection
from .table import ALL_OFF, BY_NAME, KEYS, OFF_WORDS, STIBP_OFF, SYNONYMS, TABLE, VECTORS, Vulnerability


def relevant(words: Sequence[str]) -> list[str]:
    """The words that decide mitigations, in one spelling. Sorted by key: order counts only within one."""
    spelt = map(cmdline.normalised, cmdline.only(words, KEYS))
    return sorted(dict.fromkeys(SYNONYMS.get(word, word) for word in spelt), key=cmdline.key_of)


def accounting_for(name: str, words: Sequence[str], host: Selection) -> list[str]:
    """The words behind a vulnerability's state: its own, else one that takes it along, else the global one."""
    present = relevant(words)
    general = cmdline.only(present, ["mitigations"])
    one = BY_NAME.get(name)
    if one is None:
        return cmdline.only(present, [name]) or general
    if one not in host.switchable:
        return []
    own = cmdline.only(present, [*one.keys(host.architecture), *map(cmdline.key_of, one.parts_off)])
    # Buffer clearing stays on while any of its four wants it, so there only a word of its own counts.
    leaders = [other for other in host.taking_along(one) if other.name not in one.takes_along]
    general = [word for word in general if not _vectors_off(word) or _word_switches_off(word, one, host)]
    return own or [word for other in leaders for word in other.words(host.architecture) if word in present] or general


def switches_off(name: str, words: Sequence[str], host: Selection) -> bool:
    return any(word in (*OFF_WORDS, ALL_OFF) or _vectors_off(word) for word in accounting_for(name, words, host))


def edit_to_disable(selection: Selection, base: Sequence[str]) -> Edit:
    """What turns someone else's command line into one with the chosen mitigations off and the kept ones on."""
    present = relevant(base)
    add: list[str] = []
    drop: list[str] = []
    general = cmdline.only(present, ["mitigations"])
    # Which of two values wins depends on the kernel.
    all_off = general == [ALL_OFF]
    needed = [*selection.kept, *(other for one in selection.kept for other in selection.weakening(one))]
    if any(_may_weaken(word, one) for word in general for one in needed):
        # One parameter cannot overrule it on most kernels. What it had off, and we do not keep, stays off.
        theirs_off = [one for one in TABLE if all(_word_switches_off(word, one, selection) for word in general)]
        selection, all_off = selection.switching_off([*selection.off, *theirs_off]), False
        add, drop = _replacing_global(present)
    elif selection.by_one_word and selection.off and general != [ALL_OFF]:
        add, all_off = [ALL_OFF], True
        drop = ["mitigations"] if general else []
    for one in selection.off:
        words, keys = one.words(selection.architecture), one.keys(selection.architecture)
        theirs = cmdline.only(present, keys)
        if any(word not in words for word in theirs):
            add += words
            drop += keys
        # On arm64, mitigations=off leaves page table isolation on where KASLR wants it.
        elif not all_off or words == ("kpti=0",):
            add += [word for word in words if word not in theirs]
    named_off = [one for one in TABLE if set(one.words(selection.architecture)) & set(present)]
    for one in selection.kept:
        selection.require_independent(one, [other for other in named_off if other not in selection.kept])
        drop += _keys_that_weaken(one, present, selection.architecture)
        drop += [cmdline.key_of(STIBP_OFF)] if selection.weakening(one) and STIBP_OFF in present else []
    return Edit(tuple(add), tuple(dict.fromkeys(drop)))


def edit_to_enable(architecture: str, base: Sequence[str]) -> Edit:
    """Back to the kernel's defaults by removal: its "on" values are stricter and slower than those."""
    present = relevant(base)
    add, drop = _replacing_global(present) if any(map(_weakens_broadly, present)) else ([], [])
    drop += [key for one in TABLE for key in _keys_that_weaken(one, present, architecture)]
    return Edit(tuple(add), tuple(dict.fromkeys(drop)))


def _weakens_broadly(word: str) -> bool:
    """mitigations=off, or an attack vector such as mitigations=auto,no_user_kernel."""
    key, dummy, value = word.partition("=")
    return key == "mitigations" and any(part == "off" or part.startswith("no_") for part in value.split(","))


def _vectors_off(word: str) -> set[str]:
    """The kernel stops at the first name that it does not know."""
    mode, *rest = word.partition("=")[2].split(",") if cmdline.key_of(word) == "mitigations" else [""]
    names = rest[1:] if mode == "auto" and rest[:1] == ["nosmt"] else rest
    known = takewhile({f"no_{vector}" for vector in VECTORS}.__contains__, names if mode in ("", "auto") else [])
    return {name[len("no_") :] for name in known}


def _word_switches_off(word: str, one: Vulnerability, host: Selection) -> bool:
    return word == ALL_OFF or bool(host.reads_vectors and one.vectors and _vectors_off(word) >= set(one.vectors))


def _may_weaken(word: str, one: Vulnerability) -> bool:
    """On this kernel or a later one. A mitigation that comes in grades loses one with any vector."""
    off = _vectors_off(word)
    if not off:
        return _weakens_broadly(word)
    return bool(one.parts_off or (one.vectors and off >= set(one.vectors)))


def _replacing_global(present: Sequence[str]) -> tuple[list[str], list[str]]:
    nosmt = any("nosmt" in word for word in cmdline.only(present, ["mitigations"]))
    return ["mitigations=auto,nosmt"] if nosmt else [], ["mitigations"]


def _keys_that_weaken(one: Vulnerability, present: Sequence[str], architecture: str) -> list[str]:
    weakening = [word for word in (*one.words(architecture), *one.parts_off) if word in present]
    spellings = [*weakening, *(spelling for spelling, word in SYNONYMS.items() if word in weakening)]
    return [cmdline.key_of(word) for word in spellings]
