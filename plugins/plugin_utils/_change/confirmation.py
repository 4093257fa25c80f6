"""Calls a switch. Where its host makes the change under the revert timer, confirms that over a new connection."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ...module_utils._core import health
from ...module_utils._core.errors import Refusal, Unreachable
from ...module_utils._core.switch import PRIVATE_OPTIONS, TIMER_OPTIONS
from ...module_utils._timer.messages import Connection, Order
from ...module_utils._timer.progress import Phase
from .._ansible.action import Action
from .._ansible.limits import NoAnswer, within
from .._ansible.remote import Remote
from .._codec import decode, plain
from .._input.variables import names_of, truth
from . import outside
from .timer_watch import watch

# How long we wait past the timer, so that the host can say how the change ended.
MARGIN_SECONDS = 60
# Of the margin, the part that is kept for asking again where the confirmation itself gets no answer.
_RESERVE_SECONDS = 20
_RESETS = 3
# Nothing restarts under the timer, so a port that stays closed for this long was closed by the change.
_PORT_RETRIES = 1


class TimedAction(Action):
    """That of a switch with a timer, for a task that names its module."""

    switch: str

    def perform(self, arguments: dict[str, Any]) -> dict[str, Any]:
        for option in PRIVATE_OPTIONS.keys() & arguments.keys():
            raise Refusal(f"{option} is for the module's internal use. Leave it out.")
        shared = {name: self.variables.value(one.shared) for name, one in TIMER_OPTIONS.items() if one.shared}
        arguments = {**shared, **arguments}
        arguments["health_validate_certs"] = truth(arguments["health_validate_certs"], "health_validate_certs")
        try:
            return call_switch(self.remote, self.switch, arguments)
        except Unreachable as error:
            raise AnsibleConnectionFailure(str(error)) from None


def call_switch(remote: Remote, name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The module's last result, also where it failed."""
    result = remote.module(name, arguments)
    began: dict[str, float] = {}
    while result.get("trial"):
        order = decode(Order, plain(result["trial"]))
        # Such as the interpreter that the first call discovered.
        remote.gathered.ansible_facts.update(result.get("ansible_facts", {}))
        ports = _ports_to_keep(remote, arguments, order)
        due = began.setdefault(order.confirmation.token, time.monotonic()) + order.patience
        result = _follow(remote, name, arguments, order, due, ports)
    return result


def _ports_to_keep(remote: Remote, arguments: Mapping[str, Any], order: Order) -> list[outside.Port]:
    """The timer has not begun yet. A protection that returns is meant to close ports, and tune knows that."""
    is_meant = outside.CLOSED_PORTS in names_of(arguments.get("accept")) or (order.protects and arguments.get("tuning"))
    return outside.answering(remote, order.forwarded_ports) if order.checks_outside and not is_meant else []


def _follow(
    remote: Remote, name: str, arguments: Mapping[str, Any], order: Order, due: float, ports: Sequence[outside.Port]
) -> dict[str, Any]:
    """Lets the timer do its work, and calls the module again. Any connection may be cut at any time."""
    deadline = due + MARGIN_SECONDS
    while True:
        connection, phase = _await_timer(remote, order, deadline)
        is_checked = order.checks_outside and phase is Phase.CHANGED
        fault = _external_fault(arguments, order, due, ports) if is_checked else None
        confirmation = asdict(replace(order.confirmation, connection=connection, external_fault=fault))
        left = deadline - time.monotonic()
        patience = left - _RESERVE_SECONDS if left > 2 * _RESERVE_SECONDS else left
        with contextlib.suppress(NoAnswer, Unreachable), within(patience):
            return remote.module(name, {**arguments, "confirmation": confirmation})
        remote.reconnect()


def _external_fault(
    arguments: Mapping[str, Any], order: Order, due: float, ports: Sequence[outside.Port]
) -> str | None:
    if url := str(arguments.get("external_health_url") or "").strip():
        retries = 0 if order.protects else int(arguments["health_retries"])
        if fault := health.fault(url, arguments["health_validate_certs"], retries, due - time.monotonic()):
            return fault
    closed = outside.fault(ports, 0 if order.protects else _PORT_RETRIES)
    return outside.with_way_out(closed) if closed and not order.protects else closed


def _await_timer(remote: Remote, order: Order, deadline: float) -> tuple[Connection, Phase]:
    """Until the timer is at rest, as seen over a connection that opened after that."""
    seen: list[str] = []
    awaited = Phase.ENDED if order.awaits_revert else Phase.CHANGED
    sightings = watch(remote, order.command, awaited, deadline, order.if_lost)
    while True:
        sighting = next(sightings)
        phase = sighting.progress.phase
        if not sighting.is_first and phase.has_outcome:
            return "unproven", phase
        if not sighting.is_first and phase is awaited and sighting.follows_the_change:
            if not remote.is_ssh:
                return "not_ssh", phase
            # Ansible only warns when it cannot close a connection.
            if seen and sighting.connection not in (*seen, ""):
                return "new", phase
            if len(seen) >= _RESETS:
                return "unproven", phase
        seen.append(sighting.connection)
