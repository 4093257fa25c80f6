import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._sources.synthetic.calls import Call, LoadSettings, clients_of


def load(**typed):
    return LoadSettings.read("api", Variables({"groups": {"all": list("abc")}, "benchmark_url": "http://api/"} | typed))


def test_clients_as_people_type_them():
    for typed in (["a", "b"], "a,b", "a, b, a", "['a', 'b']"):
        assert clients_of(typed, ["a", "b"]) == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "typed", "cause"),
    [
        ("clients", "d", "benchmark_clients names d"),
        ("url", "", "benchmark_url"),
        ("runs", 0, "benchmark_runs"),
        ("duration", "long", "duration"),
    ],
)
def test_a_bad_setting_is_named(name, typed, cause):
    with pytest.raises(Refusal, match=cause):
        load(**{f"benchmark_{name}": typed})


@given(st.lists(st.sampled_from("abc"), unique=True), st.sampled_from(["sample", "profile"]), st.integers(0, 1))
def test_each_sender_sends_once_between_the_counters_and_what_is_started_is_collected(clients, purpose, warmup):
    calls = load(benchmark_clients=clients, benchmark_warmup=warmup).calls(purpose)

    def hosts(*kinds):
        return sorted(call.host for call in calls if call.kind in kinds)

    assert hosts("load", "start load") == (sorted(clients) or ["api"])
    assert hosts("start load") == hosts("collect load")
    assert hosts("start perf") == hosts("collect perf") == ["api"] * (purpose == "profile")
    if calls != [Call("load", "api")]:
        kinds = [call.kind for call in calls]
        first, load_at = kinds.index("start counters"), kinds.index("load")
        assert hosts("start counters") == hosts("collect counters") == ["api"]
        # A lone load warms up by itself: the server's CPU time is cut to the seconds that it counted.
        assert kinds[:first] == ["warm up"] * (len(clients) > 1 or purpose == "profile")
        assert all(kind.startswith("start") for kind in kinds[first:load_at])
        assert all(kind.startswith("collect") for kind in kinds[load_at + 1 :])
        assert kinds[-1] == "collect counters"
