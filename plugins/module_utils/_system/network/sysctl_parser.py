"""Names of sysctls, and the files that set them."""

from __future__ import annotations

import re

_SWAPPED = str.maketrans("./", "/.")


def dotted(name: str) -> str:
    """Either separator may be used. The other one then stands for a dot in a name, as in eth0.100."""
    return name.translate(_SWAPPED) if "/" in name.partition(".")[0] else name


def path_of(name: str) -> str:
    return f"/proc/sys/{name.translate(_SWAPPED)}"


def assignments(text: str) -> dict[str, str]:
    """Of a file in sysctl.d, or of a tuned profile. The last one wins."""
    lines = (re.sub(r"\s#.*", "", line).strip().partition("=") for line in text.splitlines())
    return {
        dotted(name.strip().lstrip("-")): " ".join(value.strip().strip('"').split())
        for name, found, value in lines
        if found and not name.startswith(("#", ";"))
    }
