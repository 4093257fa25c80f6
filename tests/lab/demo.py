"""The main job on a lab host, with the commands that a user would type."""

from __future__ import annotations

import time
from pathlib import Path

from . import hosts, ordinary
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
        for playbook in ("inspect", "tune", "inspect", "restore", "inspect"):
            print(f"== ansible-playbook hotpath.linux.{playbook} -e @tests/lab/demo-{kind}.yml", flush=True)
            _play(f"hotpath.linux.{playbook}", "-e", f"@{_HERE}/demo-{kind}.yml")
        print("== The verdicts", flush=True)
        _play(str(_HERE / "verdicts.yml"))
        print(f"{caveat}The demo took {time.monotonic() - started:.0f} seconds.")


def _play(*arguments: str) -> None:
    run_attached(
        ["ansible-playbook", "-i", str(_HERE / "inventory.yml"), *arguments],
        ANSIBLE_STDOUT_CALLBACK="hotpath.linux.progress",
    )
