from tests.support.bursts import own_and_measured_seconds


def test_a_machine_is_charged_for_work_between_the_ticks(vm):
    own, measured = own_and_measured_seconds(vm)
    # An emulated kernel spends much of its own on waking so often.
    assert own <= measured < 2 * own + 1, (own, measured)
