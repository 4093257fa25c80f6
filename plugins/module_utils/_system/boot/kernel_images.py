"""Unified kernel images. Their command line is inside them, so only kernel-install can change it."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass, field
from typing import Any, Collection, Mapping, Sequence

from ..._core.errors import Refusal
from ..._core.host import Host
from ..._core.plan import Plan, Request, Run
from . import cmdline
from .places import KERNEL_CMDLINE, uncounted

_UKIFY_SETTINGS, _TRIES = "/etc/kernel/uki.conf", "/etc/kernel/tries"
# A file in an earlier one hides that of the same name in a later one.
_FOLDERS = ("/etc/kernel", "/run/kernel", "/usr/local/lib/kernel", "/usr/lib/kernel")
_ADDED_BY_KERNEL_INSTALL = ("systemd.machine_id",)
# kernel-install writes over the image, so a failure would leave half of one. The copy also shows that there is room.
# Under boot counting it writes to another name, and may leave the old image in the menu.
_REBUILD = """
    image=$1 copy=$1.hotpath-copy version=$2 kernel=$3 built=$4 name=$5; shift 5
    cp "$image" "$copy" && sync "$copy" || { rm -f "$copy"; exit 1; }
    kernel-install add "$version" "$kernel" && sync -f "$built" && { [ "$built" = "$name" ] || mv "$built" "$name"; } ||
        { mv -f "$copy" "$image" && { [ "$built" = "$image" ] || rm -f "$built"; }; sync -f "$image"; exit 1; }
    rm -f "$@" "$copy" && sync -f "$name"
"""


@dataclass(frozen=True)
class Image:
    path: str
    # Those of the profile that boots, or else of the first.
    words: list[str]
    # The version and the file of the kernel from which kernel-install makes it. None if it does not.
    kernel: tuple[str, str] | None = None
    # Whether it is signed, and would not be so again by the same certificate.
    loses_signature: bool = False
    # What boot counting adds to the name of a new image.
    counter: str = ""
    # By path, the words of the images that differ in their names only by that.
    namesakes: dict[str, list[str]] = field(default_factory=dict)


def observe(host: Host, entries: Sequence[Mapping[str, Any]]) -> list[Image]:
    """bootctl lists each profile of an image as an entry, and the entries in the loader's order."""
    groups: dict[str, list[tuple[str, list[str]]]] = {}
    for entry in sorted(entries, key=lambda one: not one.get("isDefault")):
        if re.search(r"/EFI/Linux/.*\.efi$", path := entry.get("path", "")):
            groups.setdefault(uncounted(path), []).append((path, cmdline.split(entry.get("options") or "")))
    tries = host.read(_TRIES)
    counter = "" if tries is None else "+" + tries.split("\n")[0].strip()
    builds_images = _layout(host) == "uki" and re.fullmatch(r"(\+0*[1-9][0-9]*)?", counter)
    images = []
    for name, ((path, words), *others) in groups.items():
        kernels = [
            (version, file)
            for version in host.names_in("/usr/lib/modules")
            for file in (f"/usr/lib/modules/{version}/vmlinuz", f"/boot/vmlinuz-{version}")
            if name.endswith(f"-{version}.efi") and host.exists(file)
        ]
        # kernel-install builds only one profile.
        kernel = kernels[0] if kernels and builds_images and path not in dict(others) else None
        namesakes = {other: its for other, its in others if other != path}
        images.append(Image(path, words, kernel, _loses_signature(host, path), counter, namesakes))
    return images


def plan(
    result: Plan, request: Request, image: Image, boots: bool, wanted: list[str], keys: Collection[str], ours: set[str]
) -> None:
    """An image that does not boot is the way back if the default fails, so it is touched only to lose a parameter."""
    wants, *lines = (cmdline.only(words, keys) for words in (wanted, image.words, *image.namesakes.values()))
    # The loader may take any of the namesakes.
    wrong = [line for line in lines if boots and line != wants]
    left = ours.difference(wants).intersection(word for line in lines for word in line)
    if image.kernel and (wrong or left):
        _require_same_otherwise(image, wanted, ours, request)
        built = f"{uncounted(image.path)[: -len('.efi')]}{image.counter}.efi"
        # With new tries, an image that has failed would boot again.
        name = built if boots else image.path
        replaced = [path for path in (image.path, *image.namesakes) if path != name]
        argv = ("sh", "-c", _REBUILD, "sh", image.path, *image.kernel, built, name, *replaced)
        result.operations.append(Run(f"build {image.path} again", argv))
    elif wrong:
        raise Refusal(
            f"{image.path} has its parameters built in, and kernel-install would not rebuild it as it is. That needs "
            "layout=uki in /etc/kernel/install.conf, an image with one profile that is named after an installed "
            f"kernel, and a number above 0 in {_TRIES}, if that exists. Or build it yourself with "
            f"'{' '.join(wants)}' in place of '{' '.join(wrong[0])}', and run this again."
        )
    elif left:
        result.warnings.append(f"{image.path} keeps '{' '.join(sorted(left))}': kernel-install would not rebuild it.")


def _require_same_otherwise(image: Image, wanted: list[str], ours: set[str], request: Request) -> None:
    if image.loses_signature:
        raise Refusal(
            f"{image.path} is signed, and this collection cannot sign it again, so Secure Boot could refuse a new "
            "one. Signing needs sbverify, and its SecureBootCertificate and SecureBootPrivateKey in "
            f"{_UKIFY_SETTINGS}. Otherwise leave this switch out for this host."
        )
    has, gets = (
        [word for word in cmdline.without(words, _ADDED_BY_KERNEL_INSTALL) if word not in ours]
        for words in (image.words, wanted)
    )
    root, new_root = (" ".join(cmdline.only(words, cmdline.ROOT_KEYS)) for words in (has, gets))
    if root != new_root:
        raise Refusal(
            f"{image.path} boots with '{root}', but {KERNEL_CMDLINE} says '{new_root}', so the host might not boot "
            "from a rebuilt image. First make that file name the root as the image does."
        )
    if has != gets:
        request.require_accepted(
            "stale_boot_menu",
            f"{image.path} boots with '{' '.join(has)}', but {KERNEL_CMDLINE} says '{' '.join(gets)}', and rebuilding "
            "it would apply that too. First make that file say what the host needs.",
        )


def is_signed(header: bytes) -> bool:
    """By the size of a PE file's certificate table. What is too short to tell counts as signed."""
    try:
        optional = struct.unpack_from("<I", header, 0x3C)[0] + 24
        is_64_bit = struct.unpack_from("<H", header, optional)[0] == 0x20B
        return bool(struct.unpack_from("<I", header, optional + (148 if is_64_bit else 132))[0])
    except struct.error:
        return True


def setting(text: str, name: str) -> str:
    values = re.findall(rf"(?m)^[ \t]*{name}[ \t]*=(.*)$", text)
    return values[-1].partition(" #")[0].strip().strip("\"'") if values else ""


def _layout(host: Host) -> str:
    main = [path for path in (f"{folder}/install.conf" for folder in _FOLDERS) if host.exists(path)][:1]
    folders = [f"{folder}/install.conf.d" for folder in reversed(_FOLDERS)]
    drop_ins = {name: f"{one}/{name}" for one in folders for name in host.names_in(one) if name.endswith(".conf")}
    paths = [*main, *(drop_ins[name] for name in sorted(drop_ins))]
    return setting("\n".join(host.read(path) or "" for path in paths), "layout")


def _loses_signature(host: Host, path: str) -> bool:
    text, signed = host.read(_UKIFY_SETTINGS) or "", is_signed(host.start_of(path, 4096))
    key, certificate = setting(text, "SecureBootPrivateKey"), setting(text, "SecureBootCertificate")
    can_sign = host.exists(key) and host.exists(certificate) and host.has("sbverify")
    return signed and not (can_sign and host.attempt(["sbverify", "--cert", certificate, path]).status == 0)
