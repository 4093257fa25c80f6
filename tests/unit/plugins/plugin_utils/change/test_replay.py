"""Jobs that pause for the user's tasks."""

import inspect
import os
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import HostError, Refusal
from plugins.plugin_utils._ansible.replay import Diverged, Replay, UserTasks
from plugins.plugin_utils._change import jobs
from plugins.plugin_utils._change.target import Target
from tests.unit.model_host import ModelHost, perform


@given(st.lists(st.sampled_from(["answer", "refuse", "pause"])))
def test_however_often_a_job_pauses_each_call_is_made_once_and_keeps_its_answer(script):
    made, host = [], ModelHost()

    def call(index):
        made.append(index)
        if script[index] == "refuse":
            raise Refusal(str(index))
        return index

    def job(target):
        seen = []
        for index, kind in enumerate(script):
            try:
                seen.append(
                    target.run_tasks(UserTasks(""))
                    if kind == "pause"
                    else target.once(partial(call, index), str(index))
                )
            except Refusal as refusal:
                seen.append(str(refusal))
        return seen

    assert perform(job, host) == [
        {"answer": index, "refuse": str(index)}.get(kind) for index, kind in enumerate(script)
    ]
    assert made == [index for index, kind in enumerate(script) if kind != "pause"]
    assert len(host.calls) == script.count("pause")


def test_a_worker_that_has_outlived_its_run_makes_no_further_call(monkeypatch):
    replay = Replay([("first", "recorded")])
    monkeypatch.setattr(os, "getppid", lambda: -1)
    assert replay.once(pytest.fail, "first") == "recorded"
    with pytest.raises(SystemExit):
        replay.once(pytest.fail, "second")


def pausing(target):
    began = target.now()
    try:
        target.run_tasks(UserTasks("drain.yml"))
    except HostError as error:
        return {"began": began, "error": str(error)}
    return {"began": began}


def test_the_latest_job_of_a_host_resumes_first_and_only_it_hears_of_its_tasks_failure(scratch):
    for host in ("web", "web", "db"):
        assert jobs.start(pausing, None, host)["paused_for"]["file"] == "drain.yml"
    jobs.note_failure("It broke.", "web")
    other, inner, outer = (jobs.resume(None, host) for host in ("db", "web", "web"))
    assert [one.get("error") for one in (outer, inner, other)] == [None, "It broke.", None]
    assert outer["began"] < inner["began"] < other["began"]


def remembering(path, first, later, target):
    """It breaks the rule: what it calls depends on a file that it reads past the replay."""
    call = later if path.exists() else first
    path.touch()
    if call:
        call(target)
        target.run_tasks(UserTasks("drain.yml"))
    return {}


def other_tasks(target):
    target.run_tasks(UserTasks("undrain.yml"))


def yes(target):
    target.once(lambda: True)


def no(target):
    target.once(lambda: False)


@pytest.mark.parametrize(("first", "later"), [(yes, no), (yes, Target.now), (yes, other_tasks), (yes, None)])
def test_a_job_that_makes_other_calls_after_its_pause_gets_no_answer(scratch, tmp_path, first, later):
    assert "paused_for" in jobs.start(partial(remembering, tmp_path / "ran", first, later), None, "web")
    with pytest.raises(Diverged, match="yes"):
        jobs.resume(None, "web")


def test_one_switch_does_not_get_the_answer_of_another():
    answers = [("switch seccomp", {"changed": True})]
    assert Target(None, Replay(answers)).switch("seccomp", {}) == {"changed": True}
    with pytest.raises(Diverged, match="netfilter"):
        Target(None, Replay(answers)).switch("netfilter", {})


CALLS = [name for name, one in vars(Target).items() if inspect.isfunction(one) and name[0] != "_" and name != "once"]


@pytest.mark.parametrize("name", CALLS)
def test_each_call_of_a_target_is_recorded_and_the_model_host_has_it_too(name):
    real, model = (list(inspect.signature(getattr(kind, name)).parameters) for kind in (Target, ModelHost))
    assert real == model
    # Without a connection, only a call that asks the replay first gets so far.
    with pytest.raises(Diverged, match="recorded"):
        getattr(Target(None, Replay([("recorded", None)])), name)(*[UserTasks("")] * len(real[1:]))
