"""Has GRUB's generator write a new menu, which replaces the old one only if nothing but our words differs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Mapping

from ..._core.errors import VerificationError, listed
from ..._core.host import Host
from ..._core.plan import GenerateFile
from . import menu_comparison
from .menu_comparison import Tolerance

_LINKS = {"UUID": "by-uuid", "PARTUUID": "by-partuuid", "LABEL": "by-label", "PARTLABEL": "by-partlabel"}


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
        new = menu_comparison.with_old_spellings(old, host.run([self.generator]), partial(_is_same_device, host))
        # The generator checks only a menu that it installs itself.
        host.run(["grub2-script-check" if host.has("grub2-script-check") else "grub-script-check"], new)
        if found := menu_comparison.differences(old, new, self.tolerance, self.environment):
            raise VerificationError(
                f"{self.path} stays as it is, because regenerating it would change more than this collection's "
                f"parameters, and the host might not boot. In the new menu, {listed(found, '; ', 2)}. Make GRUB's "
                f"defaults and /etc/grub.d give what the host needs, check what '{self.generator}' prints, and only "
                f"then install that with '{self.generator} -o {self.path}'. Or edit the linux lines of {self.path} "
                f"yourself: {self.by_hand}."
            )
        # Where someone else's file has cancelled our words, the plan that follows says so, and nothing is to put back.
        return new if menu_comparison.differences(old, new, Tolerance(()), self.environment) else old


def _is_same_device(host: Host, one: str, other: str) -> bool:
    first, second = (host.resolve(_path_of(name)) for name in (one, other))
    return first == second and host.exists(first)


def _path_of(device: str) -> str:
    kind, _, name = device.partition("=")
    return f"/dev/disk/{_LINKS[kind]}/{name}" if kind in _LINKS else device
