"""Our code as a program for a service of the host's. Ansible removes its own copy at once."""

from __future__ import annotations

import io
import os
import sys
import zipfile
from pathlib import Path
from typing import Any, Callable

_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# What an interpreter outside the usual places may need in order to start.
_INHERITED = ("LD_LIBRARY_PATH", "PYTHONHOME")
_PACKAGE = __name__.rsplit(".", 2)[0]


def environment() -> dict[str, str]:
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return {"PATH": f"{os.environ.get('PATH') or '/bin'}:{_SYSTEM_PATH}", **inherited}


def program(main: Callable[[Any], int], argument: str, **data: bytes) -> bytes:
    """An archive that Python runs. `argument` is the expression that main gets. None of Ansible's code goes in."""
    start = f"import pickle, sys, {main.__module__} as ours\nsys.exit(ours.{main.__name__}({argument}))\n"
    sources = _sources()
    packages = {f"{folder}/__init__.py": b"" for path in sources for folder in list(Path(path).parents)[:-1]}
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for path, content in {**packages, **sources, **data, "__main__.py": start.encode()}.items():
            writer.writestr(zipfile.ZipInfo(path), content)
    return archive.getvalue()


def _sources() -> dict[str, bytes]:
    """All that the running module may import of ours, also what it has not needed yet."""
    top = _PACKAGE.replace(".", "/")
    if archive := getattr(sys.modules[__name__].__loader__, "archive", None):
        with zipfile.ZipFile(archive) as reader:
            return {path: reader.read(path) for path in reader.namelist() if path.startswith(f"{top}/")}
    folder = Path(__file__).parents[1]
    return {f"{top}/{path.relative_to(folder)}": path.read_bytes() for path in folder.rglob("*.py")}
