"""A host in memory, on a clock of the test's own. The module's calls and the timer's service are the real ones.

The switch is a toy: three files stand for values of the kernel, and a fourth for what a boot would load.
"""

import contextlib
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from plugins.module_utils._core import lock
from plugins.module_utils._core.errors import HostError, HotpathError
from plugins.module_utils._core.host import Host, Moment
from plugins.module_utils._core.journal import Journal
from plugins.module_utils._core.performer import Performer
from plugins.module_utils._core.plan import LiveChange, Plan, SetFile
from plugins.module_utils._core.switch import TIMER_OPTIONS, Switch, Trials
from plugins.module_utils._timer import entry, standalone
from plugins.module_utils._timer.trial import GO, PROGRAM, Trial

SECONDS = 10
PATHS, AT_BOOT = ["/kernel/a", "/kernel/b", "/kernel/c"], "/etc/toy"
OLD, NEW = ["old"] * 3, ["new"] * 3


class Killed(BaseException):
    pass


@dataclass(frozen=True)
class Swap(LiveChange):
    before: str
    after: str


class Swapper(Performer):
    def perform(self, operation):
        self._host.set_value(operation.purpose, operation.after)

    def undo(self, operation):
        self._host.set_value(operation.purpose, operation.before)
        return []


def _plan(seen, request, record):
    undoes = request.state == "original"
    wanted = {path: record.things("values")[path] if undoes else "new" for path in PATHS}
    live = [Swap(path, seen[path], value) for path, value in wanted.items() if seen[path] != value]
    saved = None if undoes else "new"
    rest = [SetFile(AT_BOOT, seen[AT_BOOT], saved)] * (seen[AT_BOOT] != saved)
    return Plan([*live, *rest], on_trial=len(live), found={"values": {path: seen[path] for path in PATHS}})


SWITCH = Switch(
    "toy",
    "disabled",
    lambda host, *_: {path: host.read(path) for path in [*PATHS, AT_BOOT]},
    _plan,
    dict,
    timer=Trials("toy", lambda _: "some values", lambda: Swapper),
)


class Process(Host):
    """The host as one process sees it. It dies in place of its nth change."""

    def __init__(self, world, lives=None):
        self.world, self.files, self.lives = world, world.files, lives

    def read(self, path):
        return f"{self.world.now} 0" if path == "/proc/uptime" else self.files.get(path)

    def exists(self, path):
        return path in self.files

    def names_in(self, directory):
        return sorted({path[len(directory) :].split("/")[1] for path in self.files if path.startswith(f"{directory}/")})

    def write(self, path, content, mode=0):
        self._spend()
        if path.startswith(self.world.unwritable):
            raise HostError(f"Could not write {path}.")
        self.files[path] = content

    def remove(self, path):
        self._spend()
        self.files.pop(path, None)

    def set_value(self, path, value):
        assert self.world.is_locked
        self._spend()
        self.world.touched_at.append(self.world.now)
        if len(self.world.touched_at) in self.world.failing:
            raise HostError(f"Could not set {path}.")
        self.files[path] = value

    def run(self, argv, stdin=None):
        self._spend()
        if argv[0] == "systemd-run":
            self.world.job = self.files[argv[-1].replace("timer.sh", PROGRAM)]
            self.world.restart()
        else:
            self.world.service = None
            self.world.remove_tree(argv[-1])

    def now(self):
        return Moment("boot", self.world.now)

    def missing_parents(self, path):
        return []

    def make_directory(self, path, mode=0):
        """A folder is only the start of its files' names."""

    remove_directory_if_empty = make_directory

    def _spend(self):
        if self.lives is not None:
            self.lives -= 1
            if self.lives < 0:
                raise Killed


class World:
    def __init__(self, patch, seconds):
        self.now, self.seconds, self.files = 100.0, seconds, dict(zip(PATHS, OLD, strict=True))
        # When a value was to be set, which of those tries fail, and where no file can be written.
        self.touched_at, self.failing, self.unwritable = [], set(), ()
        self.job = self.service = self.process = None
        # What happens while the next process waits for the lock.
        self.is_locked, self.before_the_lock = False, []
        self.warnings = []
        patch.setattr(lock, "exclusive", self._lock)
        patch.setattr(standalone, "program", lambda job: job)
        patch.setattr("shutil.rmtree", self.remove_tree)
        patch.setattr("os.geteuid", lambda: 0)

    @property
    def values(self):
        return [self.files[path] for path in PATHS]

    @property
    def trial(self):
        return Trial(Process(self), "toy", self.job.token)

    @property
    def record(self):
        return Journal(Process(self), "toy").load()

    def call(self, confirmation=None, lives=None, state="disabled"):
        """The module's result, or its error."""
        options = {name: spec.default for name, spec in TIMER_OPTIONS.items()}
        options |= {"state": state, "accept": [], "confirm_timeout": self.seconds, "alternation": None}
        module = SimpleNamespace(
            params={**options, "confirmation": confirmation}, check_mode=False, _diff=False, warn=self.warnings.append
        )
        try:
            return entry._Call(module, Process(self, lives), SWITCH).answer()
        except HotpathError as error:
            return {"failed": True, "error": error}

    def confirm(self, answer, connection="new", fault=None, lives=None):
        return self.call({**answer["trial"]["confirmation"], "connection": connection, "external_fault": fault}, lives)

    def go(self):
        if self.trial.is_open:
            self.files[f"{self.trial.folder}/{GO}"] = ""

    def restart(self):
        """As the timer's shell script does."""
        if self.service is None and self.trial.is_open:
            self.process = Process(self)
            self.service = self.job.service(self.process, self.job)

    def turn(self):
        try:
            if self.service and not self.service.turn():
                self.service = None
        except (Killed, HostError):
            self.service = None

    def wait(self, seconds=0.5):
        self.turn()
        self.now += seconds
        self.turn()

    def remove_tree(self, folder):
        for path in [path for path in self.files if path.startswith(f"{folder}/")]:
            del self.files[path]

    @contextlib.contextmanager
    def _lock(self, patience):
        assert not self.is_locked
        if self.before_the_lock:
            self.before_the_lock.pop()()
        self.is_locked = True
        try:
            yield
        finally:
            self.is_locked = False


@contextlib.contextmanager
def a_world(seconds=SECONDS):
    with pytest.MonkeyPatch.context() as patch:
        yield World(patch, seconds)
