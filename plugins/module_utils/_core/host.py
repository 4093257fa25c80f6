"""Files, commands and the clock of the managed host."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import subprocess
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Iterator, Sequence

from .errors import HostError
from .importing import compile_only_once

if TYPE_CHECKING:
    from ansible.module_utils.basic import AnsibleModule

# Here, because every program of ours imports this file among its first.
compile_only_once()

# The last two are for a process and a control group that end while their file is open.
_GONE = (errno.ENOENT, errno.ENOTDIR, errno.ESRCH, errno.ENODEV)


@dataclass(frozen=True)
class Output:
    status: int
    stdout: str
    stderr: str


@dataclass(frozen=True)
class Moment:
    """A point in time that a stepped wall clock cannot move."""

    boot_id: str
    seconds_since_boot: float

    def precedes(self, other: Moment) -> bool:
        """Within one boot; false across two."""
        return self.boot_id == other.boot_id and self.seconds_since_boot <= other.seconds_since_boot


class Host:
    def __init__(self, module: AnsibleModule, only_looks: bool = False) -> None:
        self._module = module
        # Then no question may be asked that could load a kernel module.
        self.only_looks = only_looks

    def for_looking(self) -> Host:
        return Host(self._module, only_looks=True)

    def glance(self) -> Host:
        return _Glance(self._module)

    def read(self, path: str) -> str | None:
        """The file's exact content, or None where there is no such file."""
        with _reporting("read", path):
            try:
                with open(path, encoding="utf-8", errors="surrogateescape", newline="") as file:
                    return file.read()
            except OSError as error:
                if error.errno in _GONE:
                    return None
                raise

    def start_of(self, path: str, length: int) -> bytes:
        with _reporting("read", path), open(path, "rb") as file:
            return file.read(length)

    def exists(self, path: str) -> bool:
        return os.path.exists(path)

    def resolve(self, path: str) -> str:
        """Where a link leads; the path itself where it is none, or cannot be read."""
        try:
            return os.path.realpath(path)
        except OSError:
            return path

    def link_target(self, path: str) -> str | None:
        """What a link itself says; None for anything else."""
        try:
            return os.readlink(path)
        except OSError:
            return None

    def names_in(self, directory: str) -> list[str]:
        with _reporting("list", directory):
            try:
                return sorted(os.listdir(directory))
            except OSError as error:
                if error.errno in _GONE:
                    return []
                raise

    def missing_parents(self, path: str) -> list[str]:
        """The directories that writing this file would create, outermost first."""
        parent = os.path.dirname(path)
        return [] if os.path.isdir(parent) else [*self.missing_parents(parent), parent]

    def make_directory(self, path: str, mode: int = 0o755) -> None:
        with _reporting("create", path):
            os.makedirs(path, mode, exist_ok=True)
            os.chmod(path, mode)
            _sync_parent(path)

    def remove_directory_if_empty(self, path: str) -> None:
        with _reporting("remove", path):
            if os.path.isdir(path) and not os.listdir(path):
                os.rmdir(path)

    def write(self, path: str, content: str | bytes, mode: int = 0o644) -> None:
        """Replace a file atomically and durably. One that exists keeps its owner, mode and SELinux label."""
        for directory in self.missing_parents(path):
            self.make_directory(directory)
        self.discard_draft(path)
        draft = draft_of(path)
        try:
            with _reporting("write", path):
                with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                    file.write(content if isinstance(content, bytes) else _encode(content))
                    file.flush()
                    self._copy_attributes(path, draft, mode)
                    os.fsync(file.fileno())
                os.replace(draft, path)
                _sync_parent(path)
        finally:
            self.discard_draft(path)

    def set_value(self, path: str, value: str) -> None:
        """A file of the kernel's takes its value in one write, and can be neither made nor replaced."""
        with _reporting("write", path), open(os.open(path, os.O_WRONLY), "wb", buffering=0) as file:
            file.write(_encode(value))

    def discard_draft(self, path: str) -> None:
        """Remove what a killed write to this path left beside it."""
        self.remove(draft_of(path))

    def remove(self, path: str) -> None:
        if os.path.lexists(path):
            with _reporting("remove", path):
                os.unlink(path)
                _sync_parent(path)

    def has(self, program: str) -> bool:
        return self._module.get_bin_path(program) is not None

    def attempt(self, argv: Sequence[str], stdin: str | None = None) -> Output:
        """Run a program, for a caller that reads the exit status itself."""
        program = self._module.get_bin_path(argv[0])
        if program is None:
            raise HostError(f"{argv[0]} is not installed on this host. Install it and run this again.")
        words, environment = [_encode(word) for word in (program, *argv[1:])], {**os.environ, "LC_ALL": "C"}
        # Ansible's run_command can lose the output of a slow program on a busy host, and still report success.
        with _reporting("run", argv[0]):
            done = subprocess.run(words, input=_encode(stdin or ""), capture_output=True, env=environment, check=False)
        stdout, stderr = done.stdout.decode(errors="surrogateescape"), done.stderr.decode(errors="replace")
        return Output(done.returncode, stdout, stderr)

    def run(self, argv: Sequence[str], stdin: str | None = None) -> str:
        output = self.attempt(argv, stdin)
        if output.status != 0:
            reason = (output.stderr or output.stdout).strip()[-1000:]
            raise HostError(f"'{' '.join(argv)}' failed with status {output.status}: {reason}")
        return output.stdout

    def now(self) -> Moment:
        boot_id = self.read("/proc/sys/kernel/random/boot_id") or ""
        return Moment(boot_id.strip(), time.clock_gettime(time.CLOCK_BOOTTIME))

    def _copy_attributes(self, path: str, draft: str, default_mode: int) -> None:
        exists = os.path.exists(path)
        if exists:
            old = os.stat(path)
            os.chown(draft, old.st_uid, old.st_gid)
        os.chmod(draft, stat.S_IMODE(old.st_mode) if exists else default_mode)
        if self._module.selinux_enabled():
            label = self._module.selinux_context(path) if exists else self._module.selinux_default_context(path)
            self._module.set_context_if_different(draft, label, False)


class _Glance(Host):
    """The host at one moment. Many switches ask the same programs the same questions, and each runs only once."""

    def __init__(self, module: AnsibleModule) -> None:
        super().__init__(module, only_looks=True)
        self._answers: dict[tuple[str | None, ...], Output] = {}

    def for_looking(self) -> Host:
        return self

    def attempt(self, argv: Sequence[str], stdin: str | None = None) -> Output:
        if (question := (stdin, *argv)) not in self._answers:
            self._answers[question] = super().attempt(argv, stdin)
        return self._answers[question]


def draft_of(path: str) -> str:
    directory, name = os.path.split(path)
    return f"{directory}/.{name}.hotpath-draft"


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _sync_parent(path: str) -> None:
    descriptor = os.open(os.path.dirname(path), os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _reporting(verb: str, subject: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HostError(f"Could not {verb} {subject}: {error.strerror}.") from error
