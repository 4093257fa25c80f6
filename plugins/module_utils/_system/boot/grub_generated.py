"""GRUB with a menu that is generated from its defaults: Debian, Ubuntu and Amazon Linux 2."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Mapping, Sequence

from ..._core.errors import Refusal
from ..._core.plan import Plan, Request
from ..._core.record import Record
from . import cmdline, grubenv, menu
from .defaults import Block, DropIn
from .regeneration import INSTALLERS_KEYS, Regenerate, Tolerance

# What a generator or the kernel's installer may put around the defaults' words. SUSE's has no ro, and may have no root.
_BEFORE = r"(root=.*\n)?(ro\n)?(rootflags=subvol=.*\n)?"
_AFTER = rf"(panic=-1\n|({'|'.join(INSTALLERS_KEYS)})=.*\n)*"
# Ubuntu's and SUSE's own, of which the second stands among those words.
_VARIABLES = ("vt_handoff", "extra_cmdline")


@dataclass(frozen=True)
class GeneratedMenu:
    path: str
    generator: str
    defaults: DropIn | Block
    # The words of each ordinary entry, the one that boots first.
    entries: list[list[str]]
    environment: Mapping[str, str]
    # Those of the other entries, such as for recovery, which get some of the defaults.
    others: list[list[str]]

    @property
    def next_boot(self) -> list[str]:
        return grubenv.expanded(self.entries[0], self.environment)

    @property
    def new_kernel(self) -> list[str]:
        return grubenv.expanded(self.defaults.configured.words, self.environment)

    @property
    def base(self) -> list[str]:
        return grubenv.expanded(self.defaults.base.words, self.environment)

    def plan(self, result: Plan, request: Request, record: Record, editor: cmdline.Editor) -> list[str]:
        configured, base = self.defaults.configured.words, self.defaults.base.words
        edit = editor.edit_for(base)
        self.defaults.plan(result, record, edit)
        wanted = edit.of(base) if result.operations or edit else configured
        if not result.operations and configured != wanted:
            raise Refusal(
                f"With this collection's lines, GRUB's defaults give '{' '.join(configured)}' and not "
                f"'{' '.join(wanted)}'. If a file in /etc/default/grub.d sorts after this collection's, give it a "
                "name that sorts before zz-hotpath and still ends in .cfg."
            )
        touched = {*map(cmdline.key_of, edit.add), *edit.drop_keys}
        present = cmdline.only([*wanted, *configured, *base], {*touched, *record.things("keys")})
        ours = sorted({*record.things("words"), *present})
        if self._is_outdated(wanted, ours, editor):
            tolerance = Tolerance(tuple(ours), self._is_stale(request, ours))
            by_hand = self._by_hand(wanted, ours)
            result.operations.append(Regenerate(self.path, self.generator, tolerance, self.environment, by_hand))
        if result.operations:
            result.found["keys"] = dict.fromkeys(sorted(touched), True)
            result.found["words"] = dict.fromkeys(ours, True)
        return grubenv.expanded(wanted, self.environment)

    def _is_outdated(self, wanted: list[str], ours: list[str], editor: cmdline.Editor) -> bool:
        """A menu that has the right words is left alone, so going back after a failure regenerates nothing."""
        if any(cmdline.only(entry, editor.keys) != cmdline.only(wanted, editor.keys) for entry in self.entries):
            return True
        return any(word in ours and word not in wanted for entry in self.others for word in entry)

    def _is_stale(self, request: Request, ours: list[str]) -> bool:
        """Refuses what is known to differ before the generator has run: the host may need a word to boot."""
        in_menu, configured, base = (
            [word for word in words if word not in ours]
            for words in (self.entries[0], self.defaults.configured.words, self.defaults.base.words)
        )
        if _surrounds(in_menu, configured) or _surrounds(in_menu, base):
            return False
        request.require_accepted(
            "stale_boot_menu",
            f"{self.path} boots with '{' '.join(in_menu)}', but GRUB's defaults say '{' '.join(configured)}', and "
            "regenerating it would apply that too. First add to the defaults each parameter that the host needs and "
            f"they lack, and remove any that it must not get. Check the root= that '{self.generator}' prints, and "
            f"only then run '{self.generator} -o {self.path}'. If you just did, accepting changes nothing.",
        )
        return True

    def _by_hand(self, wanted: list[str], ours: list[str]) -> str:
        present = {word for entry in (*self.entries, *self.others) for word in entry}
        steps = (
            ("remove", [word for word in ours if word in present and word not in wanted]),
            ("add", [word for word in wanted if word in ours and any(word not in one for one in self.entries)]),
        )
        return ", and ".join(f"{verb} '{' '.join(words)}'" for verb, words in steps if words)


def read(
    path: str, text: str, generator: str, defaults: DropIn | Block, environment: Mapping[str, str]
) -> GeneratedMenu:
    entries, environment = menu.parse(text), {**environment, **menu.tuned_variables(text)}
    default = menu.booting(entries, defaults.configured.default_entry, environment)
    if default is None or not default.ordinary or default.words is None:
        raise Refusal(
            f"The entry that boots from {path} is not an ordinary one that {generator} made, so GRUB's defaults do "
            "not apply to it. Add the parameters that it needs to GRUB's defaults and make a generated entry the "
            "default, or leave this switch out for this host."
        )
    rest = [entry for entry in entries if entry.is_generated and entry is not default]
    ordinary = [entry.words for entry in rest if entry.ordinary and entry.words is not None]
    others = [entry.words or [] for entry in rest if not entry.ordinary]
    return GeneratedMenu(path, generator, defaults, [default.words, *ordinary], environment, others)


def _surrounds(entry: Sequence[str], words: list[str]) -> bool:
    """Whether the entry is these words, with nothing around them that the generator would not write."""
    has, wants = (
        "".join(f"{word}\n" for word in one if grubenv.variable_of(word) not in _VARIABLES) for one in (entry, words)
    )
    return bool(re.fullmatch(_BEFORE + re.escape(wants) + _AFTER, has))
