"""systemd-boot: its entries are edited, and its unified kernel images are built again from /etc/kernel/cmdline."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, replace
from typing import Any, Mapping, Sequence

from ..._core.errors import Refusal
from ..._core.host import Host
from ..._core.plan import Plan, Request
from ..._core.record import Record
from . import cmdline, cmdline_undo, kernel_images, places
from .kernel_images import Image
from .places import ADDED_BY_LOADERS, KERNEL_CMDLINE, VENDOR_CMDLINE, Place

# The loader joins all such lines, each without the quotes around the whole of it.
_OPTIONS = re.compile(r'^[ \t]*options[ \t]+(?:(")(?=.*"[ \t]*$))?(.*)(?(1)"[ \t]*)$', re.MULTILINE)


@dataclass(frozen=True)
class SystemdBoot:
    # The path of the entry or the image that boots.
    default: str
    # These two are by path.
    places: dict[str, Place]
    images: dict[str, Image]
    running: list[str]
    # By its file, the words that each addon appends to those of the image that boots.
    addons: dict[str, list[str]]

    @property
    def next_boot(self) -> list[str]:
        if self.default in self.images:
            return self._with_addons(self.images[self.default].words)
        return cmdline.split(self.places[self.default].line)

    @property
    def base(self) -> list[str]:
        return self._with_addons(cmdline.split(self.places[self._source].base))

    @property
    def new_kernel(self) -> list[str]:
        if KERNEL_CMDLINE in self.places:
            return self._with_addons(cmdline.split(self.places[KERNEL_CMDLINE].line))
        # kernel-install then copies the running line.
        return cmdline.without(self.running, ADDED_BY_LOADERS)

    @property
    def _source(self) -> str:
        return KERNEL_CMDLINE if self.default in self.images else self.default

    def plan(self, result: Plan, request: Request, record: Record, editor: cmdline.Editor) -> list[str]:
        edit = editor.edit_for(self.base)
        for path, words in self.addons.items():
            if conflicting := cmdline.only(words, edit.drop_keys):
                raise Refusal(
                    f"The addon {path} gives the kernel '{' '.join(conflicting)}', and this collection cannot change "
                    "an addon. Build it again without that, or leave this switch out for this host."
                )
        seeing_addons = replace(editor, edit_for=lambda words: editor.edit_for(self._with_addons(words)))
        lines = places.plan(result, self.places, seeing_addons)
        for path in (path for path in lines if edit and path != KERNEL_CMDLINE):
            reread = places.in_file(path, self.places[path].text_with(lines[path]), _OPTIONS).line
            if cmdline.split(reread) != cmdline.split(lines[path]):
                raise Refusal(f"An options line of {path} would lose its quotes. First put all options on one line.")
        if KERNEL_CMDLINE in lines and (result.operations or record.exists or edit):
            wanted = cmdline.split(lines[KERNEL_CMDLINE])
            ours = cmdline_undo.our_words(record.with_findings(result.found).found)
            for image in self.images.values():
                kernel_images.plan(result, request, image, image.path == self.default, wanted, editor.keys, ours)
        return self._with_addons(cmdline.split(lines[self._source])) if result.operations else self.next_boot

    def _with_addons(self, words: Sequence[str]) -> list[str]:
        return [*words, *(word for appended in self.addons.values() for word in appended)]


def observe(host: Host, record: Record, running: list[str]) -> SystemdBoot:
    answer = host.attempt(["bootctl", "list", "--json=short"])
    try:
        entries = json.loads(answer.stdout)
    except ValueError:
        entries = []
    if not any("isDefault" in entry for entry in entries):
        raise Refusal(
            "bootctl did not say which entry boots. That needs systemd 253 or later, and a mounted EFI partition. "
            f"{answer.stderr.strip()[-200:]}".rstrip()
        )
    paths = [entry["path"] for entry in entries if entry.get("linux") and entry["path"].endswith(".conf")]
    files = {path: host.read(path) for path in (*paths, KERNEL_CMDLINE, VENDOR_CMDLINE)}
    return read(entries, files, kernel_images.observe(host, entries), record, running)


def read(
    entries: Sequence[Mapping[str, Any]],
    files: Mapping[str, str | None],
    images: Sequence[Image],
    record: Record,
    running: list[str],
) -> SystemdBoot:
    found = [places.in_file(path, text, _OPTIONS) for path, text in files.items() if text and _OPTIONS.search(text)]
    booting = next((entry for entry in entries if entry.get("isDefault")), {})
    default = booting.get("path", "")
    # bootctl lists them for every entry, but it is an image's stub that loads them.
    addons = (booting.get("addons") or []) if any(image.path == default for image in images) else []
    # The first place stands in for a missing /etc/kernel/cmdline, so it is the one that boots.
    found.sort(key=lambda place: place.path != default)
    seed = places.seed(files, record)
    setup = SystemdBoot(
        default,
        {one.path: one for one in (*(places.with_base(place, record, not seed) for place in found), *seed)},
        {image.path: image for image in images},
        running,
        {one.get("globalAddon") or one.get("localAddon"): cmdline.split(one.get("options") or "") for one in addons},
    )
    if default in setup.images and not seed:
        raise Refusal(
            f"{default} is built from {KERNEL_CMDLINE}, which is missing or empty. Put the parameters of the running "
            f"kernel into it: {' '.join(cmdline.without(running, ADDED_BY_LOADERS))}"
        )
    if default not in (*setup.places, *setup.images):
        raise Refusal("systemd-boot's default entry is not a Linux kernel with an options line. See 'bootctl list'.")
    return setup
