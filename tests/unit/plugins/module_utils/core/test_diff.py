from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.diff import diff_of
from plugins.module_utils._core.plan import SetFile


def addresses(count, newline=",\n"):
    return "".join(f"198.18.{number // 256}.{number % 256}{newline}" for number in range(count))


@given(st.integers(2_000, 20_000), st.sampled_from([",\n", ", "]), st.booleans())
def test_a_long_file_gets_a_short_summary(count, newline, is_removed):
    texts = [None, addresses(count, newline)]
    (summary,) = diff_of(SetFile("/f", *(reversed(texts) if is_removed else texts))).values()
    assert len(summary.splitlines()) <= 17
    assert max(map(len, summary.splitlines())) <= 120


def test_one_more_address_in_a_long_list_shows_as_that_line():
    shown = diff_of(SetFile("/f", addresses(10_000), addresses(10_001)))
    assert shown == {"prepared": "# write /f: 10,001 lines, 1 added and 0 removed\n+198.18.39.16,\n"}


def test_a_short_file_is_shown_whole():
    assert diff_of(SetFile("/f", None, addresses(100)))["after"] == addresses(100)
