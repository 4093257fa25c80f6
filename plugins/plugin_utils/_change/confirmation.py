"""Calls a switch. Where its host makes the change under the revert timer, confirms that over a new connection."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...module_utils._core import health
from ...module_utils._core.errors import HostError
from .._ansible.remote import Remote, Unreachable
from .._ansible.time_limit import NoAnswer, within
from .._codec import decode, plain
from .._input.variables import names_of
from . import outside

# How long we wait past the timer, so that the host can say how the change ended.
MARGIN_SECONDS = 60
# Of the margin, the part that is kept for asking again where the confirmation itself gets no answer.
_RESERVE_SECONDS = 20
# For a short command. It doubles whenever one gets no answer, since some logins are that slow.
_FIRST_PATIENCE_SECONDS = 8
# Few new connections, because some firewalls count them.
_PAUSES = (0.5, 1, 2, 4)
_RESETS = 3
# Nothing restarts under the timer, so a port that stays closed for this long was closed by the change.
_PORT_RETRIES = 1


@dataclass(frozen=True)
class _Trial:
    """What the module asks of the controller."""

    subject: str
    # Sets the timer going, and prints the host's uptime and the timer's progress.
    command: str
    seconds: int
    patience: int
    awaits_revert: bool
    checks_outside: bool
    # Whether it brings a protection back, which no check may hold up.
    protects: bool
    forwarded_ports: list[int]
    # What the host has after a revert.
    earlier: str | None
    confirmation: dict[str, str]


@dataclass(frozen=True)
class _Sighting:
    connection: str
    phase: str
    # Seconds since the change was complete.
    age: float = 0


def call_switch(remote: Remote, name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The module's last result, also where it failed."""
    result = remote.module(name, arguments)
    began: dict[str, float] = {}
    while result.get("trial"):
        trial = decode(_Trial, plain(result["trial"]))
        # Such as the interpreter that the first call discovered.
        remote.gathered.ansible_facts.update(result.get("ansible_facts", {}))
        ports = _ports_to_keep(remote, arguments, trial)
        due = began.setdefault(trial.confirmation["token"], time.monotonic()) + trial.patience
        result = _follow(remote, name, arguments, trial, due, ports)
    return result


def _ports_to_keep(remote: Remote, arguments: Mapping[str, Any], trial: _Trial) -> list[outside.Port]:
    """The timer has not begun yet. A protection that returns is meant to close ports, and tune knows that."""
    is_meant = outside.CLOSED_PORTS in names_of(arguments.get("accept")) or (trial.protects and arguments.get("tuning"))
    return outside.answering(remote, trial.forwarded_ports) if trial.checks_outside and not is_meant else []


def _follow(
    remote: Remote, name: str, arguments: Mapping[str, Any], trial: _Trial, due: float, ports: Sequence[outside.Port]
) -> dict[str, Any]:
    """Lets the timer do its work, and calls the module again. Any connection may be cut at any time."""
    deadline = due + MARGIN_SECONDS
    while True:
        connection, phase = _await_timer(remote, trial, deadline)
        fault = _external_fault(arguments, trial, due, ports) if trial.checks_outside and phase == "changed" else None
        confirmation = {**trial.confirmation, "connection": connection, "external_fault": fault}
        left = deadline - time.monotonic()
        patience = left - _RESERVE_SECONDS if left > 2 * _RESERVE_SECONDS else left
        with contextlib.suppress(NoAnswer, Unreachable), within(patience):
            return remote.module(name, {**arguments, "confirmation": confirmation})
        remote.reconnect()


def _external_fault(
    arguments: Mapping[str, Any], trial: _Trial, due: float, ports: Sequence[outside.Port]
) -> str | None:
    if url := str(arguments.get("external_health_url") or "").strip():
        retries = 0 if trial.protects else int(arguments["health_retries"])
        if fault := health.fault(url, arguments["health_validate_certs"], retries, due - time.monotonic()):
            return fault
    closed = outside.fault(ports, 0 if trial.protects else _PORT_RETRIES)
    return outside.with_way_out(closed) if closed and not trial.protects else closed


def _await_timer(remote: Remote, trial: _Trial, deadline: float) -> tuple[str, str]:
    """Until the timer is at rest, as seen over a connection that opened after that. Returns its proof and phase."""
    seen: list[str] = []
    # The first look goes over the open connection, and sets the timer going.
    opened, patience, problem, turn = None, _FIRST_PATIENCE_SECONDS, "It gave no answer.", 0
    while (left := deadline - time.monotonic()) > 0:
        pause = _PAUSES[min(turn, len(_PAUSES) - 1)]
        try:
            with within(min(patience, left)):
                sighting = _look(remote, trial.command)
        except NoAnswer:
            patience *= 2
        except (Unreachable, HostError) as error:
            problem = str(error)
        else:
            is_ready = sighting.phase == "changed" and not trial.awaits_revert
            if opened is not None and sighting.phase in ("ended", "stuck"):
                return "unproven", sighting.phase
            if opened is not None and is_ready and sighting.age >= time.monotonic() - opened:
                # Ansible only warns when it cannot close a connection.
                if remote.is_ssh and seen and sighting.connection not in (*seen, ""):
                    return "new", sighting.phase
                if not remote.is_ssh or len(seen) >= _RESETS:
                    return "unproven" if remote.is_ssh else "not_ssh", sighting.phase
            seen.append(sighting.connection)
            pause = 0.1 if is_ready else pause
        if remote.is_ssh:
            # An open connection passes a firewall as established, or hangs.
            remote.reconnect()
        time.sleep(max(0, min(pause, deadline - time.monotonic())))
        opened, turn = time.monotonic(), turn + 1
    raise Unreachable(_lost(trial, problem))


def _look(remote: Remote, command: str) -> _Sighting:
    # The echo of dash would expand the escapes in the JSON.
    printed = remote.shell(f"printf %s \"$SSH_CONNECTION|$({{ {command}; }} 2>/dev/null | tr '\\n' ' ')\"")
    connection, _, answer = printed.strip().partition("|")
    if remote.is_ssh and not connection:
        # become clears the environment.
        connection = remote.shell('echo "$SSH_CONNECTION"', as_root=False).strip()
    now, _, text = answer.partition(" ")
    progress: dict[str, Any] = json.loads(text) if text.strip() else {"phase": "ended", "changed_at": None}
    return _Sighting(connection, progress["phase"], float(now) - (progress["changed_at"] or 0))


def _lost(trial: _Trial, problem: str) -> str:
    if trial.seconds:
        fate = f"The host reverts an unconfirmed change {trial.seconds} seconds after it began."
    else:
        fate = "The change may stay in force until the next run or a reboot reverts it."
    return (
        f"{trial.confirmation['failure']} The host did not say how the change of its {trial.subject} ended. {fate} "
        f"It then has {trial.earlier}. When it answers again, inspect shows what is in force. {problem}"
    ).lstrip()
