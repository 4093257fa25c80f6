"""The shell loop that reads a server's CPU time."""

import subprocess
import time

from plugins.module_utils._core import cpu_time
from plugins.plugin_utils._sources.synthetic import recorder

START = "100 4 cpu 0 0 0 0 0 0 0 0 0 0"


def shell(script):
    return subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout


def test_the_shell_and_python_read_the_same_counters_of_this_machine():
    first = cpu_time.parse(cpu_time.line())
    started, log = recorder.start(shell, 2, 30)
    deadline = time.monotonic() + 30
    while shell(f"cat {log}").count("\n") < 3 and time.monotonic() < deadline:
        time.sleep(0.05)
    ended, readings = recorder.stop(shell, log)
    ordered = [first, started.cpu, readings[0], readings[1], ended.cpu, cpu_time.parse(cpu_time.line())]
    assert {(one.cpus, one.is_container) for one in ordered} == {(first.cpus, first.is_container)}
    assert [(one.at, one.user) for one in ordered] == sorted((one.at, one.user) for one in ordered)


def test_a_recreated_containers_unit_keeps_its_name():
    units = f"user.slice/cpu.stat:usage_usec 500000\nsystem.slice/docker-{'a1' * 32}.scope/cpu.stat:usage_usec 2000000"
    found, dummy = recorder.read(lambda _: f"{START}\n==\n{units}\n" + "==\n" * 5)
    assert found.unit_seconds == {"user.slice": 0.5, "docker-*.scope": 2}
