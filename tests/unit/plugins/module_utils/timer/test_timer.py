"""What carries a change to the revert timer, and keeps that running."""

import subprocess
import sys

import pytest

from plugins.module_utils._switches.firewall.live.swaps import TableSwap
from plugins.module_utils._switches.register import SWITCHES
from plugins.module_utils._system.netfilter.dump import Table
from plugins.module_utils._timer import arming, standalone
from plugins.module_utils._timer.service import Job, Service
from plugins.module_utils._timer.trial import PROGRAM, PROGRESS


def test_the_timers_program_needs_nothing_but_the_standard_library(tmp_path):
    swap = TableSwap("", "iptables-nft", "filter", Table("filter", {"INPUT": "DROP"}), None)
    job = Job("netfilter", "token", [swap], 5, True, SWITCHES["netfilter"].timer.performer(), Service)
    (tmp_path / PROGRAM).write_bytes(standalone.program(job))
    load = f"import pickle, sys, zipfile; sys.path[0] = {PROGRAM!r}"
    load += f"; print(pickle.loads(zipfile.ZipFile({PROGRAM!r}).read('main')))"
    done = subprocess.run([sys.executable, "-S", "-c", load], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.stdout == f"{job}\n", done.stderr


@pytest.mark.parametrize(("armed", "tries"), [(True, 3), (False, 1)])
def test_a_timer_that_fails_is_started_again_once_it_was_armed(tmp_path, armed, tries):
    python = tmp_path / "a python"
    python.write_text(f"#!/bin/sh\n{f'touch {PROGRESS}' * armed}\necho try >> log; test $(wc -l < log) = 3\n")
    python.chmod(0o755)
    (tmp_path / PROGRAM).touch()
    subprocess.run(
        ["sh", "-c", "sleep() { :; }\n" + arming.keeper_script(str(tmp_path), str(python))], timeout=30, check=False
    )
    assert ((tmp_path / "log").read_text().count("try"), (tmp_path / PROGRAM).exists()) == (tries, armed)
