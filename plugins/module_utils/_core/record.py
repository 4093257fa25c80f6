"""What the journal knows about one switch."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Sequence

from .host import Moment
from .plan import Findings, Plan, Request, SetFile


@dataclass(frozen=True)
class Record:
    # The latest request; None where the switch has changed nothing on this host.
    request: Request | None = None
    found: Findings = field(default_factory=dict)
    # Our own files, each with every content of ours that it may hold.
    files: dict[str, list[str]] = field(default_factory=dict)
    directories: list[str] = field(default_factory=list)
    # Every file that we began to write. A killed run leaves a draft beside it.
    written: list[str] = field(default_factory=list)
    # Just before the first operation.
    began_at: Moment | None = None
    # When the latest operations ended; None while they run, and after an interruption.
    applied_at: Moment | None = None
    # The cpu_model, kernel and vulnerabilities before the first operation. None in the journals of earlier releases.
    machine: dict[str, Any] | None = None

    @property
    def exists(self) -> bool:
        return self.request is not None

    @property
    def state(self) -> str | None:
        return self.request.state if self.request else None

    def things(self, kind: str) -> dict[str, Any]:
        return self.found.get(kind, {})

    def is_newer_than(self, moment: Moment) -> bool:
        """Whether our latest change came after a moment of the current boot."""
        return self.applied_at is None or moment.precedes(self.applied_at)

    def began_after(self, moment: Moment) -> bool:
        """Whether even our first change came after it. A process of that age is still as we found it."""
        return self.began_at is not None and moment.precedes(self.began_at)

    def survived_a_boot(self, boot_id: str) -> bool:
        """Whether the host has booted since our latest change."""
        return self.applied_at is not None and self.applied_at.boot_id != boot_id

    def narrowed(self, kinds: Sequence[str], waiting: set[str]) -> Record:
        """With only the waiting things of these kinds; whole, if what waits is not all among them."""
        if not waiting or not waiting <= {name for kind in kinds for name in self.things(kind)}:
            return self
        kept = {kind: {name: self.things(kind)[name] for name in waiting & set(self.things(kind))} for kind in kinds}
        return replace(self, found={**self.found, **kept})

    def with_findings(self, more: Findings, supersedes: Sequence[str] = ()) -> Record:
        """The first record of a thing wins."""
        kept = {kind: things for kind, things in self.found.items() if kind not in supersedes}
        return replace(self, found={kind: {**more.get(kind, {}), **kept.get(kind, {})} for kind in {**more, **kept}})

    def expecting(self, request: Request, plan: Plan, new_directories: list[str]) -> Record:
        """The record that can undo this plan too."""
        # What a tuning has left pending stays its doing, whoever goes on with the undo.
        if self.request and self.state == request.state == "original":
            request = replace(request, tuning=request.tuning or self.request.tuning)
        files = dict(self.files)
        for operation in plan.operations:
            if isinstance(operation, SetFile) and operation.ours and operation.after is not None:
                earlier = files.get(operation.path, [])
                # Once the file is known to hold one of them, it can no longer hold the others.
                earlier = [operation.before] if operation.before and operation.before in earlier else earlier
                files[operation.path] = list(dict.fromkeys([*earlier, operation.after]))
        return replace(
            self.with_findings(plan.found, plan.supersedes),
            request=request,
            files=files,
            directories=sorted({*self.directories, *new_directories}),
            applied_at=None if plan.operations and not plan.only_tidies else self.applied_at,
        )
