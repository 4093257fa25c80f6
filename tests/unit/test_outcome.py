from hypothesis import given
from hypothesis import strategies as st

from plugins.plugin_utils import _outcome

NOTHING = {"reboot": False, "restart": [], "recreate": []}


@given(st.booleans(), st.booleans(), st.booleans(), st.booleans(), st.booleans())
def test_nothing_is_interrupted_without_leave_or_in_check_mode(
    may_reboot, may_restart, may_recreate, previewed, reboot
):
    outcome = {"previewed": previewed, "reboot": reboot, "restart": ["a"], "recreate": ["c"]}
    outcome["security_opts"] = {"c": ["now"]}
    allowed = {"reboot": may_reboot, "restart": may_restart, "recreate": may_recreate}
    repeat = {"restart": ["b"], "recreate": ["d", "unknown"], "security_opts": {"c": ["then"], "d": []}}
    due = _outcome.due(outcome, allowed, repeat)
    assert due["reboot"] == (may_reboot and reboot and not previewed)
    assert due["restart"] == (["a", "b"] if may_restart and not previewed and not due["reboot"] else [])
    assert due["recreate"] == ({"c": ["now"], "d": []} if may_recreate and not previewed else {})


def test_what_was_done_and_is_still_pending_is_a_failure():
    pending = {"reboot": True, "restart": ["a"], "recreate": ["c"]}
    assert "another entry" in _outcome.without_effect(pending, {**NOTHING, "reboot": True})
    assert "KillMode" in _outcome.without_effect(pending, {**NOTHING, "restart": ["a"]})
    assert "c is not as asked" in _outcome.without_effect(pending, {**NOTHING, "recreate": ["c"]})
    assert _outcome.without_effect(pending, {**NOTHING, "restart": ["b"], "recreate": ["d"]}) == ""
