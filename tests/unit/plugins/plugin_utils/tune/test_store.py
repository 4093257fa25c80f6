"""The session's tasks over a real results.json."""

import contextlib
from functools import partial

import pytest

from plugins.module_utils._core.errors import HostError, HotpathError, Refusal
from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._report.files import texts_of, write
from plugins.plugin_utils._sources.source import UNDER_WAY
from plugins.plugin_utils._tune import scheduler
from plugins.plugin_utils._tune.log import history
from plugins.plugin_utils._tune.log.store import OF_THIS_RUN, Store
from plugins.plugin_utils._tune.planning.asked import Asked
from plugins.plugin_utils._tune.planning.assessment import assess
from plugins.plugin_utils._tune.running import custody, session
from tests.support import tunings
from tests.unit.model_host import OWN, RECREATES, Fuse, Killed, ModelHost, ModelTarget, at, perform

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "hotpath-results"


@pytest.fixture
def api(folder):
    return tunings.canary("seccomp", ModelHost(seccomp=RECREATES), hotpath_pairs=2, hotpath_results_dir=str(folder))


def tune(api):
    """The problem that the run ends with."""
    variables, host = Variables(api.variables), api.host
    asked = Asked.read("api", variables)
    session.ASKED.put(asked, "api")
    if session.open_store(variables, ["api"], check_mode=False).switched:
        perform(lambda target: session.turn_of(target, "api").put_back_everything(lambda: None, lambda: None), host)
    store, assessment = OF_THIS_RUN.require(), assess(ModelTarget(host), asked, tunings.measurement(asked))
    store.take_over(session.opening(store.results, {"api": assessment}, tunings.NOW, "a seed")[0])
    for dummy in range(10):
        standing, dummy = custody.close_round(["api"])
        if not (turns := scheduler.turns(standing, "api")):
            return session.problem(standing)
        with contextlib.suppress(HotpathError):
            for dummy in range(turns):
                if not perform(lambda target: session.turn_of(target, "api").take(), host):
                    break
                host.hook("load", "before")
                UNDER_WAY.put(tunings.measurement(asked, tunings.each_pays("api", host.in_force)), "api")
                session.record("api")
    raise AssertionError("it would never end")


def once_switched(host, call, action):
    def hook(name, dummy):
        if name == call and host.in_force:
            host.hook = lambda *_: None
            action()

    host.hook = hook


def test_the_file_has_the_whole_log_and_a_killed_run_resumes_from_it(api, folder, scratch):
    api.host.hook = Fuse(Killed, 2, at("run_tasks", "during"))
    with pytest.raises(Killed):
        tune(api)
    killed = Store(folder, None).load()
    assert killed == OF_THIS_RUN.require().results
    scratch()
    assert (tune(api), api.host.in_force, api.host.serves) == ("", {"seccomp"}, True)
    ended = Store(folder, None).load()
    assert (ended.tuning, ended.log[: len(killed.log)]) == (killed.tuning, killed.log)
    own = f"2026-01-01T000000Z-{killed.tuning[:6]}"
    assert sorted(path.name for path in folder.iterdir()) == [own, "results.json"]
    assert [path.name for path in (folder / own).iterdir()] == ["results.json"]


@pytest.mark.parametrize("call", ["load", "switch", "running"])
def test_a_folder_that_can_no_longer_be_written_ends_the_tuning_with_the_canary_put_back(api, folder, call):
    # Permissions would not stop root.
    once_switched(api.host, call, (folder / ".results.json.draft").mkdir)
    problem = tune(api)
    assert "hotpath_results_dir" in problem
    assert (OF_THIS_RUN.require().standing.in_hand("api"), api.host.switched, api.host.serves) == ((), set(), True)


def test_a_folder_that_cannot_be_made_is_named_before_any_change(api, folder):
    folder.touch()
    with pytest.raises(HostError, match="hotpath_results_dir"):
        tune(api)
    assert api.host.made("switch") == []


def test_a_run_that_another_has_taken_over_changes_neither_the_file_nor_the_canary(api, folder, scratch):
    ours, seen = scratch(), {}

    def take_over():
        scratch()
        session.open_store(Variables(api.variables), ["api"], check_mode=False)
        scratch(ours)
        seen.update(text=(folder / "results.json").read_text(), calls=list(api.host.calls))

    once_switched(api.host, "load", take_over)
    problem = tune(api)
    assert OF_THIS_RUN.require().standing.failures[0].halts
    assert ("hotpath_results_dir" in problem, "seccomp on api" in problem) == (True, True)
    assert seen == {"text": (folder / "results.json").read_text(), "calls": api.host.calls}


def test_a_check_takes_nothing_over_and_puts_nothing_back(api, folder, scratch):
    api.host.hook = Fuse(Killed, 0, lambda call, _: call == "load" and api.host.in_force)
    with pytest.raises(Killed):
        tune(api)
    text, calls = (folder / "results.json").read_text(), api.host.made("switch")
    scratch()
    api.host.check_mode = True
    session.ASKED.put(Asked.read("api", Variables(api.variables)), "api")
    assert session.open_store(Variables(api.variables), ["api"], check_mode=True).switched == ["api"]
    perform(partial(custody.put_back, "api"), api.host)
    assert ((folder / "results.json").read_text(), api.host.made("switch")) == (text, calls)


@pytest.mark.parametrize("content", [b"", b'{"version": 2, "log": [', b"\xff\xfe\xfd"])
def test_a_file_that_is_no_json_is_refused_unless_the_run_starts_afresh(api, folder, content):
    folder.mkdir()
    (folder / "results.json").write_bytes(content)
    with pytest.raises(Refusal, match=r"results\.json.*hotpath_resume=false"):
        tune(api)
    assert tune(api.asking(hotpath_resume=False)) == ""


def test_a_run_that_only_measures_leaves_the_earlier_decision_and_each_tuning_keeps_its_folder(api, folder, scratch):
    def whole_run(keep):
        """With the playbook's last tasks. Returns the tuning's own folder."""
        scratch()
        assert tune(tunings.Canary(ModelHost(), api.variables | {"hotpath_keep": keep})) == ""
        texts = texts_of(OF_THIS_RUN.require().standing, folder, 100)
        write(folder, {name: texts[name] for name in history.files_to_write(folder, keep)})
        return history.keep(folder)

    def files_in(place):
        return {path.name: path.read_text() for path in place.iterdir() if path.is_file()}

    deciding = whole_run("paying")
    first = files_in(folder)
    assert "seccomp_state: disabled" in first["decision.yml"]
    measuring = whole_run("none")
    latest = files_in(folder)
    assert latest.pop("decision.yml") == first["decision.yml"]
    assert "replaced no earlier" in latest["report.html"]
    assert (files_in(deciding), files_in(measuring)) == (first, latest)


def test_a_new_tuning_warns_of_an_own_step_that_the_last_one_left_applied(api):
    assert tune(api.asking(hotpath_steps=[OWN])) == ""
    store = session.open_store(Variables(api.variables), ["api"], check_mode=False)
    (warning,) = session.own_steps_in_the_baseline(store, ["api"])
    assert ("mine" in warning, OWN["undo"] in warning) == (True, True)
    assert session.own_steps_in_the_baseline(store, ["another"]) == []
