import pytest
from ansible.utils.helpers import pct_to_int
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.plugin_utils._input.variables import batch_sizes


@given(st.lists(st.integers(-1, 500) | st.integers(1, 100).map("{}%".format), min_size=1), st.booleans())
def test_sizes_as_people_type_them(sizes, check_mode):
    wanted = list(map(str, sizes))
    for typed in (sizes, str(sizes), ",".join(wanted), f"[{', '.join(wanted)}]"):
        assert batch_sizes(typed, check_mode) == wanted
    assert batch_sizes(sizes[0], check_mode) == wanted[:1]


@pytest.mark.parametrize("typed", [None, "", []])
def test_hosts_take_turns_except_in_a_check(typed):
    assert (batch_sizes(typed, False), batch_sizes(typed, True)) == (["1"], ["100%"])


@pytest.mark.parametrize("typed", ["two", 2.5, True, "%", "1 2", [1, "half"]])
def test_anything_else_is_refused_by_name(typed):
    with pytest.raises(Refusal, match="hotpath_serial"):
        batch_sizes(typed, False)


@given(st.text("12%-,.[]' x²"))
def test_ansible_takes_whatever_passes(typed):
    try:
        assert all(isinstance(pct_to_int(size, 10), int) for size in batch_sizes(typed, False))
    except Refusal as refusal:
        assert typed in str(refusal)
