"""The options, the choice of a tool, and the counters."""

import contextlib
import json
import re
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.cpu_time import Reading
from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._measure.load import counters, tools
from plugins.module_utils._measure.load.options import OPTIONS
from plugins.module_utils._measure.load.run import Habits, InvalidRun
from plugins.module_utils._measure.load.settings import load_of, shown, windows_of
from plugins.module_utils._measure.load.wrk_script import script

DEFAULTS = {name: option.default for name, option in OPTIONS.items()} | {"url": "https://[::1]:8443/a?b=c"}
SLICES = {"start_at": 100.0, "period": 0.4, "settle": 0.05, "seconds": 0.25, "count": 3}
IN_A_PATH = [chr(code) for code in range(33, 127) if chr(code) not in "#?"]
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(["/a", "POST"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text() | st.integers(), inner, max_size=3),
    max_leaves=5,
)


def load(**options):
    return load_of(DEFAULTS | options)


def request(**options):
    return load(**options).mix.requests[0]


def settings(**options):
    return shown(DEFAULTS | options, load(**options))


@given(st.text(min_size=1), st.text(IN_A_PATH).map("/".__add__))
def test_a_body_and_a_path_stay_text_in_the_lua_script(body, path):
    lua = script(load(requests=[{"path": path, "body": body}]))
    found = dict(re.findall(r'(path|body) = "((?:\\\d{3})*)"', lua))
    texts = {name: bytes(map(int, escapes.split("\\")[1:])).decode() for name, escapes in found.items()}
    assert texts == {"path": path, "body": body}


def test_a_request_as_people_write_it():
    made = request(method=" post", headers={"host": "api", "X-Version": 2, "Token": "abc\r\n"}, body={"a": [1]})
    assert (made.method, made.target, made.body) == ("POST", "/a?b=c", b'{"a": [1]}')
    assert made.headers == {"Host": "api", "X-Version": "2", "Token": "abc", "Content-Type": "application/json"}
    assert made.without_secrets() == {
        "method": "POST",
        "url": "https://[::1]:8443/a",
        "headers": ["Content-Type", "Host", "Token", "X-Version"],
        "body_bytes": 10,
    }


@pytest.mark.parametrize(
    "change",
    [
        {"url": url}
        for url in ("api:8080", "--help", "http://", "http://a/?secret b", "http://a:x/", "http://u:secret@a")
    ]
    + [{"headers": one} for one in ({"A": "secret\nB: c"}, {"A: secret": ""}, {"a": 1, "A": 2}, {"Content-Length": 1})]
    + [{"duration": 0}, {"runs": None}, {"method": "HEAD"}, {"body": "secret" * 2**21}]
    + [{"rate": -1}, {"rate": float("nan")}, {"http_version": 3}, {"max_error_percent": 51}, {"url": "http://a..b/"}]
    + [{"url": None}, {"url": None, "command": "secret", "expect": "a"}]
    + [{"requests": one} for one in ("secret", {"path": "/?secret"}, ["/?secret"], [{"path": "/"}] * 101)]
    + [{"requests": [{"path": "/"} | one]} for one in ({"path": "secret"}, {"weight": 0}, {"secret": 1}, {"expect": 1})]
    + [{"requests": [{"path": "/", "body": "secret" * 2**20}] * 2}],
    ids=lambda change: repr(change)[:40],
)
def test_bad_options_are_refused_without_their_secrets(change):
    with pytest.raises(Refusal) as refusal:
        request(**change)
    assert "secret" not in str(refusal.value)


@given(st.permutations(["entries", "drop", "early_drop", "invalid"]), st.lists(st.integers(0, 2**32), max_size=4))
def test_drops_are_found_by_column_name(names, counts):
    rows = [" ".join(f"{count if 'drop' in name else 7:08x}" for name in names) for count in counts]
    assert counters.drops("\n".join([" ".join(names), *rows])) == 2 * sum(counts)


@pytest.mark.parametrize(
    ("tracked", "limit", "drops", "full"),
    [(0, 0, 0, False), (1000, 1000, 0, True), (700, 1000, 0, False), (700, 1000, 5, True), (10, 1000, 5, False)],
)
def test_when_the_conntrack_table_counts_as_full(tracked, limit, drops, full):
    before = counters.Counters(Reading(0, 1, 0, 0, 0), 0, limit, 0)
    with pytest.raises(InvalidRun, match="nf_conntrack_max") if full else contextlib.nullcontext():
        counters.require_room(before, replace(before, tracked=tracked, tracking_drops=drops), "api")


def test_an_entry_of_the_mix_inherits_what_it_leaves_out():
    entries = [{"path": "/one?q"}, {"path": "//two", "method": "get", "headers": {"token": "own"}, "expect": "b"}]
    shared = {"method": "POST", "body": "text", "headers": {"Token": "shared", "Accept": "*/*"}, "expect": "a"}
    one, two = load(requests=entries, **shared).mix.requests
    assert (one.label, one.target, one.body, one.expect) == ("POST /one", "/one?q", b"text", "a")
    assert (two.origin, two.label, two.body, two.expect) == ("https://[::1]:8443", "GET //two", None, "b")
    assert (one.headers, two.headers) == (shared["headers"], {"Accept": "*/*", "token": "own"})
    assert load(requests=json.dumps(entries), **shared) == load(requests=entries, **shared)


@given(st.dictionaries(st.sampled_from(["path", "weight", "method", "headers", "body", "expect"]), ANYTHING))
def test_any_entry_is_taken_or_refused_by_its_number(entry):
    try:
        mix = load(requests=[{"path": "/"}, {"path": "/"} | entry]).mix
    except Refusal as refusal:
        assert "entry 2" in str(refusal)
    else:
        assert set(mix.order()) == {0, 1}


@given(st.lists(st.integers(1, 100) | st.floats(0.5, 100), min_size=1, max_size=8), st.integers(1, 1000))
def test_the_order_has_the_weights_proportions_from_its_start(weights, length):
    order = load(requests=[{"path": "/", "weight": weight} for weight in weights]).mix.order()
    sent = Counter((order * 1000)[:length])
    for index, weight in enumerate(weights):
        assert sent[index] == pytest.approx(length * weight / sum(weights), abs=len(weights))


def test_the_settings_have_no_new_key_at_the_defaults():
    first = {"method", "url", "headers", "body_bytes", "duration", "warmup", "runs", "connections", "threads"}
    assert set(settings()) == first | {"timeout", "startup_timeout"}
    assert settings(requests=[], expect="", rate=0, http_version=1.1, command="", slices=SLICES) == settings()


@pytest.mark.parametrize(
    "change",
    [
        {"requests": [{"path": "/?secret", "headers": {"A": "secret"}, "body": "secret"}]},
        *({"expect": "a"}, {"rate": 2.5}, {"keepalive": False}, {"http_version": 2}, {"max_error_percent": 1}),
        {"command": "secret"},
    ],
)
def test_each_new_option_shows_in_the_settings_without_its_secrets(change):
    assert set(settings(**change)) - set(settings()) == set(change)
    assert "secret" not in json.dumps(settings(**change))


def test_slices_follow_their_timetable():
    times = [moment for one in windows_of(SLICES) for moment in (one.begin, one.count_from, one.end)]
    assert times == pytest.approx([100, 100.05, 100.3, 100.4, 100.45, 100.7, 100.8, 100.85, 101.1])


@pytest.mark.parametrize("change", [{"period": 0.3}, {"count": 0}, {"count": 9999}, {"settle": -1}, {"seconds": None}])
def test_impossible_slices_are_refused(change):
    with pytest.raises(Refusal, match=f"slices.{next(iter(change))}"):
        windows_of(SLICES | change)


@pytest.mark.parametrize(
    ("options", "able"),
    [
        ({"rate": 10}, ["wrk", "h2load"]),
        ({"keepalive": False, "requests": [{"path": "/a"}, {"path": "/b"}]}, ["wrk", "h2load"]),
        ({"http_version": 2, "rate": 10, "body": "a"}, ["h2load"]),
        ({"rate": 10, "connections": 2000}, ["h2load"]),
        ({"rate": 10, "keepalive": False}, ["wrk"]),
        ({"rate": 10, "body": "a"}, ["wrk"]),
        ({"requests": [{"path": "/a"}, {"path": "/a", "method": "PUT"}]}, ["wrk"]),
    ],
)
def test_only_tools_that_can_send_the_load_are_chosen(options, able):
    assert tools.able("auto", load(**options)) == able


def test_a_tool_that_cannot_send_the_load_is_refused_with_the_way_out():
    with pytest.raises(Refusal, match=r"wrk.*HTTP/2.*tool.*auto"):
        tools.able("wrk", load(http_version=2))
    with pytest.raises(Refusal, match=r"h2load.*tool.*auto"):
        tools.able("h2load", replace(load(), habits=Habits(hangs_up=True)))
    with pytest.raises(Refusal, match=r"wrk.*h2load.*command"):
        tools.able("auto", load(http_version=2, keepalive=False))


class Programs:
    """A host on which nothing can be run."""

    def __init__(self, *names):
        self.has = names.__contains__


def test_a_missing_tool_is_named_and_needs_leave():
    both = ["wrk", "h2load"]
    assert tools.provide(Programs("h2load", "wrk"), both, False, False) == ("wrk", None)
    assert tools.provide(Programs("h2load", "apt-get"), both, True, False) == ("h2load", None)
    assert tools.provide(Programs("dnf"), both, True, True) == ("h2load", "nghttp2")
    with pytest.raises(Refusal, match=r"package wrk .*hotpath_allow_install"):
        tools.provide(Programs("apt-get"), both, False, False)
    with pytest.raises(Refusal, match="CRB"):
        tools.provide(Programs("dnf"), both, False, False)
    with pytest.raises(Refusal, match="nghttp2-client"):
        tools.provide(Programs("wrk", "apt-get"), ["h2load"], False, False)
    with pytest.raises(Refusal, match="wrk"):
        tools.provide(Programs("dnf"), ["wrk"], True, False)


@given(st.none() | st.integers(1, 10**6))
def test_a_host_without_conntrack_has_zeros(tracked):
    tracking = [f"{tracked}\n", "2000000\n", f"entries drop\n0 {tracked:08x}\n"] if tracked else [""] * 3
    read = counters.parse("1.5 1 cpu 0 0 0 0 0 0 0 0", [*tracking, ""])
    assert (read.tracked, read.tracking_drops, bool(read.tracking_limit)) == (tracked or 0, tracked or 0, bool(tracked))
