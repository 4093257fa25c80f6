"""Unified kernel images. Their command line is inside them, so only kernel-install can change it."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass

from ..._core.errors import Refusal
from ..._core.host import Host
from ..._core.plan import Request, Run
from . import cmdline
from .cmdline import ROOT_KEYS
from .places import KERNEL_CMDLINE

_INSTALL_SETTINGS, _UKIFY_SETTINGS = "/etc/kernel/install.conf", "/etc/kernel/uki.conf"
_ADDED_BY_KERNEL_INSTALL = ("systemd.machine_id",)
# kernel-install writes over the image, so a failure would leave half of one. The copy also shows that there is room.
_REBUILD = """
    copy=$1.hotpath-copy
    cp "$1" "$copy" && sync "$copy" || { rm -f "$copy"; exit 1; }
    kernel-install add "$2" "$3" && sync -f "${1%/*}" && rm "$copy" || { mv -f "$copy" "$1"; sync -f "$1"; exit 1; }
"""


@dataclass(frozen=True)
class Image:
    path: str
    words: list[str]
    # The version and the file of the kernel from which kernel-install makes it. None if it does not.
    kernel: tuple[str, str] | None = None
    # Whether it is signed, and would not be so again by the same certificate.
    loses_signature: bool = False


def observe(host: Host, path: str, line: str) -> Image:
    kernels = [
        (version, file)
        for version in host.names_in("/usr/lib/modules")
        if re.search(rf"-{re.escape(version)}(\+[\d-]+)?\.efi$", path)
        for file in (f"/usr/lib/modules/{version}/vmlinuz", f"/boot/vmlinuz-{version}")
        if host.exists(file)
    ]
    builds_images = setting(host.read(_INSTALL_SETTINGS) or "", "layout") == "uki"
    loses_signature = is_signed(host.start_of(path, 4096)) and not _can_sign(host, path)
    return Image(path, cmdline.split(line), kernels[0] if kernels and builds_images else None, loses_signature)


def rebuilding(image: Image, wanted: list[str], ours: set[str], request: Request) -> Run:
    if image.loses_signature:
        raise Refusal(
            f"{image.path} is signed, and this collection cannot sign it again, so Secure Boot could refuse a new "
            "one. Signing needs sbverify, and its SecureBootCertificate and SecureBootPrivateKey in "
            f"{_UKIFY_SETTINGS}. Otherwise leave this switch out for this host."
        )
    if image.kernel is None:
        raise Refusal(
            f"{image.path} has its parameters built in, and kernel-install would not rebuild it. Rebuilding needs "
            f"layout=uki in {_INSTALL_SETTINGS}, and an image named after an installed kernel. Otherwise leave this "
            "switch out for this host."
        )
    has, gets = (
        [word for word in cmdline.without(words, _ADDED_BY_KERNEL_INSTALL) if word not in ours]
        for words in (image.words, wanted)
    )
    if cmdline.only(has, ROOT_KEYS) != cmdline.only(gets, ROOT_KEYS):
        raise Refusal(
            f"{image.path} boots with '{' '.join(cmdline.only(has, ROOT_KEYS))}', but {KERNEL_CMDLINE} says "
            f"'{' '.join(cmdline.only(gets, ROOT_KEYS))}', so the host might not boot from a rebuilt image. First make "
            "that file name the root as the image does."
        )
    if has != gets:
        request.require_accepted(
            "stale_boot_menu",
            f"{image.path} boots with '{' '.join(has)}', but {KERNEL_CMDLINE} says '{' '.join(gets)}', and rebuilding "
            "it would apply that too. First make that file say what the host needs.",
        )
    return Run(f"build {image.path} again", ("sh", "-c", _REBUILD, "sh", image.path, *image.kernel))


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


def _can_sign(host: Host, path: str) -> bool:
    text = host.read(_UKIFY_SETTINGS) or ""
    key, certificate = setting(text, "SecureBootPrivateKey"), setting(text, "SecureBootCertificate")
    if not (host.exists(key) and host.exists(certificate) and host.has("sbverify")):
        return False
    return host.attempt(["sbverify", "--cert", certificate, path]).status == 0
