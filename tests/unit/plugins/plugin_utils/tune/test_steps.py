"""Steps with names: candidates of one switch, and the user's own."""

import json
import shutil

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._switches.register import SWITCHES
from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._tune.planning.steps import MAX_STEPS, steps_in
from tests.unit.model_host import OWN

NAMES = st.from_regex(r"[a-z][a-z0-9 .+=-]{0,20}[0-9]", fullmatch=True)
OPTIONS = st.fixed_dictionaries(
    {"netfilter_state": st.sampled_from(["nftables", "iptables_nft", "disabled"])},
    optional={"netfilter_untracked_ports": st.lists(st.integers(1, 65535), max_size=2)},
)
WORDS = st.sampled_from(
    [*SWITCHES, "name", "apply", "undo", "netfilter_state", "seccomp_services", "cpu_mitigations_keep", "disabled", "x"]
)
ANYTHING = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers() | st.text("[]{},:'&*~ a1-\n", max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=2).map({"name": "x"}.__or__),
    max_leaves=5,
)


def read(typed, **others):
    return steps_in(Variables({"hotpath_steps": typed, **others}))


@pytest.fixture
def own(tmp_path, monkeypatch):
    """A step whose files are in the working directory."""
    monkeypatch.chdir(tmp_path)
    for key in ("apply", "undo"):
        shutil.copy(OWN[key], tmp_path)
    return {"name": "mine", "apply": "apply.yml", "undo": "undo.yml"}


@settings(max_examples=30)
@given(st.dictionaries(NAMES, OPTIONS, min_size=1, max_size=3))
def test_each_candidate_has_its_own_options_over_the_inventorys_as_a_list_and_as_text(candidates):
    typed = [*({"name": name, **options} for name, options in candidates.items()), OWN, "netfilter"]
    steps = read(typed, netfilter_untracked_ports=[8])
    assert list(steps) == [*candidates, "mine", "netfilter"]
    for name, options in (candidates | {"netfilter": {"netfilter_state": "nftables"}}).items():
        ((switch, request),) = steps[name].requests.items()
        assert (switch, request["state"], steps[name].own) == ("netfilter", options["netfilter_state"], None)
        assert request["untracked_ports"] == options.get("netfilter_untracked_ports", [8])
    assert read(json.dumps(typed), netfilter_untracked_ports=[8]) == steps


@settings(max_examples=200)
@given(ANYTHING)
@example("2020-13-45")
@example({"name": "x", "apply": "~no-such-user/a.yml", "undo": "b.yml"})
@example({"name": "x", "apply": "a" * 5000, "undo": "b.yml"})
def test_anything_gives_steps_that_do_something_or_a_refusal_that_says_where(typed):
    try:
        steps = read(typed)
    except Refusal as error:
        assert "hotpath_steps" in str(error) or "the step x" in str(error)
    else:
        assert {bool(step.requests) != bool(step.own) for step in steps.values()} == {True}


def test_a_risk_that_one_step_accepts_is_not_accepted_for_another():
    steps = read([{"name": "open", "netfilter_state": "disabled", "netfilter_accept": "open_firewall"}, "netfilter"])
    assert [step.requests["netfilter"]["accept"] for step in steps.values()] == [["open_firewall"], []]


def test_a_step_cannot_drop_a_protection_that_the_host_keeps():
    steps = read([{"name": "x", "cpu_mitigations_keep": "pti"}], cpu_mitigations_keep=["mds"])
    assert steps["x"].requests["cpu_mitigations"]["keep"] == ["mds", "pti"]


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ([{"netfilter_state": "disabled"}], "has the name ''"),
        ([OWN | {"name": "Total"}], "other than total"),
        ([OWN | {"name": "{{ x }}"}], "has the name '{{ x }}'"),
        ([OWN | {"name": "Seccomp"}], "is the name of a switch"),
        ([OWN, OWN | {"name": "MINE"}], "mine is in hotpath_steps twice"),
        (["netfilter", {"name": "netfilter", "netfilter_state": "disabled"}], "netfilter is in hotpath_steps twice"),
        (["netfilter", ["seccomp", "netfilter"]], "netfilter is in hotpath_steps twice"),
        ([{"name": "x"}], "has only a name"),
        ([{"name": "x", "apply": "a.yml"}], "has apply. Write"),
        ([OWN | {"netfilter_state": "disabled"}], "has apply, undo, netfilter_state. Write"),
        ([{"name": "x", "netfilter_state": "disabled", "netfilter_acept": []}], "has netfilter_acept, which"),
        ([OWN | {"undo": None}], "must name one file for apply, and one for undo"),
        ([OWN | {"undo": ["a.yml", "b.yml"]}], "must name one file for apply, and one for undo"),
        ([OWN | {"undo": "missing.yml"}], "undo of the step mine names missing.yml"),
        ([{"name": "x", "netfilter_state": "gone"}], "The step x .* got: gone"),
        ([{"name": "x", "netfilter_state": False}], "The step x .* YAML reads a bare off"),
        ([{"name": "x", "seccomp_state": "enabled"}], "The step x .* Give the step another seccomp_state.$"),
        ([OWN | {"name": f"n{number}"} for number in range(MAX_STEPS + 1)], "has 51 steps"),
    ],
)
def test_a_bad_step_is_refused_with_its_cause(typed, message):
    with pytest.raises(Refusal, match=message):
        read(typed)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "must be a list of tasks"),
        (b"command: id", "must be a list of tasks"),
        (b"- id", "must be a list of tasks"),
        (b"- hosts: all\n  tasks: []", "must be a list of tasks"),
        (b"- command: [", "is not valid YAML"),
        (b"- command: \xff", "is not valid YAML"),
    ],
)
def test_a_slip_in_the_undo_is_refused_before_the_step_is_applied(own, tmp_path, text, message):
    (tmp_path / "undo.yml").write_bytes(text)
    with pytest.raises(Refusal, match=f"undo.yml, of the step mine, {message}"):
        read([own])


@pytest.mark.parametrize("undo", ["apply.yml", "link.yml"])
def test_the_apply_cannot_pass_for_its_undo(own, tmp_path, undo):
    (tmp_path / "link.yml").symlink_to("apply.yml")
    with pytest.raises(Refusal, match="one file for apply and undo"):
        read([own | {"undo": undo}])


@pytest.mark.parametrize("key", ["apply", "undo"])
def test_the_files_get_full_paths_and_an_edit_of_either_shows(own, tmp_path, key):
    earlier = read([own])["mine"].own
    (tmp_path / own[key]).write_text("- debug: {msg: !unsafe '{{ x }}'}")
    now = read([own])["mine"].own
    assert (getattr(now, key), now.digest != earlier.digest) == (str(tmp_path / own[key]), True)


def test_a_change_in_what_the_files_name_shows_and_no_other(own, tmp_path):
    def digest(**variables):
        return read([own], **{"text": "{{ size }}", "size": 1} | variables)["mine"].own.digest

    (tmp_path / "apply.yml").write_text("- import_tasks: more.yml")
    (tmp_path / "more.yml").write_text("- debug: {msg: '{{ text }} {{ omit }}'}\n- include_tasks: ./more.yml")
    first = digest()
    assert digest(other=1, omit="random") == first
    assert first not in (digest(text="other"), digest(size=2))
    (tmp_path / "more.yml").write_text("- debug: {msg: '{{ text }}'}")
    assert digest() != first


def test_a_canary_does_not_give_up_what_it_is_excepted_from():
    with pytest.raises(Refusal, match="seccomp in hotpath_skip"):
        read(["netfilter", {"name": "mine", "seccomp_state": "disabled"}], hotpath_skip="seccomp")
