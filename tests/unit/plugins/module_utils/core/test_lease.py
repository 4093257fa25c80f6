"""Who may change a leased host, when its watch calls time, and what it then runs."""

import contextlib
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest

from plugins.module_utils._core import lease, lock, tenancy
from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._core.lease import Lease
from plugins.module_utils._core.plan import Request
from plugins.module_utils._switches import lapse
from plugins.module_utils._switches.register import SWITCHES
from plugins.module_utils._timer import leasing, standalone

HELD = Lease("this run", "tuning", "ada on desk", {})
OF_THE_TUNING, OF_THE_OWNER = Request("disabled", {}, "tuning"), Request("disabled")


@pytest.fixture
def call(host, tmp_path, monkeypatch):
    """A module's call on a host whose lease is in a folder of the test's. It returns the refusal, if any."""
    for name in ("PATH", "LAPSED", "ENDING"):
        monkeypatch.setattr(lease, name, str(tmp_path / name))
    exclusive = lock.exclusive
    monkeypatch.setattr(lock, "exclusive", lambda path=str(tmp_path / "lock"), patience=0: exclusive(path, patience))
    monkeypatch.setattr(tenancy, "remove", lambda host: host.remove(lease.PATH))

    def attempt(request, run="", switch="seccomp", patience=0):
        monkeypatch.setenv(lease.VARIABLE, run)
        try:
            with tenancy.changing(host, switch, request, patience):
                return ""
        except Refusal as error:
            return str(error)

    return attempt


def test_only_the_run_that_holds_the_lease_changes_the_host(host, call):
    lease.save(host, HELD)
    assert call(OF_THE_TUNING, "this run") == call(OF_THE_OWNER, "this run") == ""
    assert call(OF_THE_OWNER) == call(OF_THE_TUNING, "an earlier run") == HELD.notice
    assert ("ada on desk" in HELD.notice, lease.END_COMMAND in HELD.notice) == (True, True)


def test_a_tuning_switches_nothing_without_its_lease(host, call):
    assert (call(OF_THE_TUNING, "this run"), call(OF_THE_OWNER, "this run")) == (lease.LOST, "")
    lease.save(host, HELD)
    Path(lease.LAPSED).touch()
    assert call(OF_THE_TUNING, "this run") == lease.LOST


def test_the_host_stops_trying_where_the_owner_takes_over_and_not_while_it_is_at_work(host, call):
    lease.save(host, replace(HELD, faults={"seccomp": "It is stuck.", "netfilter": "So is this."}))
    Path(lease.LAPSED).touch()
    with lock.exclusive(lease.ENDING):
        assert lease.ENDING in call(OF_THE_OWNER)
    assert (call(OF_THE_OWNER), lease.load(host).spared, lease.fault_of(host, "seccomp")) == ("", ["seccomp"], "")
    assert "So is this." in lease.fault_of(host, "netfilter")
    assert (call(OF_THE_OWNER, switch="netfilter"), lease.load(host)) == ("", None)


def test_the_host_keeps_trying_after_a_call_that_is_refused(host, call):
    lease.save(host, replace(HELD, faults={"seccomp": "It is stuck."}))
    Path(lease.LAPSED).touch()
    with pytest.raises(Refusal, match="misspelt"), tenancy.changing(host, "seccomp", OF_THE_OWNER):
        raise Refusal("An option is misspelt.")
    assert "It is stuck." in lease.fault_of(host, "seccomp")


def test_a_call_waits_for_the_hosts_own_try(host, call):
    lease.save(host, replace(HELD, faults={"seccomp": "It is stuck."}))
    Path(lease.LAPSED).touch()
    with contextlib.ExitStack() as trying:
        trying.enter_context(lock.exclusive(lease.ENDING))
        threading.Timer(0.3, trying.close).start()
        assert call(OF_THE_OWNER, patience=30) == ""


def test_one_switch_that_fails_holds_up_no_other_and_the_owners_stay(host, call, monkeypatch):
    def undo(host, switch, tuning):
        tried.append(switch.name)
        assert switch.name not in broken

    tried, broken = [], {"netfilter"}
    monkeypatch.setattr(lapse, "_undo", undo)
    lease.save(host, replace(HELD, spared=["seccomp"]))
    assert (lapse.end(host), tried) == (0, []), "a tuning that has been resumed meanwhile keeps its lease"
    Path(lease.LAPSED).touch()
    assert (lapse.end(host), set(tried)) == (1, set(SWITCHES) - {"seccomp"})
    tried[:], broken = [], set()
    assert (lapse.end(host), tried, lease.load(host)) == (0, ["netfilter"], None)


@pytest.mark.parametrize(
    ("term", "lapses"),
    [
        ("{boot} {up_later} {date_earlier} 270", False),
        ("{boot} {up_earlier} {date_later} 270", True),
        ("another {up_earlier} {date_later} 270", False),
        ("another {up_later} {date_earlier} 270", True),
        ("another {up_later} {date_later} 0", True),
        ("", True),
        ("{boot}", True),
    ],
    ids=["a stepped clock", "over", "a reboot", "over in a reboot", "a boot set the clock back", "empty", "cut short"],
)
def test_the_watch_ends_a_lease_whose_term_is_over(tmp_path, term, lapses):
    up, date = int(float(Path("/proc/uptime").read_text().split()[0])), int(time.time())
    times = {"up_earlier": up, "up_later": up + 99, "date_earlier": date, "date_later": date + 99}
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    (tmp_path / "term").write_text(term.format(boot=boot, **times) + "\n")
    stand_ins = 'sleep() { exit; }; timeout() { :; }; systemctl() { echo "$@"; exit; }\n'
    script = stand_ins + leasing.WATCH_SCRIPT.replace(lease.FOLDER, str(tmp_path))
    printed = subprocess.run(["sh", "-c", script], capture_output=True, text=True, timeout=30, check=False).stdout
    assert printed == f"start {lease.END_UNIT}\n" * lapses


def test_the_program_plans_every_switch_with_nothing_but_the_standard_library(tmp_path):
    (tmp_path / "end.pyz").write_bytes(standalone.program(lapse.main))
    folders = [switch.plan.__module__.rpartition(".")[0] for switch in SWITCHES.values()]
    script = "import importlib, pkgutil, sys; sys.path[0] = 'end.pyz'\n"
    script += (
        f"for folder in {folders}:\n for one in pkgutil.walk_packages(importlib.import_module(folder).__path__):\n"
    )
    script += "  print(importlib.import_module(f'{folder}.{one.name}').__name__)"
    assert subprocess.run([sys.executable, "-S", "end.pyz", "try"], cwd=tmp_path, check=False).returncode == 0
    done = subprocess.run(
        [sys.executable, "-S", "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert (done.stderr, done.stdout.count(".planner\n")) == ("", len(SWITCHES))
