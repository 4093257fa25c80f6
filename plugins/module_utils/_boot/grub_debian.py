"""GRUB as Debian and Ubuntu set it up: shell defaults, drop-ins, and a menu that update-grub generates."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from .._core.drop_in import HEADER
from .._core.errors import Refusal
from .._core.host import Host
from .._core.plan import Run
from . import cmdline

MENU = "/boot/grub/grub.cfg"
DEFAULTS = "/etc/default/grub"
# Providers' drop-ins assign outright, and some have names that start with a letter.
DROP_IN = f"{DEFAULTS}.d/zz-hotpath.cfg"
REGENERATE = Run(f"regenerate {MENU}", ("update-grub",))

_VARIABLES = ("GRUB_CMDLINE_LINUX", "GRUB_CMDLINE_LINUX_DEFAULT")
# As grub-mkconfig reads them. $1 is the main file, $2 a file to leave out.
_EVALUATE = """
set -e
hotpath_main=$1 hotpath_skip=$2 GRUB_CMDLINE_LINUX= GRUB_CMDLINE_LINUX_DEFAULT=
for hotpath_file in "$hotpath_main" "$hotpath_main".d/*.cfg; do
  if [ -e "$hotpath_file" ] && [ "$hotpath_file" != "$hotpath_skip" ]; then . "$hotpath_file" >&2; fi
done
printf '%s %s' "$GRUB_CMDLINE_LINUX" "$GRUB_CMDLINE_LINUX_DEFAULT"
"""
# What the menu's generator adds by itself.
_GENERATED_KEYS = ("root", "ro", "rootflags", "$vt_handoff", "panic")


@dataclass(frozen=True)
class Grub:
    # What a newly installed kernel would get, with our drop-in and without.
    configured: list[str]
    base: list[str]
    # The words of each ordinary menu entry, the default one first.
    entries: list[list[str]]
    drop_in: str | None


def observe(host: Host) -> Grub:
    drop_in = host.read(DROP_IN)
    configured = evaluate(host, DEFAULTS)
    entries = parse_entries(host.read(MENU) or "")
    if not entries:
        raise Refusal(f"{MENU} has no Linux entry that update-grub made. A hand-written menu is not supported.")
    base = configured if drop_in is None else evaluate(host, DEFAULTS, leave_out=DROP_IN)
    return Grub(configured, base, entries, drop_in)


def evaluate(host: Host, defaults: str, leave_out: str = "") -> list[str]:
    output = host.attempt(["sh", "-c", _EVALUATE, "sh", defaults, leave_out])
    if output.status != 0:
        # Escaped, because the usual culprit is a carriage return.
        reason = repr(output.stderr.strip()[-300:])
        raise Refusal(
            f"{defaults} or a file in {defaults}.d is not valid shell, or has Windows line endings: {reason}. "
            "Repair it first."
        )
    if "\r" in output.stdout or "\n" in output.stdout:
        raise Refusal(
            f"The kernel parameters in {defaults} or {defaults}.d hold a line break, which would end up in the boot "
            "entry. Save the file with Unix line endings and each value on one line."
        )
    return cmdline.split(output.stdout)


def parse_entries(menu: str) -> list[list[str]]:
    """The kernel parameters of the entries from /etc/grub.d/10_linux, without the recovery entries."""
    entries, in_section, recovery = [], False, False
    for line in menu.split("\n"):
        words = cmdline.split(line)
        if words[:2] == ["###", "BEGIN"]:
            in_section = line.rstrip(" #").endswith("/10_linux")
        elif words[:1] == ["menuentry"]:
            recovery = "-recovery-" in line
        elif in_section and not recovery and words[:1] in (["linux"], ["linuxefi"]):
            entries.append(words[2:])
    return entries


def without_generated(words: Sequence[str]) -> list[str]:
    return [word for word in words if cmdline.key_of(word) not in _GENERATED_KEYS]


def render(add: Sequence[str], drop_keys: Sequence[str]) -> str:
    """The drop-in that does what cmdline.edited describes. Both arguments come from our own table.

    It also drops a key after a bare -- or inside a quoted value; reading the result back catches that.
    """
    lines = []
    if drop_keys:
        keys = "|".join(key.replace("_", "[-_]").replace(".", "[.]") for key in drop_keys)
        script = f':a;s/[[:space:]]"?({keys})(=[^[:space:]]*|")?[[:space:]]/ /;ta'
        lines += [f"{name}=$(printf ' %s ' \"${name}\" | sed -E '{script}')" for name in _VARIABLES]
    lines.append(f'GRUB_CMDLINE_LINUX="{" ".join(add)} $GRUB_CMDLINE_LINUX"')
    return HEADER + "".join(f"{line}\n" for line in lines)
