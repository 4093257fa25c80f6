"""Our traces in command lines that we share with others, and the way to take them out again.

Other tools copy such lines to new kernels and add to them, so putting the old text back is not enough.
"""

from __future__ import annotations

from ..._core.plan import Findings, Plan
from ..._core.record import Record
from . import cmdline


def note(result: Plan, place: str, line: str, edit: cmdline.Edit) -> None:
    """Journal a line as it is without us, and what we do to it."""
    result.found.setdefault("lines", {})[place] = line
    result.found.setdefault("added", {}).update(dict.fromkeys(edit.add, True))
    result.found[f"dropped from {place}"] = dict.fromkeys(cmdline.only(cmdline.split(line), edit.drop_keys), True)


def our_words(found: Findings) -> set[str]:
    """Those that we have added to any line, or dropped from one."""
    kinds = [kind for kind in found if kind == "added" or kind.startswith("dropped from ")]
    return {word for kind in kinds for word in found[kind]}


def our_keys(record: Record) -> set[str]:
    """The parameters that an undo is about, under any boot loader."""
    return {*record.things("keys"), *map(cmdline.key_of, our_words(record.found))}


def is_cleaned(place: str, record: Record) -> bool:
    """Whether an undo has been through this place, so that whatever it holds now is someone else's."""
    undone = record.request is not None and record.request.state == "original" and record.applied_at is not None
    return undone and place in record.things("lines")


def erased(line: str, place: str, record: Record) -> str:
    """The line without our words and with those that we dropped: the original, unless others have changed it too."""
    original: str = record.things("lines").get(place, "")
    words, found = cmdline.split(line), cmdline.split(original)
    kernel, found_kernel = cmdline.for_kernel(words), cmdline.for_kernel(found)
    added = record.things("added")
    theirs = [word for word in kernel if word not in added]
    dropped = [word for word in record.things(f"dropped from {place}") if word not in theirs]
    # Of several values for one key, theirs in the line wins, then the one that they set last.
    later = {cmdline.key_of(word): word for word in dropped if word not in found_kernel}
    decided = {cmdline.key_of(word) for word in theirs if word not in found_kernel}
    back = [
        word
        for word in found_kernel
        # A word of theirs that equals one of ours stays theirs.
        if (word in dropped or (word in added and word in kernel)) and cmdline.key_of(word) not in {*decided, *later}
    ]
    rest = [*theirs, *(word for key, word in later.items() if key not in decided)]
    for_init = words[len(kernel) :]
    if rest == [word for word in found_kernel if word not in back] and for_init == found[len(found_kernel) :]:
        return original
    result = rest + back + for_init
    return line if sorted(result) == sorted(words) else " ".join(result)
