"""The task's connection to its host. All use of ActionBase's inner methods is here."""

from __future__ import annotations

import contextlib
import gc
import json
import posixpath
import shlex
import signal
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase

from ...module_utils._core.errors import HostError, HotpathError, Refusal, Reverted, Unreachable
from .._codec import plain
from .limits import NoAnswer, answering, is_limited, while_alive, within

_KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)
_OUT_OF_MEMORY = (
    "The module was killed on the host, most likely because memory ran out; 'journalctl -k' there says so. "
    "100,000 firewall rules need about 300 MB. Free some memory and run this again."
)
_TIDY_SECONDS = 30
_COMMAND_SECONDS = 60
# Login scripts may print too.
_MARK = "hotpath-answer:"
# The file first says that the job has not finished, and is then replaced by the module's result.
_COLLECT = (
    "n=0; until [ -e {file} ] && ! grep -q '\"finished\": [0f]' {file}; do "
    "[ $((n += 1)) -le {turns} ] || {{ echo The call did not finish; exit 1; }}; sleep 0.2; done; "
    "cat {file} && rm {file} && {{ {tidy}; true; }}"
)


@dataclass
class Gathered:
    """What the calls of one task have brought for Ansible."""

    changed: bool = False
    ansible_facts: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    diff: list[dict[str, str]] = field(default_factory=list)

    def take(self, result: Mapping[str, Any]) -> None:
        self.changed |= bool(result.get("changed"))
        self.ansible_facts.update(result.get("ansible_facts", {}))
        # From ansible-core 2.19 on, a warning is an object.
        self.warnings += [one if isinstance(one, str) else one.event.msg for one in result.get("warnings", [])]
        self.diff += result.get("diff", [])


class Remote:
    def __init__(self, action: ActionBase, variables: dict[str, Any]) -> None:
        self._action = action
        self._variables = variables
        self.gathered = Gathered()

    @property
    def check_mode(self) -> bool:
        return bool(self._action._task.check_mode)

    @property
    def is_ssh(self) -> bool:
        return any(name in self._action._connection.transport for name in ("ssh", "paramiko"))

    @property
    def address(self) -> str:
        """The name or address by which the inventory reaches the host."""
        return str(self._action._play_context.remote_addr)

    def module(self, name: str, arguments: Mapping[str, Any], background_seconds: int = 0) -> dict[str, Any]:
        """Its result, also where it failed."""
        action = self._action
        with self._watching(), self._calling(), self._task_with(async_val=background_seconds), _no_collecting():
            result = action._execute_module(
                f"hotpath.linux.{name}", dict(arguments), task_vars=self._variables, wrap_async=bool(background_seconds)
            )
        if result.get("failed") and result.get("rc") in _KILLED:
            # Ansible says only that it failed.
            return {"failed": True, "rc": result["rc"], "msg": _OUT_OF_MEMORY}
        return dict(result)

    def start(self, name: str, arguments: Mapping[str, Any], seconds: int) -> str:
        """Leaves a module running for so long at most. Returns the file that its result goes to."""
        return str(self.require({**self.module(name, arguments, seconds), "changed": False})["results_file"])

    def collect(self, file: str, seconds: int) -> dict[str, Any]:
        """Waits on the host, since each question of async_status takes seven round trips and starts Python there."""
        folder = posixpath.dirname(file)
        # Ansible has made it, unless its owner has named another.
        tidy = f"rmdir {shlex.quote(folder)} 2>/dev/null" if folder.endswith("/.ansible_async") else ":"
        with answering(seconds + _COMMAND_SECONDS):
            result = json.loads(self.shell(_COLLECT.format(file=shlex.quote(file), turns=5 * seconds, tidy=tidy)))
        # Only Ansible can read its own form of a warning.
        return self.require({**result, "warnings": []})

    def action(self, name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The result of one of Ansible's own actions, whose commands must each be short."""
        ours, task = self._action, self._action._task.copy()
        task.action, task.args = f"ansible.builtin.{name}", dict(arguments)
        shared = {part: getattr(ours, f"_{part}") for part in ("connection", "play_context", "loader", "templar")}
        loaders = ours._shared_loader_obj
        theirs = loaders.action_loader.get(task.action, task=task, shared_loader_obj=loaders, **shared)
        # A limit on the whole action would fail a host that is back. Only its own retry opens a new connection.
        theirs._low_level_execute_command = _bounded(theirs._low_level_execute_command)
        # It would not outlast a reboot.
        self.tidy()
        with self._calling():
            result = dict(theirs.run(task_vars=self._variables))
            theirs.cleanup()
        return result

    def shell(self, script: str, as_root: bool = True) -> str:
        """What it prints. A shell answers in a tenth of a module's time."""
        environment = self._action._compute_environment_string()
        exported = f"export {environment}; " if environment else ""
        # Through a pipe, so that no program sees a terminal.
        command = f"text=$(exec 2>&1; {exported}{script}); printf '{_MARK}%s %s' $? \"$text\""
        with self._watching(), self._calling():
            answer = self._action._low_level_execute_command(command, sudoable=as_root)
        dummy, found, rest = "\n".join(answer["stdout_lines"]).partition(_MARK)
        if not found:
            raise Unreachable(sentence(f"The host ran no command: {answer['stderr'] or answer['stdout']}"))
        status, dummy, text = rest.partition(" ")
        if status != "0":
            raise HostError(sentence(text or f"A command ended with status {status}"))
        return text

    def require(self, result: Mapping[str, Any]) -> dict[str, Any]:
        """Passes a result's facts and warnings on, and raises its failure."""
        self.gathered.take(result)
        if result.get("failed"):
            kind = Refusal if result.get("refused") else Reverted if result.get("reverted") else HostError
            raise kind(cause_of(result))
        ansibles_own = ("invocation", "warnings", "deprecations")
        return dict(plain({key: result[key] for key in result if key not in ansibles_own and key[0] != "_"}))

    def tidy(self) -> None:
        """Removes the host's folder for temporary files. Calls share it, which saves each three round trips."""
        with contextlib.suppress(HotpathError, NoAnswer), self._calling(), within(_TIDY_SECONDS):
            self._action.cleanup()

    def reconnect(self) -> None:
        """The next call opens a new connection, if Ansible can close this one."""
        self._action._connection.reset()

    def give_up_root(self) -> None:
        self.tidy()
        self._action._connection.set_become_plugin(None)

    def looking_only(self) -> contextlib.AbstractContextManager[None]:
        return self._task_with(check_mode=True)

    @contextlib.contextmanager
    def _task_with(self, **keywords: object) -> Iterator[None]:
        task = self._action._task
        earlier = {name: getattr(task, name) for name in keywords}
        try:
            for name, value in keywords.items():
                setattr(task, name, value)
            yield
        finally:
            for name, value in earlier.items():
                setattr(task, name, value)

    @contextlib.contextmanager
    def _watching(self) -> Iterator[None]:
        """OpenSSH's plugin starts a process for each command, so a second one can run beside the first."""
        if is_limited() or self._action._connection.transport.rpartition(".")[2] != "ssh":
            yield
            return
        try:
            with while_alive(self._answers):
                yield
        except NoAnswer:
            # Or the next call would wait on the same dead connection.
            self.reconnect()
            raise Unreachable("The host gave no answer for a minute.") from None

    def _answers(self) -> bool:
        try:
            return bool(self._action._connection.exec_command("true", sudoable=False)[0] == 0)
        except AnsibleConnectionFailure:
            return False

    @contextlib.contextmanager
    def _calling(self) -> Iterator[None]:
        try:
            yield
        except (AnsibleError, NoAnswer) as error:
            if isinstance(error, AnsibleConnectionFailure | NoAnswer):
                # Or Ansible would try to remove it over a connection that may be dead.
                self._action._connection._shell.tmpdir = None
            if isinstance(error, AnsibleConnectionFailure):
                raise Unreachable(sentence(f"The connection broke: {error}")) from error
            raise error if isinstance(error, NoAnswer) else HostError(sentence(error)) from None


@contextlib.contextmanager
def _no_collecting() -> Iterator[None]:
    """Ansible parses every file of a module to pack it. Looking for garbage in those trees takes a quarter of that."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _bounded(execute: Callable[..., Any]) -> Callable[..., Any]:
    """A host that went down without closing the connection would keep Ansible waiting, past any timeout of its own."""

    def call(*arguments: Any, **named: Any) -> Any:
        try:
            with within(_COMMAND_SECONDS):
                return execute(*arguments, **named)
        except NoAnswer:
            # After this error, Ansible tries again over a new connection.
            raise AnsibleConnectionFailure("The host gave no answer") from None

    return call


def cause_of(failed: Mapping[str, Any]) -> str:
    """A failed task's own words."""
    return sentence(failed.get("stderr") or failed.get("msg") or failed.get("reason") or "A task failed")


def sentence(words: object) -> str:
    text = " ".join(str(words).split())
    return text if text.endswith(".") else f"{text}."
