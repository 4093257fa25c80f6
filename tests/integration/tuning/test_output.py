"""What a tuning prints."""

import itertools
import json
import os
import re
import shlex
import subprocess

from tests.support.real_host import INVENTORY, succeeds
from tests.support.real_tuning import TUNING

VARIABLES = {**TUNING, "hotpath_hosts": "api", "hotpath_steps": "seccomp", "hotpath_keep": "none"}


def with_progress(folder, terminal, **variables):
    argv = ["ansible-playbook", "-i", str(INVENTORY), "hotpath.linux.tune", "-e", json.dumps(VARIABLES | variables)]
    argv = ["script", "-qec", f"stty cols 120; {shlex.join(argv)}", "/dev/null"] if terminal else argv
    environment = os.environ | {"ANSIBLE_STDOUT_CALLBACK": "hotpath.linux.progress", "ANSIBLE_NOCOLOR": "1"}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(argv, cwd=folder, env=environment, **streams, check=False)
    assert b"DEPRECATION" not in done.stdout
    return done.returncode, done.stdout.decode()


def test_a_sample_takes_at_most_25_lines_of_the_default_output(api, undo, tmp_path):
    lines = succeeds(api.play("tune", cwd=tmp_path, **VARIABLES | {"benchmark_warmup": 1})).splitlines()
    places = [number for number, line in enumerate(lines) if re.search(r"sample \d of 4", line)]
    # And one where the turn's file is included.
    assert [later - earlier + 1 <= 25 for earlier, later in itertools.pairwise(places)] == [True] * 3


def test_the_callback_prints_plain_lines_without_a_terminal(undo, tmp_path):
    status, printed = with_progress(tmp_path, terminal=False)
    assert (status, "TASK" in printed, "\r" in printed, "\x1b" in printed) == (0, False, False, False)
    assert re.search(r"(?ms)^api, seccomp: 4 samples.*(^api, seccomp: sample \d of 4.*?){4}^canaries  step", printed)
    assert len(printed.splitlines()) < 25


def test_the_callback_draws_a_bar_on_a_terminal(undo, tmp_path):
    status, printed = with_progress(tmp_path, terminal=True)
    bars = re.findall(r"\[(#*)-*\] (\d)/4(?:, up to \d+ s left)?\. api, seccomp", printed)
    assert (status, sorted(set(bars))) == (0, [("#" * 5 * done, str(done)) for done in (1, 2, 3, 4)]), printed
    screen = [line.rpartition("\r\x1b[K")[2] for line in printed.split("\r\n")]
    assert not any("sample 1 of 4" in line or re.search(r"\d/4[,.]", line) for line in screen)
    assert any(line.startswith("canaries  step") for line in screen)


def test_the_callback_shows_a_failure(undo, tmp_path):
    status, printed = with_progress(tmp_path, terminal=False, benchmark_url="http://192.0.2.1:8080/flaky")
    assert (status != 0, "of 400" in printed, "resume" in printed) == (True, True, True)
