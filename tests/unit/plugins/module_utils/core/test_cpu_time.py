"""CPU time from idle time and control groups."""

import subprocess
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core import cpu_time
from plugins.module_utils._core.cpu_time import Use
from plugins.plugin_utils._sources.synthetic import recorder

START = "100 4 cpu 0 0 0 0 0 0 0 0 0 0"


def use(before, after):
    return pytest.approx(vars(cpu_time.between(cpu_time.parse(before), cpu_time.parse(after))))


def test_packet_work_that_no_tick_has_seen_is_kernel_time():
    """Of 40 seconds, 30 were idle. The ticks have caught only 3 of the others."""
    assert use(START, "110 4 cpu 200 0 100 2900 100 0 0 0 0 0") == vars(Use(0.2, 0.8, 3))


def test_work_between_the_ticks_that_passes_for_idle_time_is_in_the_control_groups():
    groups = "usage_usec 1000000 user_usec 500000 usage_usec 2000000 user_usec 500000"
    assert use(START, f"110 4 cpu 0 0 0 4000 0 0 0 0 0 0 machine {groups}") == vars(Use(0.1, 0.2, 4))


def test_stolen_time_is_nobodys():
    assert use(START, "110 4 cpu 1000 0 2000 0 0 0 0 1000 0 0") == vars(Use(1, 2, 0, 1))
    assert use(START, "110 4 cpu 500 0 100 3000 0 0 0 300 0 0") == vars(Use(0.5, 0.2, 3, 0.3)), "of one busy CPU"
    assert use(START, "110 4 cpu 100 0 100 3800 0 0 0 300 0 0") == vars(Use(0.1, 0.1, 3.8, 0.3)), "while CPUs woke"


def test_a_container_is_charged_only_for_its_own_group():
    after = "110 4 cpu 3000 0 0 1000 0 0 0 0 0 0 container usage_usec 6000000 user_usec 2500000"
    assert use(f"{START} container usage_usec 1000000 user_usec 500000", after) == vars(Use(0.2, 0.3, 1, 0, 2.5))


@given(st.lists(st.integers(0, 10**6), min_size=8, max_size=10))
def test_no_counters_give_a_negative_time_or_more_than_there_is(ticks):
    found = cpu_time.between(cpu_time.parse(START), cpu_time.parse(f"110 4 cpu {' '.join(map(str, ticks))}"))
    assert min(found.user, found.kernel) >= 0
    assert found.user + found.kernel <= 4 + 1e-9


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
    found, _ = recorder.read(lambda _: f"{START}\n==\n{units}\n" + "==\n" * 5)
    assert found.unit_seconds == {"user.slice": 0.5, "docker-*.scope": 2}
