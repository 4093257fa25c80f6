"""Reads a generated grub.cfg: its Linux entries, and which of them boots."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass, field
from typing import Mapping, NamedTuple

from ..._core.errors import Refusal
from . import cmdline, grubenv

# The commands whose first word is the file that boots.
LOADING = ("linux", "multiboot", "chainloader", "configfile")
# What decides which files an entry boots, and with which words. The variants for BIOS and EFI count as one.
_STEP = re.compile(
    rf"({'|'.join(LOADING)}|initrd|module|devicetree|search|cryptomount|set(?=\s+root=))(?:16|efi|2)?\s+(.*)"
)
_ID_OPTIONS = ("$menuentry_id_option", "${menuentry_id_option}", "--id")
# SUSE's first entry, which is in the menu only when a snapshot was chosen.
_IN_A_SNAPSHOT = re.compile(r'(?ms)^if \[ -n "\$extra_cmdline" \]; then$.*?^fi$')


class Step(NamedTuple):
    command: str
    words: list[str]
    # From 0, in the whole menu.
    line: int


@dataclass
class Entry:
    # For each level of the menu, the number, title and ID that name it.
    path: list[tuple[str, ...]]
    # By /etc/grub.d/10_linux.
    is_generated: bool
    steps: list[Step] = field(default_factory=list)

    @property
    def ordinary(self) -> bool:
        """Whether it follows all of GRUB's defaults, which a recovery entry does not."""
        return self.is_generated and "-recovery-" not in self.path[-1][-1]

    @property
    def title(self) -> str:
        return self.path[-1][1]

    @property
    def words(self) -> list[str] | None:
        return next((step.words[1:] for step in reversed(self.steps) if step.command == "linux"), None)


def parse(text: str) -> list[Entry]:
    entries: list[Entry] = []
    # Each open block: a submenu's names, or None for an entry or a function.
    blocks: list[tuple[str, ...] | None] = []
    counts, generated = [0], False
    function_depth: int | None = None
    text = _IN_A_SNAPSHOT.sub(lambda found: "\n" * found[0].count("\n"), text)
    for number, line in enumerate(map(str.strip, text.split("\n"))):
        command = line.split(None, 1)[0] if line else ""
        if line.startswith("### BEGIN"):
            generated = line.rstrip(" #").endswith(("/10_linux", "/10_linux_zfs"))
        elif function_depth is not None and len(blocks) > function_depth and line != "}":
            # An entry inside a function is in no menu until that is called.
            if line.endswith("{"):
                blocks.append(None)
                counts.append(0)
        elif line.endswith("{") and command in ("menuentry", "submenu"):
            names = (str(counts[-1]), *_names(line))
            counts[-1] += 1
            if command == "menuentry":
                entries.append(Entry([*filter(None, blocks), names], generated))
            blocks.append(names if command == "submenu" else None)
            counts.append(0)
        elif line.endswith("{") and command == "function":
            function_depth = len(blocks)
            blocks.append(None)
            counts.append(0)
        elif line == "}" and blocks:
            blocks.pop()
            counts.pop()
            function_depth = None if function_depth == len(blocks) else function_depth
        elif entries and blocks and blocks[-1] is None and (step := _STEP.fullmatch(line)):
            entries[-1].steps.append(Step(step[1], cmdline.split(step[2]), number))
    return entries


def booting(entries: list[Entry], default: str, environment: Mapping[str, str]) -> Entry | None:
    """GRUB falls back on the first entry where the choice names none."""
    parts = grubenv.chosen_entry(default, environment).split(">")
    deep = [entry for entry in entries if len(parts) <= len(entry.path)]
    named = [entry for entry in deep if all(part in names for part, names in zip(parts, entry.path))]
    return next(iter(named or entries), None)


def default_in(text: str) -> str:
    """The GRUB_DEFAULT that the menu was made with, or that someone has written into it."""
    values = [value.strip("\"'") for value in re.findall(r"(?m)^\s*set default=(.*?)\s*$", text)]
    lasting = [value for value in values if "next_entry" not in value] or ["0"]
    return "saved" if "saved_entry" in lasting[-1] else lasting[-1]


def tuned_variables(text: str) -> dict[str, str]:
    """tuned sets its kernel parameters in the menu's own header."""
    assignments = re.findall(r"(?m)^\s*set (tuned_\w*)=(.*?)\s*$", text)
    return {name: value[1:-1] if value.startswith('"') else value for name, value in assignments}


def loads_bls(text: str) -> bool:
    return any(line.strip() == "blscfg" for line in text.split("\n"))


def _names(line: str) -> tuple[str, str]:
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise Refusal(f"GRUB's menu has a line that is not valid ({error}): {line[:200]}. Repair it first.") from error
    marks = [index for index, word in enumerate(words[:-1]) if word in _ID_OPTIONS]
    return words[1], words[marks[0] + 1] if marks else words[1]
