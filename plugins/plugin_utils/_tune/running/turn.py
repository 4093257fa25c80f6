"""A canary's turn: the moves that the scheduler asks for, up to the next window."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from ....module_utils._core.errors import HotpathError, Refusal, VerificationError, listed
from ....module_utils._switches.register import SWITCHES
from ..._change.change import Change
from ..._change.model import SwitchPlan
from ..._change.target import Target
from ..._input.requests import Parameters, without_urls
from .. import scheduler
from ..comparable import hardware_of
from ..designs.design import Move, Observation
from ..log.model import Event, Failed, Moved, Moving
from ..log.standing import Standing
from ..planning import resuming
from ..planning.asked import Asked


class _Lost(HotpathError):
    """The canary was waited for, and has not come back."""


@dataclass(frozen=True)
class Turn:
    target: Target
    name: str
    asked: Asked
    tuning: str
    # As it was when the turn began; the turn then keeps it up to date.
    standing: Standing
    save: Callable[[Event], None]

    def take(self) -> Observation | None:
        """Raises what fails, once the log has it."""
        while isinstance(action := scheduler.next_action(self.standing, self.name), Move):
            self._move(action)
        if action and action.flipped:
            self.note(Moving(self.name, action.flipped))
        return action

    def put_back_everything(self, once_it_answers: Callable[[], None], before_change: Callable[[], None]) -> None:
        """Before a run plans, so that it finds the canary as the interrupted one did."""
        canary = self.standing.canaries.get(self.name)
        if canary is None or (move := scheduler.putting_back(canary, ())) is None:
            return
        policy, reboots = self.asked.policy, any(canary.plan.step(step).repeat.reboot for step in move.steps)
        self.target.await_answer(policy.reboot_timeout if reboots else policy.reconnect_timeout)
        once_it_answers()
        survey = self.target.survey({name: one for name, one in self._requests(move).items() if name in SWITCHES})
        if survey.refusals:
            raise Refusal(survey.objection)
        resuming.require_ours(self.tuning, canary.plan, survey.plans)
        if not self.target.check_mode:
            before_change()
            self._change(move)

    def _move(self, move: Move) -> None:
        try:
            if move.puts_back:
                self.target.await_answer(self.asked.policy.reconnect_timeout)
            else:
                self._require_services_running()
            if clearing := self._clearing(move):
                self._change(clearing)
            self._change_past_own_reboots(move)
            if move.for_step:
                self._require_same_machine()
        except HotpathError as error:
            if move.puts_back:
                self.note(Failed(self.name, None, f"Then, while {self.name} was put back: {error}", halts=True))
            else:
                step = move.for_step or move.steps[0]
                self.note(Failed(self.name, step, str(error), halts=isinstance(error, _Lost)))
            raise

    def _change_past_own_reboots(self, move: Move) -> None:
        """The user's tasks may reboot unannounced, and so wipe the other steps of theirs that should be on."""
        plan = self.standing.canaries[self.name].plan
        moved, own = ([step for step in steps if plan.step(step).own] for steps in (move.steps, move.to))
        if move.puts_back or not moved or len({*moved, *own}) < 2:
            self._change(move)
            return
        # One that reboots outlasts a reboot, and is not applied again.
        due, lasting = [move], set(moved if len(moved) == 1 else ())
        while due:
            boot, now = self.target.boot_id(), due.pop(0)
            self._change(now)
            if self.target.boot_id() != boot:
                lasting.update(() if now is move else now.steps)
                due = [Move(move.to, (step,), for_step=move.for_step) for step in own if step not in lasting]

    def _clearing(self, move: Move) -> Move | None:
        """A switch that adds each request to the last is undone, before one of its steps replaces another."""
        canary = self.standing.canaries[self.name]
        now, then = canary.plan.deciding(canary.maybe_on), canary.plan.deciding(move.to)
        switches = {name for name in now.keys() & then.keys() if SWITCHES[name].cumulative and now[name] != then[name]}
        # Those steps go off whole, so an earlier step must not be added to what their other switches hold either.
        for dummy in SWITCHES:
            steps = tuple(step for step in canary.maybe_on if switches & canary.plan.step(step).states.keys())
            switches |= {name for name in canary.plan.deciding(steps) if SWITCHES[name].cumulative}
        steps = canary.in_order(
            [*steps, *(one for one in canary.maybe_on if {*steps} & {*canary.plan.step(one).needs})]
        )
        rest = tuple(step for step in canary.maybe_on if step not in steps)
        return Move(rest, steps, puts_back=move.puts_back) if steps else None

    def _change(self, move: Move) -> None:
        canary = self.standing.canaries[self.name]
        arriving = tuple(step for step in move.to if step not in canary.on)
        move = replace(move, steps=scheduler.entangled(canary, replace(move, steps=(*move.steps, *arriving))))
        # Otherwise a rollback may end with the canary switched, as where the host reverts the way back.
        was_off = set(move.steps).isdisjoint(canary.maybe_on)
        self.note(Moving(self.name, move.steps))
        requests = self._requests(move)
        # A protection that is put back stays, whatever happens next.
        plans = {
            name: SwitchPlan(protects=move.puts_back, way_back=[] if move.puts_back else [self._undoing(name)])
            for name in requests
        }
        policy = self.asked.policy
        # A switch with a revert timer asks the URL itself, before its change is confirmed.
        if move.for_step and not move.repeat and all(_asks(one, policy.health_url) for one in requests.values()):
            policy = replace(policy, health_url="")
        change = Change(self.target, policy, requests, plans, move.repeat)
        outcome = change.run(load_follows=bool(move.for_step) and not self.asked.settings.live_seconds)
        if change.arrived:
            self.note(Moved(self.name, move.to, move.for_step))
        elif was_off and outcome.sound and set(change.undone) == set(requests):
            self.note(Moved(self.name, tuple(step for step in move.to if step not in move.steps)))
        if outcome.status != "done":
            reason = change.cause if move.puts_back and change.cause else outcome.reason
            raise (_Lost if outcome.status == "lost" else VerificationError)(reason)
        known = {what for step in canary.plan.steps for what in step.left_out}
        if new := [what for result in change.results.values() for what in result.left_out if what not in known]:
            raise VerificationError(
                f"Only trying has shown that {listed(new)} cannot be set, so the samples would not be of what was "
                "planned. The next run leaves that out."
            )

    def _requests(self, move: Move) -> dict[str, Parameters]:
        """By switch, and by step of the user's own. What goes off comes first, the last step first."""
        plan = self.standing.canaries[self.name].plan
        plan = plan.narrowed(move.for_step, move.parts) if move.for_step and move.parts else plan
        steps, deciding = list(map(plan.step, move.steps)), plan.deciding(move.to)
        off = {
            name: {**self.asked.originals.get(name, {}), **self._undoing(name)}
            for step in reversed(steps)
            for name in reversed(step.states or [step.name])
            if name not in deciding and step.name not in move.to
        }
        on: dict[str, Parameters] = {}
        for step in steps:
            if step.own and step.name in move.to:
                on[step.name] = {"tasks": step.own.apply}
            for name in (switch for switch in step.states if switch in deciding):
                on[name] = self.asked.request(plan.step(deciding[name]), name)
        return {
            name: {**(without_urls(asked) if move.puts_back else asked), "tuning": self.tuning}
            for name, asked in {**off, **on}.items()
        }

    def _undoing(self, name: str) -> Parameters:
        own = None if name in SWITCHES else self.standing.canaries[self.name].plan.step(name).own
        return {"tasks": own.undo} if own else {"state": "original"}

    def _require_services_running(self) -> None:
        """One that the last load has killed leaves the host to the others, which would look like a gain."""
        planned = self.standing.canaries[self.name].plan.running
        if planned and (dead := sorted(set(planned) - set(self.target.running(planned, [])))):
            raise VerificationError(
                f"{listed(dead)} ran when the tuning began, and has stopped since. See its log on the host, "
                "and start it again."
            )

    def _require_same_machine(self) -> None:
        plan = self.standing.canaries[self.name].plan
        if self.target.boot_id() == plan.boot_id:
            return
        planned, now = hardware_of(plan.machine), hardware_of(self.target.survey({}).machine)
        if now != planned:
            raise VerificationError(
                f"The CPU or kernel has changed since the plan, from {', '.join(map(str, planned))} to "
                f"{', '.join(map(str, now))}, as after a reboot into a newer kernel. "
                "The next tuning starts afresh on it."
            )

    def note(self, event: Event) -> None:
        self.standing.take(event)
        self.target.once(lambda: self.save(event))


def _asks(parameters: Parameters, url: str) -> bool:
    return bool(parameters.get("confirm_timeout")) and parameters.get("health_url") == url
