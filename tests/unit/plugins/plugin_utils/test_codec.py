from dataclasses import dataclass, field
from typing import Any, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.plugin_utils._codec import decode, plain


@dataclass(frozen=True)
class Leaf:
    side: Literal["before", "after"]
    rate: float = 0


@dataclass(frozen=True)
class Tree:
    name: str
    leaves: dict[str, list[Leaf]] = field(default_factory=dict)
    steps: tuple[str, ...] = ()
    best: Leaf | None = None
    done: bool = False
    rest: Any = None


leaves = st.builds(Leaf, rate=st.integers() | st.floats(allow_nan=False))
values = st.recursive(st.none() | st.integers() | st.text(), lambda inner: st.lists(inner, max_size=2), max_leaves=3)
by_name = st.dictionaries(st.text(), st.lists(leaves, max_size=2), max_size=2)


@given(st.builds(Tree, leaves=by_name, steps=..., best=st.none() | leaves, done=..., rest=values))
def test_what_is_made_plain_is_decoded_as_it_was(tree):
    assert decode(Tree, plain(tree)) == tree


def test_a_missing_key_has_its_default_and_a_strange_one_is_ignored():
    assert decode(Tree, {"name": "a", "later": 1}) == Tree("a")


@pytest.mark.parametrize(
    "part",
    [
        {"name": None},
        {"steps": "ab"},
        {"steps": [1]},
        {"leaves": []},
        {"best": {}},
        {"best": {"side": "beside"}},
        {"best": {"side": "after", "rate": "1"}},
        {"done": "false"},
    ],
)
def test_data_that_do_not_fit_are_refused(part):
    with pytest.raises(TypeError):
        decode(Tree, {"name": "a"} | part)


def test_a_plain_copy_has_only_pythons_own_types():
    tagged = type("Tagged", (str,), {})
    (copy,) = plain((tagged("a"),))
    assert (type(copy), copy) == (str, "a")
