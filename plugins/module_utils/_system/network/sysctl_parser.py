"""Names of sysctls, and the files that set them."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from typing import Iterator

from . import cpu_parser

_SWAPPED = str.maketrans("./", "/.")
_NUMBERS = re.compile(r"(-?(0[xX][0-9a-fA-F]+|0[0-7]*|[1-9][0-9]*)( |$))+")
_PORTS = re.compile(r"([0-9]{1,5}(-[0-9]{1,5})?([, ]+|$))+")


def dotted(name: str) -> str:
    """Either separator may be used. The other one then stands for a dot in a name, as in eth0.100."""
    return name.translate(_SWAPPED) if "/" in name.partition(".")[0] else name


def slashed(name: str) -> str:
    return name.translate(_SWAPPED)


def path_of(name: str) -> str:
    return f"/proc/sys/{slashed(name)}"


def default_for(name: str) -> str:
    """The one from which a new interface takes it. Any other is its own."""
    return re.sub(r"\.(conf|neigh)\.(?!all\.)[^.]+", r".\1.default", name)


def is_pattern(name: str) -> bool:
    return any(sign in name for sign in "*?[")


def covers(pattern: str, name: str) -> bool:
    return pattern.count(".") == name.count(".") and all(map(fnmatchcase, name.split("."), pattern.split(".")))


def lines(text: str) -> Iterator[tuple[int, str, str | None]]:
    """The number, name and value of each that is no comment. A name keeps its leading -."""
    for number, line in enumerate(text.splitlines(), 1):
        name, found, value = re.sub(r"(^|\s)[#;].*", "", line).strip().partition("=")
        if name or found:
            key = "-" * name.startswith("-") + dotted(name.lstrip("-").strip())
            yield number, key, " ".join(re.sub(r"^([\"'])(.*)\1$", r"\2", value.strip()).split()) if found else None


def assignments(text: str) -> dict[str, str]:
    """Of a file in sysctl.d, or of a tuned profile. The last one wins."""
    return {name.lstrip("-"): value for dummy, name, value in lines(text) if value is not None}


def as_printed(name: str, value: str, present: str) -> str:
    """What the kernel will show once it has taken the value. It shows `present` now."""
    if name.endswith(".ip_local_reserved_ports"):
        spans = re.findall(r"[0-9-]+", value) if _PORTS.fullmatch(value) else []
        ports = [cpu_parser.from_list(span) for span in spans]
        return cpu_parser.as_list({port for span in ports for port in span}) if ports and all(ports) else value
    if name.endswith((".rps_default_mask", ".flow_limit_cpu_bitmap")):
        digits = value.lower().replace(",", "").lstrip("0").zfill(len(present.replace(",", "")))
        return re.sub(r"\B(?=(\w{8})+$)", ",", digits)
    if not (_NUMBERS.fullmatch(value) and re.fullmatch(r"((0|-?[1-9][0-9]*)( |$))+", present)):
        return value
    # It reads numbers as C does, and keeps those of a row that are not given.
    numbers = [str(int(word, 8 if re.match(r"-?0[0-7]", word) else 0)) for word in value.split()]
    return " ".join([*numbers, *present.split()[len(numbers) :]])
