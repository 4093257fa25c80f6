"""Variables as people type them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.plugin_utils._input.variables import Variables, items_of, truth
from tests.support import paths


def test_a_truth_is_read_as_ansibles_options_read_it():
    assert all(truth(typed, "x") for typed in (True, "Y", "yes", "On", "TRUE", "t", 1, "1"))
    assert not any(truth(typed, "x") for typed in (False, "N", "no", "Off", "False", 0, "0", "", None))
    for typed in ("maybe", ["yes"]):
        with pytest.raises(Refusal, match=r"^x "):
            truth(typed, "x")


def test_only_an_unset_variable_has_its_default():
    for typed, retries in ((None, 15), ("", 15), (0, 0), ("0", 0), (" 3 ", 3)):
        assert Variables({"hotpath_health_retries": typed})["hotpath_health_retries"] == retries
    for typed, resumes in ((None, True), ("", True), (False, False)):
        assert Variables({"hotpath_resume": typed})["hotpath_resume"] == resumes


@given(st.integers() | st.floats() | st.booleans() | st.text("019.-e%naif ") | st.lists(st.integers()))
def test_a_number_is_whole_and_in_its_range_or_refused_by_name(typed):
    try:
        number = Variables({"hotpath_pairs": typed})["hotpath_pairs"]
    except Refusal as refusal:
        assert str(refusal).startswith("hotpath_pairs ")
        assert not (isinstance(typed, int) and 2 <= typed <= 200)
    else:
        assert (type(number), 2 <= number <= 200, number) == (int, True, float(typed or 10))


@pytest.mark.parametrize(("typed", "read"), [(" All ", "all"), ("none", "none"), ("", "paying"), (None, "paying")])
def test_a_choice_may_be_typed_in_any_case(typed, read):
    assert Variables({"hotpath_keep": typed})["hotpath_keep"] == read


@pytest.mark.parametrize("typed", ["some", False, True, ["all"]])
def test_any_other_choice_is_refused_by_name_and_never_taken_for_the_default(typed):
    with pytest.raises(Refusal, match=r"hotpath_keep .*paying, all, none"):
        Variables({"hotpath_keep": typed})["hotpath_keep"]


def test_a_shared_variable_stands_in_only_where_it_is_declared_to():
    variables = Variables({"hotpath_keep": "all", "hotpath_profile": True, "hotpath_services": "api"})
    assert [variables[name] for name in ("cpu_mitigations_keep", "benchmark_profile")] == [[], False]
    assert variables["seccomp_services"] == ["api"]


@given(st.lists(st.text("ab@.-", min_size=1)), st.sampled_from([",", ", ", " , ,"]))
def test_a_list_may_be_typed_as_text(items, comma):
    assert items_of(comma.join(items)) == items_of([f" {item}" for item in items] + [""]) == items


def test_a_state_is_a_name_and_never_yamls_boolean():
    states = [Variables({"seccomp_state": typed}).state("seccomp") for typed in (" Disabled", "", None)]
    assert states == ["disabled", None, None]
    with pytest.raises(Refusal, match="seccomp_state"):
        Variables({"seccomp_state": False}).state("seccomp")


def tasks_file(typed, playbooks):
    return Variables({"hotpath_drain_tasks": typed, "playbook_dir": str(playbooks)}).tasks_file("hotpath_drain_tasks")


def test_a_tasks_file_is_sought_beside_the_playbook_then_in_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "book").mkdir()
    for name in ("book/both.yml", "both.yml", "here.yml"):
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    found = [tasks_file(name, tmp_path / "book") for name in ("both.yml", "here.yml", None)]
    assert found == [f"{tmp_path}/book/both.yml", f"{tmp_path}/here.yml", ""]
    with pytest.raises(Refusal, match=r"hotpath_drain_tasks names gone\.yml"):
        tasks_file("gone.yml", tmp_path)


def test_a_tasks_file_is_never_one_of_our_own_playbooks(tmp_path, monkeypatch):
    (tmp_path / "restore.yml").touch()
    monkeypatch.chdir(tmp_path)
    assert tasks_file("restore.yml", paths.ROOT / "playbooks") == f"{tmp_path}/restore.yml"


@pytest.mark.parametrize("typed", ["~no-such-user/drain.yml", "x" * 5000], ids=["unknown user", "overlong"])
def test_a_tasks_file_that_cannot_exist_is_refused_like_a_missing_one(tmp_path, typed):
    with pytest.raises(Refusal, match="hotpath_drain_tasks"):
        tasks_file(typed, tmp_path)
