import pytest

from tests.support.bursts import own_and_measured_seconds


def test_a_container_is_charged_for_work_between_the_ticks_and_for_nothing_outside_it(api):
    own, measured = own_and_measured_seconds(api)
    assert measured == pytest.approx(own, rel=0.1)
