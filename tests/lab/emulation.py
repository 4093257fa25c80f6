"""Runs programs for arm64 on this machine, without registering an emulator for the whole of it."""

from __future__ import annotations

from pathlib import Path
from subprocess import PIPE, STDOUT, Popen

from .system import LabError

# From Linux 6.7, a user namespace has a table of formats of its own.
_REGISTER = """
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    grep -v '^#' /usr/lib/binfmt.d/qemu-aarch64.conf > /proc/sys/fs/binfmt_misc/register
    exec "$@"
"""
# The second shell starts once root is mapped, and so gets root's capabilities there.
_AFTER_MAPPING = 'echo; read go; exec sh -ec "$0" sh "$@" </dev/null'


def run_with_arm64(*argv: str | Path) -> None:
    namespaces = ("unshare", "--user", "--mount", "--pid", "--kill-child", "--mount-proc")
    command = [*namespaces, "sh", "-c", _AFTER_MAPPING, _REGISTER, *argv]
    with Popen(command, text=True, stdin=PIPE, stdout=PIPE, stderr=STDOUT) as process:
        assert process.stdout
        said = process.stdout.readline()
        for name in ("uid_map", "gid_map"):
            Path(f"/proc/{process.pid}/{name}").write_text("0 0 65536")
        said += process.communicate("\n")[0]
    if process.returncode:
        raise LabError(f"{' '.join(map(str, argv))} failed. It needs Linux 6.7 or later.\n{said[-4000:]}")
