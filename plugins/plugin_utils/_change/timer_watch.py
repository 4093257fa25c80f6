"""The one place from which the controller polls a host's revert timer. Any connection may be cut at any time."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass

from ...module_utils._core.errors import HostError, Unreachable
from ...module_utils._timer.progress import Phase, Progress, decode
from .._ansible.limits import NoAnswer, within
from .._ansible.remote import Remote

# For a short command. It doubles whenever one gets no answer, since some logins are that slow.
_FIRST_PATIENCE_SECONDS = 8
# Few new connections, because some firewalls count them.
_PAUSES = (0.5, 1, 2, 4)
_FLIPS_PATIENCE_SECONDS = 180
_FLIPS_LOST = (
    "The host did not say how the alternation went. It should end it by itself; "
    "hotpath.linux.inspect shows whether it has."
)


@dataclass(frozen=True)
class Sighting:
    connection: str
    progress: Progress
    # The first look goes over the connection that was open, and sets the timer going.
    is_first: bool
    # Whether the change was complete before this look began.
    follows_the_change: bool


def watch(remote: Remote, command: str, awaited: Phase, deadline: float, if_lost: str) -> Iterator[Sighting]:
    """Reconnects between looks. At the deadline it raises Unreachable, with that text and the last problem."""
    patience, problem, turn = _FIRST_PATIENCE_SECONDS, "It gave no answer.", 0
    while (left := deadline - time.monotonic()) > 0:
        pause = _PAUSES[min(turn, len(_PAUSES) - 1)]
        try:
            with within(min(patience, left)):
                sighting = _look(remote, command, is_first=not turn)
        except NoAnswer:
            patience *= 2
        except (Unreachable, HostError) as error:
            problem = str(error)
        else:
            yield sighting
            pause = 0.1 if sighting.progress.phase is awaited else pause
        if remote.is_ssh:
            # An open connection passes a firewall as established, or hangs.
            remote.reconnect()
        time.sleep(max(0, min(pause, deadline - time.monotonic())))
        turn += 1
    raise Unreachable(f"{if_lost} {problem}")


def reach(remote: Remote, command: str, phase: Phase) -> Progress:
    """Until a timer that flips is in that phase, has ended or is stuck. The last look is over a new connection."""
    sightings = watch(remote, command, phase, time.monotonic() + _FLIPS_PATIENCE_SECONDS, _FLIPS_LOST)
    looks = itertools.pairwise(seen.progress for seen in sightings)
    return next(two[-1] for two in looks if all(one.phase is phase or one.phase.has_outcome for one in two))


def _look(remote: Remote, command: str, is_first: bool) -> Sighting:
    began = time.monotonic()
    # The echo of dash would expand the escapes in the JSON.
    printed = remote.shell(f"printf %s \"$SSH_CONNECTION|$({{ {command}; }} 2>/dev/null | tr '\\n' ' ')\"")
    connection, dummy, answer = printed.strip().partition("|")
    if remote.is_ssh and not connection:
        # become clears the environment.
        connection = remote.shell('echo "$SSH_CONNECTION"', as_root=False).strip()
    now, dummy, text = answer.partition(" ")
    progress = decode(text.strip()) or Progress("", Phase.ENDED)
    follows = progress.changed_at is not None and float(now) - progress.changed_at >= time.monotonic() - began
    return Sighting(connection, progress, is_first, follows)
