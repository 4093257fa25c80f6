"""CPU time from idle time and control groups."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core import cpu_time
from plugins.module_utils._core.cpu_time import Use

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
