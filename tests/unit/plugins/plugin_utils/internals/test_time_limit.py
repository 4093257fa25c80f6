import itertools
import signal
import time

import pytest

from plugins.plugin_utils._ansible import limits
from plugins.plugin_utils._ansible.limits import NoAnswer, within


def test_a_call_is_given_up_and_the_tasks_own_timeout_goes_on():
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(600)
    try:
        with pytest.raises(NoAnswer), within(0.01):
            time.sleep(30)
        assert (signal.getsignal(signal.SIGALRM), signal.alarm(0) > 0) == (signal.default_int_handler, True)
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, earlier)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(limits, "_ASKING_SECONDS", 0.01)
    monkeypatch.setattr(limits, "SILENT_SECONDS", 1)


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("answers", [lambda: False, lambda: time.sleep(30)], ids=["refuses", "hangs"])
def test_a_call_to_a_host_that_has_died_is_given_up(answers):
    with pytest.raises(NoAnswer), limits.while_alive(answers):
        time.sleep(30)
    assert signal.alarm(0) == 0


@pytest.mark.usefixtures("impatient")
def test_a_call_may_take_any_time_while_the_host_answers_now_and_then():
    answers = itertools.cycle([False, True])
    with limits.while_alive(lambda: next(answers)):
        time.sleep(1.5)
    assert signal.alarm(0) == 0


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize(("seconds", "is_alive", "error"), [(600, False, NoAnswer), (0.1, True, KeyboardInterrupt)])
def test_the_tasks_own_timeout_neither_replaces_the_watch_nor_is_lost_in_it(seconds, is_alive, error):
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        assert not limits.is_limited()
        with pytest.raises(error), limits.while_alive(lambda: is_alive):
            time.sleep(30)
        assert (signal.alarm(0) > 0) == (error is NoAnswer)
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, earlier)
