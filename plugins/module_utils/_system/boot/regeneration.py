"""Has GRUB's generator write a new menu, which replaces the old one only if nothing but our words differs."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Callable, Mapping, Sequence

from ..._core.errors import VerificationError, listed
from ..._core.host import Host
from ..._core.plan import GenerateFile
from . import cmdline, menu
from .menu import Entry, Step

_LINKS = {"UUID": "by-uuid", "PARTUUID": "by-partuuid", "LABEL": "by-label", "PARTLABEL": "by-partlabel"}
# The kernel's installer on RPM hosts appends these, and the generator does not.
INSTALLERS_KEYS = ("LANG", "KEYTABLE")
# They name the disk as the firmware or the image's builder saw it, and only speed the search up.
_HINTS = ("--hint", "--no-floppy")


@dataclass(frozen=True)
class Regenerate(GenerateFile):
    # It prints the menu.
    generator: str
    tolerance: Tolerance
    environment: Mapping[str, str]
    # Which words to take out of the menu and put into it, for someone who does that by hand.
    by_hand: str

    def content(self, host: Host) -> str:
        old = host.read(self.path) or ""
        new = with_old_spellings(old, host.run([self.generator]), partial(_is_same_device, host))
        # The generator checks only a menu that it installs itself.
        host.run(["grub2-script-check" if host.has("grub2-script-check") else "grub-script-check"], new)
        if found := differences(old, new, self.tolerance, self.environment):
            raise VerificationError(
                f"{self.path} stays as it is, because regenerating it would change more than this collection's "
                f"parameters, and the host might not boot. In the new menu, {listed(found, '; ', 2)}. Make GRUB's "
                f"defaults and /etc/grub.d give what the host needs, check what '{self.generator}' prints, and only "
                f"then install that with '{self.generator} -o {self.path}'. Or edit the linux lines of {self.path} "
                f"yourself: {self.by_hand}."
            )
        # Where someone else's file has cancelled our words, the plan that follows says so, and nothing is to put back.
        return new if differences(old, new, Tolerance(()), self.environment) else old


def _is_same_device(host: Host, *devices: str) -> bool:
    named = [(device, *device.partition("=")[::2]) for device in devices]
    paths = {host.resolve(f"/dev/disk/{_LINKS[kind]}/{name}" if kind in _LINKS else one) for one, kind, name in named}
    return len(paths) == 1 and host.exists(*paths)


@dataclass(frozen=True)
class Tolerance:
    """The parameters that may come and go."""

    ours: tuple[str, ...]
    # Whether the user has agreed to the defaults' parameters in place of the menu's. That never covers the root.
    is_stale: bool = False

    def covers(self, word: str) -> bool:
        return word in self.ours or (self.is_stale and cmdline.key_of(word) not in cmdline.ROOT_KEYS)


def with_old_spellings(old: str, new: str, is_same_device: Callable[[str, str], bool]) -> str:
    """The new menu, with the words that an image's builder or the kernel's installer gave the old one.

    Cloud images name their root by its label, and the generator names the same device by its UUID.
    """
    lines, regenerated = new.split("\n"), _by_kernel(menu.parse(new))
    for name, entry in _by_kernel(menu.parse(old)).items():
        for was, step in zip(_kernels(entry), _kernels(regenerated[name]) if name in regenerated else []):
            for theirs, ours in zip(*(cmdline.only(one.words, ["root"]) for one in (was, step))):
                if theirs != ours and is_same_device(theirs.partition("=")[2], ours.partition("=")[2]):
                    lines[step.line] = lines[step.line].replace(ours, theirs, 1)
            missing = set(INSTALLERS_KEYS) - set(map(cmdline.key_of, step.words))
            lines[step.line] += "".join(f" {word}" for word in cmdline.only(was.words, missing))
    return "\n".join(lines)


def differences(old: str, new: str, tolerance: Tolerance, environment: Mapping[str, str]) -> list[str]:
    """In words that follow "in the new menu". An entry that is only added harms nothing, unless it boots."""
    before, after = _by_kernel(menu.parse(old)), _by_kernel(menu.parse(new))
    found = []
    for name, entry in before.items():
        if name not in after:
            found.append(f"the entry '{entry.title}' is gone")
            continue
        had, has = (_essence(one, tolerance) for one in (entry, after[name]))
        if had != has:
            found.append(f"the entry '{entry.title}' has '{_beyond(has, had)}' in place of '{_beyond(had, has)}'")
    booted, boots = (menu.booting(menu.parse(text), menu.default_in(text), environment) for text in (old, new))
    if not found and booted and boots and _essence(booted, tolerance) != _essence(boots, tolerance):
        found.append(f"'{boots.title}' boots in place of '{booted.title}', or with another kernel")
    return found


def _by_kernel(entries: Sequence[Entry]) -> dict[tuple[str, int], Entry]:
    """Not by title or ID: the kernel's installer and the generator each have their own."""
    seen: Counter[str] = Counter()
    named = {}
    for entry in entries:
        if kernel := next((step.words[0] for step in entry.steps if step.command in menu.LOADING and step.words), ""):
            named[kernel, seen[kernel]] = entry
            seen[kernel] += 1
    return named


def _kernels(entry: Entry) -> list[Step]:
    """Ubuntu's cloud images have two: with an initrd, and without."""
    return [step for step in entry.steps if step.command == "linux"]


def _essence(entry: Entry, tolerance: Tolerance) -> list[tuple[str, ...]]:
    searches = any(step.command == "search" for step in entry.steps)
    steps = []
    for step in entry.steps:
        if step.command in ("linux", "module"):
            kept = [*step.words[:1], *(word for word in step.words[1:] if not tolerance.covers(word))]
        else:
            kept = [word for word in step.words if not word.startswith(_HINTS)]
        if step.command != "set" or not searches:
            steps.append((step.command, *kept))
    return list(dict.fromkeys(steps))


def _beyond(one: Sequence[tuple[str, ...]], other: Sequence[tuple[str, ...]]) -> str:
    """The words that the other lacks or, where only their order differs, the whole lines."""
    words, others = ([word for step in steps for word in step] for steps in (one, other))
    if Counter(words) == Counter(others):
        return "; ".join(" ".join(step) for step in one if step not in other)
    return " ".join(Counter(words) - Counter(others))
