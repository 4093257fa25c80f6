import signal
import time

import pytest

from plugins.plugin_utils._ansible.remote import NoAnswer, within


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
