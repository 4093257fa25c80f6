"""GRUB's defaults are shell, so a shell reads them, and our part of them is shell too."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass
from typing import Sequence

from ..._core import drop_in
from ..._core.errors import Refusal
from ..._core.host import Host
from ..._core.plan import Plan, SetFile
from ..._core.record import Record
from . import cmdline, cmdline_undo

PATH = "/etc/default/grub"
VARIABLES = ("GRUB_CMDLINE_LINUX", "GRUB_CMDLINE_LINUX_DEFAULT")

_EVALUATE = r"""
set -e
GRUB_DEFAULT= GRUB_CMDLINE_LINUX= GRUB_CMDLINE_LINUX_DEFAULT=
hotpath_text=$1; shift
eval "$hotpath_text" >&2
for hotpath_file; do . "$hotpath_file" >&2; done
printf '%s\0%s\0%s' "$GRUB_DEFAULT" "$GRUB_CMDLINE_LINUX" "$GRUB_CMDLINE_LINUX_DEFAULT"
"""
_HEADER = "# The indented lines below are hotpath.linux's ({owner}). Its restore playbook removes them."
# Scanners take a line that ends in a quote for the whole value, and would then miss audit=1 and its like.
_MARK = " # hotpath"
# What grubby makes of every line that starts with this name: the final value, our words included.
_REWRITTEN = re.compile(r'GRUB_CMDLINE_LINUX="([^"$`\\]*)"')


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


@dataclass(frozen=True)
class DropIn:
    """Our part on Debian and Ubuntu."""

    path: str
    # With our part, and without.
    configured: Values
    base: Values
    content: str | None

    def plan(self, result: Plan, record: Record, edit: cmdline.Edit) -> None:
        if edit:
            text = drop_in.HEADER + "".join(f"{line}\n" for line in shell_for(edit))
            drop_in.put(result, record, self.path, self.content, text)
        else:
            drop_in.take_back(result, record, self.path, self.content)


def observe_drop_in(host: Host, owner: str) -> DropIn:
    folder = f"{PATH}.d"
    # Providers' drop-ins assign outright, and some have names that start with a letter.
    ours = f"{folder}/zz-{owner}.cfg"
    names = [name for name in host.names_in(folder) if name.endswith(".cfg") and not name.startswith(".")]
    paths = [path for path in (PATH, *(f"{folder}/{name}" for name in names)) if host.exists(path)]
    configured = evaluate(host, paths)
    base = evaluate(host, [path for path in paths if path != ours]) if ours in paths else configured
    return DropIn(ours, configured, base, host.read(ours))


@dataclass(frozen=True)
class Block:
    """Our part on RPM hosts, which read no drop-ins: lines at the end of the shared file."""

    # With our part, and without.
    configured: Values
    base: Values
    content: str | None
    base_content: str | None
    owner: str

    def plan(self, result: Plan, record: Record, edit: cmdline.Edit) -> None:
        # grubby overwrites every unindented line of either variable, but only if the first has a value.
        always, ordinary = self.base.lines
        variable = VARIABLES[1 if ordinary.strip() and not always.strip() else 0]
        header = _HEADER.format(owner=self.owner)
        lines = [header, *(f"  {line}{_MARK}" for line in shell_for(edit, variable))] if edit else []
        wanted = self.base_content
        if lines:
            result.found["defaults"] = {"content": wanted, "words": self.base.words}
            result.found["block"] = dict.fromkeys(lines, True)
            cmdline_undo.note(result, PATH, self.base.lines[0], edit)
            wanted = _terminated(wanted) + "".join(f"{line}\n" for line in lines)
        # Lines after ours that undo nothing may stay there. Two switches cannot both come last.
        # Nor is a mark alone worth a write, after which RHEL 9 would make /etc/kernel/cmdline anew.
        new, old = (sorted((text or "").replace(_MARK, "").split("\n")) for text in (wanted, self.content))
        in_force = bool(edit) and new == old and sorted(self.configured.words) == sorted(edit.of(self.base.words))
        if wanted != self.content and not in_force:
            result.operations.append(SetFile(PATH, self.content, wanted))
        found = record.things("defaults").get("words", self.base.words)
        stuck = [word for word in self.base.words if word in record.things("added") and word not in [*found, *edit.add]]
        if stuck:
            result.keeps_record = True
            result.unmet.append(
                f"{PATH} still sets '{' '.join(stuck)}', through a line that someone has edited since this collection "
                "added it. Remove it there by hand, and run this again."
            )


def observe_block(host: Host, record: Record, owner: str) -> Block:
    content = host.read(PATH)
    base_content = without_ours(content, record)
    configured = evaluate(host, [PATH], content or "")
    base = configured if base_content == content else evaluate(host, [PATH], base_content or "")
    return Block(configured, base, content, base_content, owner)


def without_ours(content: str | None, record: Record) -> str | None:
    if content is None or not record.things("defaults") or cmdline_undo.is_cleaned(PATH, record):
        return content
    original: str | None = record.things("defaults")["content"]
    known = (original or "").split("\n")
    lines = [line for line in content.split("\n") if line not in record.things("block")]
    rest = "\n".join(line if line in known else _unbaked(line, record) for line in lines)
    return original if rest == _terminated(original) else rest


def _unbaked(line: str, record: Record) -> str:
    assignment = _REWRITTEN.fullmatch(line)
    # Without a word of ours in it, the change is their own.
    if not assignment or not set(cmdline.split(assignment[1])) & set(record.things("added")):
        return line
    value = cmdline_undo.erased(assignment[1], PATH, record)
    plain = f'GRUB_CMDLINE_LINUX="{value}"'
    return plain if _REWRITTEN.fullmatch(plain) else f"GRUB_CMDLINE_LINUX={shlex.quote(value)}"


def _terminated(text: str | None) -> str:
    return f"{text}\n" if text and not text.endswith("\n") else text or ""
