"""Our code as a program for a service of the host's, without Ansible. That removes its own copy at once."""

from __future__ import annotations

import contextlib
import io
import os
import pickle
import shlex
import shutil
import sys
import zipfile
from pathlib import Path
from typing import Callable

from .._core.host import Host

_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# What an interpreter outside the usual places may need in order to start.
_INHERITED = ("LD_LIBRARY_PATH", "PYTHONHOME")
# A pickle, because each switch has its own kinds of operation. Only the copy of the code beside it ever reads it.
_START = b"import pickle, sys\nsys.exit(pickle.loads(__loader__.get_data('main'))())\n"
_LABEL = "security.selinux"


def environment() -> list[str]:
    inherited = [f"{name}={os.environ[name]}" for name in _INHERITED if name in os.environ]
    return [f"PATH={os.environ.get('PATH') or '/bin'}:{_SYSTEM_PATH}", *inherited]


def program(main: Callable[[], int]) -> bytes:
    """An archive that Python runs."""
    sources = _sources()
    packages = {f"{folder}/__init__.py": b"" for path in sources for folder in list(Path(path).parents)[:-1]}
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for path, content in {**packages, **sources, "main": pickle.dumps(main), "__main__.py": _START}.items():
            writer.writestr(zipfile.ZipInfo(path), content)
    return archive.getvalue()


def install(host: Host, main: Callable[[], int], path: str, script: str) -> None:
    """`sh SCRIPT` then runs it, with any arguments."""
    host.write(path, program(main), 0o600)
    host.write(script, f'exec env {shlex.join([*environment(), sys.executable, "-S", path])} "$@"\n', 0o600)


def _sources() -> dict[str, bytes]:
    """All that the running module may import of ours, also what it has not needed yet."""
    top = "/".join(__name__.split(".")[:-2])
    if archive := getattr(sys.modules[__name__].__loader__, "archive", None):
        with zipfile.ZipFile(archive) as reader:
            return {path: reader.read(path) for path in reader.namelist() if path.startswith(f"{top}/")}
    folder = Path(__file__).parents[1]
    return {f"{top}/{path.relative_to(folder)}": path.read_bytes() for path in folder.rglob("*.py")}


class Programs:
    """What Host asks of an AnsibleModule."""

    get_bin_path = staticmethod(shutil.which)

    def selinux_enabled(self) -> bool:
        return os.path.exists("/sys/fs/selinux/enforce")

    def selinux_context(self, path: str) -> bytes | None:
        with contextlib.suppress(OSError):
            return os.getxattr(path, _LABEL)
        return None

    def selinux_default_context(self, path: str) -> None:
        """A new file takes the label of its folder."""

    def set_context_if_different(self, path: str, label: bytes | None, changed: bool) -> None:
        if label and label != self.selinux_context(path):
            os.setxattr(path, _LABEL, label)
