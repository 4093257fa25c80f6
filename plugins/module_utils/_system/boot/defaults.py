"""GRUB's defaults are shell, so a shell reads them, and our part of them is shell too."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from ..._core.errors import Refusal
from ..._core.host import Host
from . import cmdline

PATH = "/etc/default/grub"
# Names our part of the defaults. A second switch that edits them gives a name of its own.
OWNER = "hotpath"
VARIABLES = ("GRUB_CMDLINE_LINUX", "GRUB_CMDLINE_LINUX_DEFAULT")

_EVALUATE = r"""
set -e
GRUB_DEFAULT= GRUB_CMDLINE_LINUX= GRUB_CMDLINE_LINUX_DEFAULT=
hotpath_text=$1; shift
eval "$hotpath_text" >&2
for hotpath_file; do . "$hotpath_file" >&2; done
printf '%s\0%s\0%s' "$GRUB_DEFAULT" "$GRUB_CMDLINE_LINUX" "$GRUB_CMDLINE_LINUX_DEFAULT"
"""


@dataclass(frozen=True)
class Values:
    default_entry: str
    # Of the two variables, in the order of VARIABLES.
    lines: tuple[str, str]

    @property
    def words(self) -> list[str]:
        return cmdline.split(" ".join(self.lines))


def evaluate(host: Host, paths: Sequence[str], text: str | None = None) -> Values:
    """What the files, read in order, leave set. `text` stands in for them."""
    where = " or ".join(paths)
    if "\0" in (text or ""):
        raise Refusal(f"{where} is not valid shell: it holds NUL bytes. Save it as UTF-8.")
    output = host.attempt(["sh", "-c", _EVALUATE, "sh", *(["", *paths] if text is None else [text])])
    if output.status != 0 or output.stdout.count("\0") != 2:
        # Escaped, because the usual culprit is a carriage return.
        reason = repr(output.stderr.strip()[-300:])
        raise Refusal(f"{where} is not valid shell, or has Windows line endings: {reason}. Repair it first.")
    if "\r" in output.stdout or "\n" in output.stdout:
        raise Refusal(
            f"A value in {where} holds a line break, which would end up in the boot entry. "
            "Save the file with Unix line endings, and without a line break inside quotes."
        )
    default_entry, always, ordinary = output.stdout.split("\0")
    return Values(default_entry, (always, ordinary))


def shell_for(edit: cmdline.Edit, variable: str = VARIABLES[0]) -> list[str]:
    """Lines that do what Edit.of does, each valid without the others. The edit comes from our own table.

    They also drop a key after a bare -- or inside a quoted value; reading the result back catches that.
    """
    lines = []
    if edit.drop_keys:
        keys = "|".join(key.replace("_", "[-_]").replace(".", "[.]") for key in edit.drop_keys)
        script = f':a;s/[[:space:]]"?({keys})(=[^[:space:]]*|")?[[:space:]]/ /;ta'
        lines += [f"{name}=$(printf ' %s ' \"${name}\" | sed -E '{script}')" for name in VARIABLES]
    return lines + [f'{variable}="{word} ${variable}"' for word in reversed(edit.add)]
