"""Gives a tuning its lease: a service that watches the term, and one that ends the lease from a copy of our code."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Callable, Iterable

from .._core import lease, lock, tenancy
from .._core.errors import HostError, Refusal
from .._core.host import Host
from .._core.journal import Journal
from .._core.lease import END_FILE, END_UNIT, ENDING, FOLDER, LAPSED, TERM, WATCH_FILE, WATCH_UNIT, Lease
from .._core.switch import Switch
from . import standalone, trial

_PROGRAM, _WATCH, _END = f"{FOLDER}/end.pyz", f"{FOLDER}/watch.sh", f"{FOLDER}/end.sh"
_HEADER = "# Written by hotpath.linux. It goes when the tuning ends, or when its lease lapses.\n"
# The host may be putting back 200,000 rules.
_PATIENCE_SECONDS = 150

# A service, because a timer unit's count starts again at each reload and boot. A term that cannot be read is over.
# A clock that a boot has set back cannot stretch a term beyond its length.
WATCH_SCRIPT = f"""read this </proc/sys/kernel/random/boot_id
read began _ </proc/uptime
runs() {{
    read up _ </proc/uptime
    test ! -e {LAPSED} && read boot due date seconds <{TERM} || return
    if test "$boot" = "$this"; then
        test "${{up%.*}}" -lt "$due"
    else
        test "$(date +%s)" -lt "$date" && test "${{up%.*}}" -lt $((${{began%.*}} + seconds))
    fi
}}
while :; do
    if runs; then
        sleep 5
    else
        # What loads the firewall or sets the network at boot would otherwise work against us.
        timeout 20 systemctl is-system-running --wait >/dev/null 2>&1
        runs || systemctl start {END_UNIT} || sleep 30
    fi
done
"""
_WATCH_TEXT = f"""{_HEADER}[Unit]
Description=Ends a tuning's lease on this host when it is not renewed
RequiresMountsFor={FOLDER}
StartLimitIntervalSec=0

[Service]
ExecStart=/bin/sh {_WATCH}
Restart=always
RestartSec=2
OOMScoreAdjust=-1000

[Install]
WantedBy=multi-user.target
"""
_END_TEXT = f"""{_HEADER}[Unit]
Description=Puts back what a tuning has switched, and ends its lease
RequiresMountsFor={FOLDER}
StartLimitIntervalSec=0

[Service]
Type=oneshot
ExecStartPre=-/bin/sh -c ': >{LAPSED}'
ExecStart=/bin/sh {_END} end
TimeoutStartSec=900
"""


def take(
    host: Host,
    asked: Lease,
    seconds: int,
    replaces: str,
    switches: Iterable[Switch[Any]],
    ending: Callable[[], int],
) -> Lease:
    """`replaces` is a run that the controller knows to be gone."""
    host.make_directory(FOLDER, 0o700)
    with lock.exclusive(ENDING, _PATIENCE_SECONDS), lock.exclusive(patience=_PATIENCE_SECONDS):
        earlier, running = lease.load(host), lease.running(host)
        if running and running.run not in (asked.run, replaces):
            raise Refusal(running.notice)
        if earlier and earlier.faults and earlier.tuning != asked.tuning:
            raise Refusal(f"{lease.fault_of(host, min(earlier.faults))} Run hotpath.linux.restore first.")
        taken = replace(asked, spared=[one.name for one in switches if _is_spared(host, one, asked, earlier)])
        try:
            _install(host, seconds, ending)
            lease.save(host, taken)
        except HostError as error:
            if earlier is None:
                tenancy.remove(host)
            raise Refusal(f"The host could not have undone a step by itself, so it is not tuned. {error}") from error
    return taken


def release(host: Host, run: str) -> None:
    """What is switched now stays."""
    with lock.exclusive(patience=_PATIENCE_SECONDS):
        running = lease.running(host)
        if running is None or running.run != run:
            raise Refusal(lease.LOST)
        tenancy.remove(host)


def _is_spared(host: Host, switch: Switch[Any], asked: Lease, earlier: Lease | None) -> bool:
    """Whether someone else has switched it, or is about to."""
    if earlier and switch.name not in earlier.spared:
        return False
    try:
        request = (trial.unconfirmed_record(host, switch.name) or Journal(host, switch.name).load()).request
    except Refusal:
        return True
    return request is not None and request.tuning != asked.tuning and not switch.undoes(request)


def _install(host: Host, seconds: int, ending: Callable[[], int]) -> None:
    # The end of an earlier lease may have removed it while we waited.
    host.make_directory(FOLDER, 0o700)
    standalone.install(host, ending, _PROGRAM, _END)
    host.write(_WATCH, WATCH_SCRIPT, 0o600)
    host.run(["sh", _END, "try"])
    host.run(["sh", "-c", tenancy.term_script(seconds)])
    host.remove(LAPSED)
    host.write(WATCH_FILE, _WATCH_TEXT)
    host.write(END_FILE, _END_TEXT)
    host.run(["systemctl", "enable", "--now", WATCH_UNIT])
