"""The new containers of one change. Each old one is kept until the new one is verified, and put back otherwise."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from ...module_utils._core.errors import HostError, HotpathError, Refusal, Unreachable
from ...module_utils._switches.register import SWITCHES
from ...module_utils._system.containers.model import FILES_RISK
from ...module_utils._system.containers.recipe import Recipe
from .._ansible.replay import UserTasks
from .._input.requests import Parameters
from .._input.variables import names_of
from .model import Result
from .policy import Interruptions, Policy
from .target import Target

_ADVICE = " Your tasks must change only what hotpath_container asks, as the collection's examples do."
_LEFT = " The next run removes the old container."


class Recreation:
    def __init__(self, target: Target, policy: Policy) -> None:
        self._target, self._policy = target, policy
        # The containers whose old one the host still keeps.
        self._held: set[str] = set()
        # By container, the switches whose undo it is recreated for.
        self._undoing: dict[str, list[str]] = {}
        self._ran: set[str] = set()
        self._refusals: dict[str, str] = {}
        # Those that were refused or put back, and so are as they were.
        self._intact: set[str] = set()
        # Those whose failure has been told.
        self._failed: set[str] = set()
        # In the order of their making. The containers of one batch change their network together, or not at all.
        self._batches: list[list[str]] = []

    def keep(
        self, recipes: Collection[Recipe], requests: Mapping[str, Parameters], results: Mapping[str, Result]
    ) -> list[list[Recipe]]:
        """All at once, since tasks for one may remove its replicas too. Returns the batches, the refused ones first."""
        if not recipes:
            return []
        asked = [one for name, one in requests.items() if name in SWITCHES and SWITCHES[name].recreates]
        moving = {name for one in results.values() for name in one.pending.recreate if name in one.host_network}
        terms = {
            recipe.name: {
                "may_move": recipe.host_network is not None,
                "moves": recipe.name in moving,
                "must_run": recipe.host_network is not None or recipe.name in self._ran,
                "may_lose_files": any(FILES_RISK in names_of(one.get("accept")) for one in asked),
            }
            for recipe in recipes
        }
        undos = [name for name, one in requests.items() if name in SWITCHES and one["state"] in SWITCHES[name].undoing]
        self._undoing = {
            name: [one for one in undos if one in results and name in results[one].pending.recreate] for name in terms
        }
        self._failed |= set(terms)
        answer = self._target.guard_containers("keep", terms)
        kept, self._refusals, self._batches = answer["kept"], answer["faults"], answer["batches"]
        self._held |= set(kept)
        self._ran |= {name for name, one in kept.items() if one["runs"]}
        self._intact = (self._intact - set(terms)) | set(self._refusals)
        whole = {
            one.name: replace(one, image=kept[one.name]["image"], volumes=kept[one.name]["volumes"])
            if one.name in kept
            else one
            for one in recipes
        }
        batches = sorted(self._batches, key=lambda names: names[0] not in self._refusals)
        return [[whole[name] for name in names] for names in batches]

    def make(self, batch: list[Recipe]) -> None:
        names = [recipe.name for recipe in batch]
        if names[0] in self._refusals:
            raise Refusal(self._refusals[names[0]])
        try:
            # Each can then end its work while those that it depends on still answer.
            self._ask("halt", names[:0:-1])
            for recipe in batch:
                told = replace(recipe, host_network=bool(recipe.host_network))
                self._target.run_tasks(UserTasks(self._policy.recreate_tasks, True, told))
                self._ask("verify", [*self._held & {recipe.name}], _ADVICE)
        except HotpathError as error:
            if isinstance(error, Unreachable) or self._held.isdisjoint(names):
                raise
            try:
                self.put_back(names)
            except HotpathError as second:
                raise type(second)(f"{error} {second}") from error
            as_before = "are as they were" if names[1:] else "is as it was"
            raise HostError(f"{error} {', '.join(names)} {as_before} before.") from error
        self._failed -= set(names)

    def judge(self, switch: str, before: Result, after: Result | None) -> None:
        """By what a switch says of the new containers that it had asked for. `after` is None where it failed."""
        asked = self._held.intersection(before.pending.recreate)
        # A switch may fail for another reason, unless containers are all that it is about.
        self.put_back(asked.intersection(after.pending.recreate if after else before.host_network))
        # A protection that has returned stays, whatever fails later.
        self.release(name for name in asked if switch in self._undoing[name])

    def put_back(self, names: Iterable[str] | None = None) -> None:
        """Not after an undo that has ended, for only its journal knew that the old one lacks the protection."""
        due = self._take(names)
        undoing = sorted({switch for name in due for switch in self._undoing[name]})
        ended = set(undoing).difference(self._target.journalled(undoing)) if undoing else set()
        staying = [name for name in due if ended.intersection(self._undoing[name])]
        returning = [name for name in due if name not in staying]
        self._ask("release", staying, _LEFT)
        self._ask("put_back", returning)
        self._intact.update(returning)

    def release(self, names: Iterable[str] | None = None) -> None:
        self._ask("release", self._take(names), _LEFT)

    def without_failed(self, done: Interruptions) -> Interruptions:
        return replace(done, recreate={name: one for name, one in done.recreate.items() if name not in self._failed})

    def for_repair(self, repeat: Interruptions) -> Interruptions:
        """A way back recreates what a failure has left missing or down, and no container that needs nothing."""
        doubtful = [name for name in repeat.recreate if name not in self._intact]
        running = self._target.running([], doubtful) if doubtful else {}
        return replace(repeat, recreate={name: repeat.recreate[name] for name in doubtful if name not in running})

    def _take(self, names: Iterable[str] | None) -> list[str]:
        """With the rest of their batches."""
        asked = set(self._held if names is None else names)
        taken = [name for batch in self._batches if asked.intersection(batch) for name in batch if name in self._held]
        self._held -= set(taken)
        return taken

    def _ask(self, purpose: str, names: list[str], advice: str = "") -> None:
        if names and (faults := self._target.guard_containers(purpose, dict.fromkeys(names))["faults"]):
            raise HostError(" ".join(dict.fromkeys(faults.values())) + advice)
