"""What the answers say, with and without a step."""

import itertools
import json
import random
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._measure.load.answer import facts_of
from plugins.plugin_utils._tune.log.model import Failed
from tests.support.tunings import Tuning, canary

JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=20,
)
MANY = {"".join(name): 1 for name in itertools.product("abcde", repeat=3)}


def tuned(answer, step="seccomp", seed="a seed", probes=5, **variables):
    """`answer` gives a body from whether the step is on, and the number of the load."""
    tuning, loads = Tuning(api=canary(step, hotpath_profile=False, **variables)), itertools.count()

    def content(in_force):
        number = next(loads)
        bodies = (answer(bool(in_force), number) for dummy in range(probes))
        texts = (body if isinstance(body, str) else json.dumps(body) for body in bodies)
        return " ".join(frozenset.intersection(*(facts_of(text.encode()) for text in texts)))

    tuning.content, tuning.seed = content, seed
    return tuning.run()


def stamped(**fields):
    return {"request_id": uuid.uuid4().hex, "time": random.random(), **fields}


@pytest.mark.parametrize(("step", "pairs"), [("seccomp", 10), ("seccomp", 2), ("netfilter", 10)])
@pytest.mark.parametrize(
    ("good", "bad", "place"),
    [
        (lambda: {"allowed": True}, lambda: {"error": "no database"}, "$.allowed"),
        (lambda: stamped(allowed=True), lambda: stamped(allowed=False), "$.allowed"),
        (lambda: stamped(data=[stamped()]), lambda: stamped(data=[]), "$.data"),
        (lambda: stamped(user=uuid.uuid4().hex), lambda: stamped(user=None), "$.user"),
        (lambda: stamped(oauth2_ok=True, p99=random.random()), lambda: stamped(oauth2_ok=False, p99=1), "$.oauth2_ok"),
        (lambda: stamped(**MANY, zone={"allowed": True}), lambda: stamped(**MANY, zone={"allowed": False}), "$.zone"),
        (stamped, lambda: stamped(errors=["no database"]), "its body"),
        (lambda: f"allowed at {random.random()}", lambda: f"refused at {random.random()}", "line-1"),
    ],
)
def test_an_answer_of_the_same_size_that_says_something_else_makes_the_step_invalid(good, bad, place, step, pairs):
    tuning = tuned(lambda is_on, _: bad() if is_on else good(), step, hotpath_pairs=pairs)
    assert ("GET /" in tuning.problem, place in tuning.problem, tuning.switched) == (True, True, {"api": set()})
    assert "database" not in json.dumps(tuning.stored)


def test_it_may_change_where_that_is_meant():
    assert tuned(lambda is_on, _: {"mode": is_on}, hotpath_compare_answers=False).switched == {"api": {"seccomp"}}


def test_an_ordinary_api_raises_no_false_alarm():
    dice = random.Random(1)

    def api(start, minutes):
        def answer(dummy, load):
            slowly = random.Random(f"{start} {load // 3}")
            return {
                "status": "ok",
                "request_id": f"{dice.getrandbits(128):032x}",
                "minute": (start + load) // minutes,
                "date": "2026-01-02" if load > start else "2026-01-01",
                "pid": random.Random(f"{start} {load}").randrange(32768),
                "took_ms": int(dice.random() < 0.1),
                "cache": "miss" if dice.random() < 0.2 else "hit",
                "trending": [{"id": one, "title": f"Item {one}"} for one in slowly.sample(range(40), 10)],
                "stock": {str(one): one % 7 for one in slowly.sample(range(40), 10)},
                "results": [{"price": dice.choice([1, 2.5]), "note": dice.choice([None, "a"])} for dummy in range(3)],
            }

        return answer

    runs = [tuned(api(seed % 16, 1 + seed % 9), seed=str(seed), probes=20) for seed in range(60)]
    assert [event.cause for run in runs for event in run.results.log if isinstance(event, Failed)] == []


@pytest.mark.parametrize(("pairs", "most"), [(2, 3), (3, 2), (10, 2)])
def test_flags_that_change_now_and_then_rarely_raise_one(pairs, most):
    def api(seed):
        return lambda _, load: {name: random.Random(f"{seed} {load} {name}").random() < 0.5 for name in "abcde"}

    assert (
        sum(bool(tuned(api(seed), seed=str(seed), probes=1, hotpath_pairs=pairs).problem) for seed in range(40)) <= most
    )


def test_a_tuning_that_only_measures_does_not_call_a_changed_answer_faster():
    assert "$.mode" in tuned(lambda is_on, _: {"mode": is_on}, hotpath_keep="none").problem


@given(JSON)
def test_the_layout_of_json_and_the_order_of_its_keys_do_not_count(document):
    assert facts_of(json.dumps(document).encode()) == facts_of(json.dumps(document, indent=2, sort_keys=True).encode())


@given(st.binary() | JSON.map(json.dumps).map(str.encode) | st.sampled_from([b"[" * 10**5, b"a\n" * 10**5]))
def test_any_body_gives_few_facts_and_each_is_one_word(body):
    facts = facts_of(body)
    assert 0 < len(facts) == len(" ".join(facts).split()) <= 1000


def test_the_facts_hold_no_value_and_no_key_that_is_data():
    facts = " ".join(facts_of(b'{"token": "hidden", "by_user": {"hidden@example.org": 1, "hidden_name": 2}}'))
    assert ("hidden" in facts, "$.by_user.*=" in facts) == (False, True)
