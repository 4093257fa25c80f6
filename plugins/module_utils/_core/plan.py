"""What a user asks of a switch, and the plan that answers it. All plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Dict, Union

from .errors import Refusal

# Things as a switch found them: kind, then name, then any JSON value.
Findings = Dict[str, Dict[str, Any]]


@dataclass(frozen=True)
class Request:
    state: str
    options: dict[str, Any] = field(default_factory=dict)
    # The tuning that asks. By it, one that was killed knows its own change.
    tuning: str | None = field(default=None, compare=False)

    def names(self, option: str) -> list[str]:
        """A list option, without the blanks that 'a, b' or an empty variable leave in it."""
        return [name.strip() for name in self.options.get(option) or [] if name.strip()]

    def accepts(self, risk: str) -> bool:
        return risk in [name.lower() for name in self.names("accept")]

    def require_accepted(self, risk: str, cause: str) -> None:
        if not self.accepts(risk):
            raise Refusal(f"{cause} {self.how_to_accept(risk)}", risk)

    @staticmethod
    def how_to_accept(risk: str) -> str:
        return f"To go ahead all the same, add {risk} to accept (hotpath_accept in the playbooks)."


@dataclass(frozen=True)
class SetFile:
    """Give a file new content, or remove it (None)."""

    path: str
    before: str | None
    after: str | None
    # Content that is ours goes into the journal, so that later edits by others can be told from it.
    ours: bool = False

    @property
    def purpose(self) -> str:
        return f"{'remove' if self.after is None else 'write'} {self.path}"


@dataclass(frozen=True)
class GenerateFile:
    """Give a file content that only a program can make, once the earlier operations are done."""

    path: str

    @property
    def purpose(self) -> str:
        return f"regenerate {self.path}"

    def content(self, host: Any) -> str:
        """For the lifecycle to call, with its Host. Raises where the file must stay as it is."""
        raise NotImplementedError


@dataclass(frozen=True)
class Run:
    purpose: str
    argv: tuple[str, ...]
    stdin: str | None = None


@dataclass(frozen=True)
class Note:
    """A change that the journal alone takes in, because someone else has to carry it out."""

    purpose: str


@dataclass(frozen=True)
class LiveChange:
    """A change that could cut the connection, and so is made only under a timer."""

    purpose: str

    @property
    def is_quick(self) -> bool:
        """Whether it can be made and taken back several times a second."""
        return True


Operation = Union[SetFile, GenerateFile, Run, Note, LiveChange]


@dataclass
class Pending:
    reboot: bool = False
    restart: list[str] = field(default_factory=list)
    recreate: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.reboot or self.restart or self.recreate)


@dataclass
class Plan:
    """The way from what was observed to what was asked. A host that has arrived gets a plan without operations."""

    operations: list[Operation] = field(default_factory=list)
    # How many of the first operations run under the revert timer. The others wait until that change is confirmed.
    on_trial: int = 0
    # Whether the kernel can be asked beforehand if it would take the undo of those.
    rehearsable: bool = True
    # What the undo will need; journalled before the first operation.
    found: Findings = field(default_factory=dict)
    # The kinds of finding whose earlier ones no undo needs any more.
    supersedes: tuple[str, ...] = ()
    # Whether no request leads back to what was in force before.
    one_way: bool = False
    # What is still needed once the operations are done.
    pending: Pending = field(default_factory=Pending)
    gives_up: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Of gives_up, what is particular to this host and opens it to the network. Every preview names it.
    exposes: list[str] = field(default_factory=list)
    # For `enabled` where it lifts what someone else did: that is a change of ours, with an undo of its own.
    keeps_record: bool = False
    # Whether the operations only write or tidy files, so that nothing that runs now is outdated by them.
    only_tidies: bool = False
    # Where the kernel contradicts the request, and no operation, restart or reboot will change that.
    # The run then fails, and an undo keeps its journal.
    unmet: list[str] = field(default_factory=list)
    # Where the host departs from the request in a way that only its owner can settle, and that fails no run.
    departures: list[str] = field(default_factory=list)
    # Whether the operations bring back a protection that is missing, though they are no undo.
    protects: bool = False
    # The TCP ports that may answer from outside though nothing listens on them, as through NAT.
    forwarded_ports: list[int] = field(default_factory=list)
    # Whether the undo may cut connections that were opened meanwhile, and what would spare them in place of `live`.
    forgets_connections: bool = False
    sparing: list[Operation] = field(default_factory=list)
    # Why its operations must not be performed unless the restarts follow at once, if that is so.
    against_waiting: str = ""
    # Return values that only this switch has.
    returns: dict[str, Any] = field(default_factory=dict)

    @property
    def live(self) -> list[Operation]:
        return self.operations[: self.on_trial]

    @property
    def can_flip(self) -> bool:
        """Whether the running kernel alone can be switched to and fro."""
        return all(isinstance(one, LiveChange) and one.is_quick for one in self.live)

    @property
    def flips_in_service(self) -> list[Operation]:
        """What can be switched to and fro without cutting a connection. Empty where nothing can."""
        return [] if not self.can_flip else self.sparing if self.forgets_connections else self.live
