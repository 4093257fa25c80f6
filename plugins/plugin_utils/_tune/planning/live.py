"""What a tuning under live traffic needs of its steps and canaries, and how long its periods are."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ....module_utils._switches.register import SWITCHES
from ..._input.declared import MAX_LIVE_SECONDS
from ..._sources.traffic import FlipCost, Pace
from ..comparable import hardware_of, likeness_of
from ..judging.budget import duration
from ..judging.crossing import fewest_rounds
from ..log.model import Canary, Configuration, Settings, Step
from .asked import Asked

MOST_CANARIES = 50
# For the queues to settle after a change that restarts nothing.
_AFTER_A_FLIP, _AFTER_A_SWITCH = 0.5, 2
# These are guesses, for the plan: a host's turn with a reboot, with a restart and without.
_REBOOT_SECONDS, _RESTART_SECONDS, _SWITCH_SECONDS = 90, 10, 3
_MARGIN = 1.25


def is_flipped(canaries: Sequence[Canary], base: Configuration, added: Configuration) -> bool:
    """Whether the hosts can switch these steps by themselves, in service."""
    return all(
        all(one.step(step).flips_in_service for step in added)
        and len(one.deciding(added)) == 1
        and not one.repeat_of(added)
        and not one.sharing(base, added)
        for one in canaries
    )


def pace_of(
    settings: Settings,
    canaries: Sequence[Canary],
    base: Configuration,
    added: Configuration,
    flips: Sequence[FlipCost] = (),
) -> Pace:
    """A dearer change of side gets a longer period."""
    traffic = [one.source.traffic for one in canaries if one.source.traffic]
    if is_flipped(canaries, base, added):
        return Pace.of(traffic, _AFTER_A_FLIP, flips=flips or [FlipCost()])
    if not any(one.restarts((*one.sharing(base, added), *added)) for one in canaries):
        return Pace.of(traffic, _AFTER_A_SWITCH, least=10)
    reboots = any(one.repeat_of(added).reboot for one in canaries)
    return Pace.of(traffic, settings.warmup_seconds, least=max(settings.warmup_seconds, 10) * (4 if reboots else 1))


def objections(steps: Sequence[Step], asked: Asked) -> Iterator[str]:
    """On one canary."""
    if any(one.is_priced for one in asked.steps.values()):
        yield "Under live traffic, parts are not priced. Unset hotpath_price_each, and give each its own step."
    if bool(asked.drain_tasks) != bool(asked.undrain_tasks):
        yield "Under live traffic, set both hotpath_drain_tasks and hotpath_undrain_tasks, or neither."
    measured = [step for step in steps if step.changes]
    for step in measured:
        cause = _disturbance(step, is_alone=len(measured) == 1)
        if cause and not asked.drain_tasks:
            yield (
                f"The step {step.name} {cause}, which would cost your users requests. Set hotpath_drain_tasks and "
                "hotpath_undrain_tasks, so that each host leaves the balancer for that."
            )
        if cause and not asked.policy.health_url:
            yield (
                f"The step {step.name} {cause}, and nothing would show when a host can serve again. "
                "Set hotpath_health_url."
            )


def _disturbance(step: Step, is_alone: bool) -> str:
    if step.repeat:
        return f"needs {'a reboot' if step.repeat.reboot else 'a restart' if step.repeat.restart else 'new containers'}"
    if step.own:
        return "has tasks that may restart or reboot" if step.own.restarts else ""
    if step.forgets_connections and not (is_alone and step.flips_in_service):
        return "cuts open connections when it is taken back"
    return "" if step.can_flip or not any(SWITCHES[one].timer for one in step.states) else "interrupts the network"


def fleet_objections(settings: Settings, canaries: Mapping[str, Canary]) -> Iterator[str]:
    if not 2 <= len(canaries) <= MOST_CANARIES:
        yield (
            f"Live traffic takes 2 to {MOST_CANARIES} canaries, since they are each other's control, and hotpath_hosts "
            f"has {len(canaries)}. Four give a good result."
        )
        return
    (name, first), *others = canaries.items()
    steps = tuple(step.name for step in first.steps)
    for other, its in others:
        if hardware_of(its.machine) != hardware_of(first.machine):
            yield f"{name} and {other} differ in CPU or kernel, and may gain differently. Tune each kind separately."
        elif likeness_of(its, steps) != likeness_of(first, steps):
            yield (
                f"{name} and {other} differ in their source of counters, their guards, their network devices or the "
                "options that they set. Give them the same, or tune each kind separately."
            )
    counting = defaultdict(list)
    for host, canary in canaries.items():
        counting[canary.source.traffic.counted if canary.source.traffic else ""].append(host)
    for hosts in (hosts for counted, hosts in counting.items() if counted and hosts[1:]):
        yield (
            f"{', '.join(hosts)} would count the same requests. Give each its own, with a page on 127.0.0.1 or with "
            "a label in hotpath_requests_metric."
        )
    measured = tuple(step for step in steps if any(one.step(step).changes for one in canaries.values()))
    for step in measured:
        if idle := [host for host, canary in canaries.items() if not canary.step(step).changes]:
            yield f"The step {step} has nothing to change on {', '.join(idle)}. Leave out the step, or those hosts."
    plans = list(canaries.values())
    spans: dict[str, tuple[Configuration, Configuration]] = {
        f"the step {step}": (measured[:place], (step,)) for place, step in enumerate(measured)
    }
    spans |= {"the total": ((), measured)} if measured[1:] and settings.keep != "none" else {}
    for what, sides in spans.items():
        period = _period_seconds(settings, plans, *sides)
        if (least := _MARGIN * 2 * period * fewest_rounds(len(plans))) > settings.live_seconds:
            yield (
                f"A period of {what} takes about {duration(period)}, so even the weakest verdict needs "
                f"{duration(least)}. Set hotpath_live_seconds to {min(60 * math.ceil(least / 20), MAX_LIVE_SECONDS)}."
            )


def _period_seconds(settings: Settings, canaries: Sequence[Canary], base: Configuration, added: Configuration) -> float:
    """With the switching before it."""
    if is_flipped(canaries, base, added):
        turn = 0
    elif canaries[0].repeat_of(added).reboot:
        turn = _REBOOT_SECONDS
    else:
        turn = _RESTART_SECONDS if canaries[0].restarts(added) else _SWITCH_SECONDS
    return pace_of(settings, canaries, base, added).seconds + turn * len(canaries)
