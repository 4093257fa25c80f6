"""Who may change a host while a tuning has leased it, and how the lease ends. A mere look needs none of this."""

from __future__ import annotations

import contextlib
import os
from dataclasses import replace
from typing import Iterator

from . import lease, lock
from .errors import Refusal
from .host import Host
from .lease import Lease
from .plan import Request


def require_free(host: Host, patience: float = 60) -> None:
    if refusal := lease.notice(host):
        raise Refusal(refusal)
    if lease.lapsed(host):
        with lock.exclusive(lease.ENDING, patience):
            pass


@contextlib.contextmanager
def changing(host: Host, switch: str, request: Request, patience: float = lock.PATIENCE_SECONDS) -> Iterator[None]:
    """Holds the host's lock for a call that may change the switch, or refuses."""
    if not request.tuning:
        require_free(host, patience)
    with lock.exclusive(patience=patience):
        if request.tuning and os.environ.get(lease.VARIABLE) and not lease.is_ours(lease.running(host)):
            raise Refusal(lease.notice(host) or lease.LOST)
        # The end of a lease needs the lock that we hold, so waiting would not help.
        require_free(host, patience=0)
        yield
        # After a call that was refused or has failed, the host must keep trying.
        if held := lease.lapsed(host):
            settle(host, held, switch)


def settle(host: Host, held: Lease, switch: str) -> None:
    """The host stops trying to put the switch back: that is done, or its owner has taken over."""
    faults = {name: fault for name, fault in held.faults.items() if name != switch}
    if held.faults and not faults:
        remove(host)
    else:
        lease.save(host, replace(held, spared=sorted({*held.spared, switch}), faults=faults))


def remove(host: Host) -> None:
    """The caller holds the lock. The record goes first, so that the watch only tidies what a kill leaves here."""
    host.remove(lease.PATH)
    host.attempt(["systemctl", "disable", "--no-reload", lease.WATCH_UNIT])
    host.attempt(["systemctl", "stop", lease.WATCH_UNIT])
    host.attempt(["systemctl", "reset-failed", lease.WATCH_UNIT, lease.END_UNIT])
    for path in (lease.WATCH_FILE, lease.END_FILE):
        host.remove(path)
        host.discard_draft(path)
    host.run(["rm", "-rf", lease.FOLDER])
    host.run(["systemctl", "daemon-reload"])


def term_script(seconds: int) -> str:
    """It writes when the lease lapses: by this boot's clock, and for a later boot by the date and by its length."""
    boot = "read boot </proc/sys/kernel/random/boot_id && read up _ </proc/uptime"
    term = f"$boot $((${{up%.*}} + {seconds})) $(($(date +%s) + {seconds})) {seconds}"
    return f'{boot} && echo "{term}" >{lease.TERM}~ && mv -f {lease.TERM}~ {lease.TERM}'
