"""systemd-boot: its entries are edited, and its unified kernel images are built again from /etc/kernel/cmdline."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from typing import Any, Mapping, Sequence

from ..._core.errors import Refusal
from ..._core.host import Host
from ..._core.plan import Plan, Request
from ..._core.record import Record
from . import cmdline, cmdline_undo, kernel_images, places
from .kernel_images import Image
from .places import ADDED_BY_LOADERS, FIRST_LINE, KERNEL_CMDLINE, OPTIONS, Place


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
        if KERNEL_CMDLINE in lines and (result.operations or record.exists or edit):
            wanted = cmdline.split(lines[KERNEL_CMDLINE])
            ours = cmdline_undo.our_words(record.with_findings(result.found).found)
            for image in self.images.values():
                if _is_outdated(image, wanted, editor, ours, image.path == self.default):
                    result.operations.append(kernel_images.rebuilding(image, wanted, ours, request))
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
    files = {path: host.read(path) or "" for path in (*paths, KERNEL_CMDLINE)}
    unified = {one["path"]: one.get("options", "") for one in entries if one.get("path", "").endswith(".efi")}
    images = [kernel_images.observe(host, path, line) for path, line in unified.items() if "/EFI/Linux/" in path]
    return read(entries, files, images, record, running)


def read(
    entries: Sequence[Mapping[str, Any]],
    files: Mapping[str, str],
    images: Sequence[Image],
    record: Record,
    running: list[str],
) -> SystemdBoot:
    patterns = {path: FIRST_LINE if path == KERNEL_CMDLINE else OPTIONS for path in files}
    found = [places.in_file(path, files[path], one) for path, one in patterns.items() if one.search(files[path])]
    booting = next((entry for entry in entries if entry.get("isDefault")), {})
    default = booting.get("path", "")
    # bootctl lists them for every entry, but it is an image's stub that loads them.
    addons = (booting.get("addons") or []) if any(image.path == default for image in images) else []
    # The first place stands in for a missing /etc/kernel/cmdline, so it is the one that boots.
    found.sort(key=lambda place: place.path != default)
    is_seeded = any(place.path == KERNEL_CMDLINE for place in found)
    setup = SystemdBoot(
        default,
        {place.path: places.with_base(place, record, not is_seeded) for place in found},
        {image.path: image for image in images},
        running,
        {one.get("globalAddon") or one.get("localAddon"): cmdline.split(one.get("options") or "") for one in addons},
    )
    if default in setup.images and not is_seeded:
        raise Refusal(
            f"{default} is built from {KERNEL_CMDLINE}, which is missing or empty. Put the parameters of the running "
            f"kernel into it: {' '.join(cmdline.without(running, ADDED_BY_LOADERS))}"
        )
    if default not in (*setup.places, *setup.images):
        raise Refusal("systemd-boot's default entry is not a Linux kernel with an options line. See 'bootctl list'.")
    return setup


def _is_outdated(image: Image, wanted: list[str], editor: cmdline.Editor, ours: set[str], is_default: bool) -> bool:
    """Another image is the way back if the default fails, so it is touched only to take a parameter out."""
    has, wants = cmdline.only(image.words, editor.keys), cmdline.only(wanted, editor.keys)
    return has != wants if is_default else bool(image.kernel and ours & set(has) - set(wants))
