"""The main job on a lab host, with the commands that a user would type."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

from . import hosts, live, ordinary, ssh
from .system import run_attached

_HERE = Path(__file__).resolve().parent
_EMULATED = "This machine has no real CPU: its timings prove the mechanics only, and say nothing about real gains."


def run(kind: str) -> None:
    with hosts.cleaned_up():
        print(f"== Starting the lab's {kind}", flush=True)
        hosts.up("vulnerable" if kind == "vm" else kind)
        if kind == "container":
            ordinary.prepare()
        started = time.monotonic()
        caveat = f"{_EMULATED}\n" if kind == "vm" else ""
        print(caveat, end="")
        _forecast(kind)
        for playbook in ("tune", "inspect", "restore", "inspect"):
            print(f"== ansible-playbook hotpath.linux.{playbook} -e @tests/lab/demo-{kind}.yml", flush=True)
            _play(f"hotpath.linux.{playbook}", "-e", f"@{_HERE}/demo-{kind}.yml")
        print("== The verdicts", flush=True)
        _play(str(_HERE / "verdicts.yml"))
        print(f"{caveat}The demo took {time.monotonic() - started:.0f} seconds.")


def _forecast(kind: str) -> None:
    sender, address = ("client", "192.0.2.1") if kind == "container" else ("vm", "127.0.0.1")
    watch = "hotpath_watch_seconds=15"
    print(f"== ansible-playbook hotpath.linux.inspect -e @tests/lab/demo-{kind}.yml -e {watch}", flush=True)
    ssh.run_on(sender, f"systemd-run --quiet --unit=traffic wrk -t1 -c64 -d1h http://{address}:8080/")
    _play("hotpath.linux.inspect", "-e", f"@{_HERE}/demo-{kind}.yml", "-e", watch)
    ssh.run_on(sender, "systemctl stop traffic")


def run_live() -> None:
    with hosts.cleaned_up():
        print("== Starting four servers, HAProxy, Prometheus and the clients", flush=True)
        hosts.up("live")
        started = time.monotonic()
        for playbook in ("tune", "restore"):
            print(f"== ansible-playbook hotpath.linux.{playbook} -e @tests/lab/demo-live.yml", flush=True)
            servers = f"{','.join(live.SERVERS)},"
            _play(f"hotpath.linux.{playbook}", "-i", servers, "-e", f"@{_HERE}/demo-live.yml", inside=live.CONTROLLER)
        print("The clients sent {sent:,} requests, and lost {lost:,}.".format_map(live.clients()))
        print(f"The demo took {time.monotonic() - started:.0f} seconds.")


def _play(*arguments: str, inside: Sequence[str] = ()) -> None:
    run_attached(
        [*inside, "ansible-playbook", "-i", str(_HERE / "inventory.yml"), *arguments],
        ANSIBLE_STDOUT_CALLBACK="hotpath.linux.progress",
    )
