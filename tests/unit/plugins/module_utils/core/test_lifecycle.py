"""The lifecycle on real files, with a toy switch: a drop-in, and a command that copies it to a "kernel" file."""

import contextlib
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core import drop_in, journal, lock
from plugins.module_utils._core.errors import HostError, Refusal, VerificationError
from plugins.module_utils._core.host import Moment
from plugins.module_utils._core.lifecycle import UNDONE, Lifecycle, way_back
from plugins.module_utils._core.option import Option
from plugins.module_utils._core.performer import Performer
from plugins.module_utils._core.plan import Note, Pending, Plan, Request, Run, SetFile
from plugins.module_utils._core.record import Record
from plugins.module_utils._core.switch import Switch
from plugins.module_utils._switches import survey

OFF, ORIGINAL = Request("disabled"), Request("original")


class Killed(BaseException):
    pass


class Mortal:
    """A host that dies in place of its nth change."""

    def __init__(self, host, lives):
        self.host, self.lives = host, lives

    def __getattr__(self, name):
        if name in ("write", "remove", "run", "make_directory", "remove_directory_if_empty"):
            self.lives -= 1
            if self.lives < 0:
                raise Killed
        return getattr(self.host, name)


@pytest.fixture
def toy(host, tmp_path):
    path, kernel = f"{tmp_path}/etc/toy.d/ours.conf", f"{tmp_path}/kernel"
    (tmp_path / "kernel").write_text("on")

    def build(on=host, script='printf %s "$0" > "$1"'):
        def plan(observed, request, record):
            result = Plan(found={"kernel": {"value": observed["live"]}})
            undoes = request.state == "original"
            if undoes:
                drop_in.take_back(result, record, path, observed["file"])
            else:
                drop_in.put(result, record, path, observed["file"], "off\n")
            wanted = record.things("kernel").get("value", observed["live"]) if undoes else "off"
            if observed["live"] != wanted:
                result.operations.append(Run("tell the kernel", ("sh", "-c", script, wanted, kernel)))
            return result

        switch = Switch("toy", "disabled", lambda on, *_: {"file": on.read(path), "live": on.read(kernel)}, plan, dict)
        return Lifecycle(switch, on, journal.Journal(on, "toy", f"{tmp_path}/journal"))

    return build


def tree(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_text() for path in folder.rglob("*")}


def test_preview_gives_the_same_plan_and_writes_nothing(toy, tmp_path):
    preview = toy().preview(OFF)
    assert tree(tmp_path) == {"kernel": "on"}
    done = toy().converge(OFF)
    assert done.plan == preview.plan
    assert (done.proposal.facts["live"], done.after["live"]) == ("on", "off")


def test_a_second_run_writes_nothing_and_original_leaves_no_trace(toy, tmp_path):
    toy().converge(OFF)
    switched = tree(tmp_path)
    assert toy().converge(OFF).plan.operations == []
    assert tree(tmp_path) == switched
    toy().converge(ORIGINAL)
    assert tree(tmp_path) == {"kernel": "on"}


@pytest.mark.parametrize("finish_first", [True, False])
@pytest.mark.parametrize("interrupted", [OFF, ORIGINAL])
def test_a_run_killed_at_any_change_can_be_finished_and_undone(toy, host, tmp_path, interrupted, finish_first):
    for lives in range(100):
        if interrupted is ORIGINAL:
            toy().converge(OFF)
        try:
            toy(Mortal(host, lives)).converge(interrupted)
            break
        except Killed:
            pass
        if finish_first:
            assert toy().converge(OFF).after == {"file": "off\n", "live": "off"}
        toy().converge(ORIGINAL)
        assert tree(tmp_path) == {"kernel": "on"}
    assert 4 < lives < 99


@pytest.mark.parametrize(("script", "error"), [("exit 3", HostError), ("exit 0", VerificationError)])
def test_a_first_change_that_fails_or_has_no_effect_is_undone(toy, tmp_path, script, error):
    with pytest.raises(error, match=UNDONE):
        toy(script=script).converge(OFF)
    assert tree(tmp_path) == {"kernel": "on"}


def test_someone_elses_file_under_our_name_is_refused(toy, host, tmp_path):
    host.write(f"{tmp_path}/etc/toy.d/ours.conf", "theirs")
    before = tree(tmp_path)
    with pytest.raises(Refusal, match=r"ours\.conf"):
        toy().converge(OFF)
    toy().converge(ORIGINAL)
    assert tree(tmp_path) == before


@pytest.mark.parametrize(("edited", "left"), [("off\nmine\n", "mine\n"), ("off\r\n", None), ("off", None)])
def test_original_keeps_the_lines_of_others(toy, host, tmp_path, edited, left):
    toy().converge(OFF)
    host.write(f"{tmp_path}/etc/toy.d/ours.conf", edited)
    assert toy().converge(ORIGINAL).after == {"file": left, "live": "on"}


def test_a_switch_is_idle_exactly_when_a_call_would_write_nothing(toy, host, tmp_path):
    def check(request):
        idle = survey.is_idle(toy().propose(request), journal.Journal(host, "toy", f"{tmp_path}/journal"))
        before = tree(tmp_path)
        toy().converge(request)
        assert idle == (tree(tmp_path) == before)

    for lives in range(12):
        for interrupted, then in ((OFF, OFF), (ORIGINAL, ORIGINAL), (OFF, ORIGINAL)):
            with contextlib.suppress(Killed):
                toy(Mortal(host, lives)).converge(interrupted)
            check(then)
            check(then)


def test_the_way_back_leads_to_the_earlier_request_only_if_that_is_in_force(toy, tmp_path):
    def rollback(request):
        steps = survey.rollback(toy(), toy().propose(request))
        assert all(step.options.pop("accept") == [] for step in steps)
        return steps

    other = Request("disabled", {"more": True})
    assert (rollback(OFF), rollback(ORIGINAL)) == ([ORIGINAL], [])
    toy().converge(OFF)
    assert rollback(other) == rollback(ORIGINAL) == [OFF]
    (tmp_path / "kernel").write_text("on")
    assert (rollback(other), rollback(OFF), rollback(ORIGINAL)) == ([ORIGINAL], [ORIGINAL], [])


def test_the_way_back_clears_what_was_added_and_carries_the_risks_that_are_not_spent():
    switch = Switch("toy", "disabled", None, None, None, cumulative=("services",), spent_risks=("once",))
    earlier = Request("disabled", {"services": ["a"], "accept": ["then", "once"]})
    assert way_back(switch, Request("disabled", {"services": ["b"], "accept": ["now", "once"]}), earlier) == [
        Request("original", {"services": ["b"], "accept": ["now"]}),
        Request("disabled", {"services": ["a"], "accept": ["then", "now"]}),
    ]


@pytest.mark.parametrize(
    ("traits", "failed", "protects", "state"),
    [
        ({}, Request("other"), False, "disabled"),
        ({}, Request("other"), True, None),
        ({}, OFF, False, None),
        ({"cumulative": ("services",)}, Request("other"), False, None),
    ],
    ids=["a move", "a protection that returns", "the same request again", "an addition"],
)
def test_the_host_undoes_a_failure_by_itself_only_where_one_request_does_it(knob, traits, failed, protects, state):
    undo = knob(**traits).propose_undo(failed, knob().converge(OFF).record, protects)
    assert (undo and undo.request.state) == state


@pytest.fixture
def knob(host, tmp_path):
    """A switch that edits a file of someone else's."""
    path = tmp_path / "knob"
    path.write_text("1")

    def plan(observed, request, record):
        wanted = record.things("knob").get("value", observed) if request.state == "original" else "0"
        return Plan([SetFile(str(path), observed, wanted)] * (observed != wanted), found={"knob": {"value": observed}})

    def build(on=host, observe=lambda on, *_: on.read(str(path)), **traits):
        switch = Switch("knob", "disabled", observe, plan, lambda value: {"value": value}, **traits)
        return Lifecycle(switch, on, journal.Journal(on, "knob", f"{tmp_path}/journal"))

    return build


def test_under_the_timer_too_a_shared_file_is_edited_where_its_link_leads(host, tmp_path):
    link, file = tmp_path / "ufw.conf", tmp_path / "managed"
    file.write_text("no")
    link.symlink_to(file)
    performer, edit = Performer(host, str(tmp_path)), SetFile(str(link), "no", "yes")
    performer.perform(edit)
    assert (link.is_symlink(), file.read_text()) == (True, "yes")
    performer.undo(edit)
    assert (link.is_symlink(), file.read_text()) == (True, "no")


def test_an_undo_that_leaves_the_protection_off_fails_and_keeps_its_journal_until_it_can_finish(host, tmp_path):
    rests = {"disabled": Plan([Note("weaken")], found={"rules": {"copy": "the only one"}})}
    switch = Switch("toy", "disabled", lambda *_: {}, lambda _, asked, __: rests.pop(asked.state, Plan()), dict)
    kept = journal.Journal(host, "toy", f"{tmp_path}/journal")
    lifecycle = Lifecycle(switch, host, kept)
    lifecycle.converge(OFF)
    rests["original"] = Plan(unmet=["It is still off."], pending=Pending(restart=["other"]))
    assert lifecycle.converge(ORIGINAL).pending.restart == ["other"], "the rest still gets its restart"
    for dummy in range(2):
        rests["original"] = Plan(unmet=["It is still off."])
        with pytest.raises(VerificationError, match="It is still off"):
            lifecycle.converge(ORIGINAL)
        assert kept.load().things("rules") == {"copy": "the only one"}
    assert not lifecycle.converge(ORIGINAL).record.exists


def test_the_state_enabled_is_an_undo_only_where_the_switch_says_so(knob, tmp_path):
    enabled = Request("enabled")
    assert knob().converge(enabled).record.request == enabled
    assert knob().converge(ORIGINAL).after == {"value": "1"}
    assert not knob(undoing=("enabled", "original")).converge(enabled).record.exists


@pytest.mark.parametrize(("default", "given"), [(60, 0), (True, False), (["a"], []), ("a", ""), (None, 0)])
def test_an_empty_option_is_kept_where_it_is_not_the_default(default, given):
    switch = Switch("toy", "disabled", None, None, None, options={"option": Option("raw", default)})
    for value in (given, default):
        request = switch.request({"state": "disabled", "option": value, "accept": []})
        assert switch.all_options(request.options) == {"option": value}


def test_a_write_keeps_mode_and_bytes(host, tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"\xff\r\n")
    path.chmod(0o640)
    host.write(str(path), host.read(str(path)) + "x")
    assert (path.read_bytes(), path.stat().st_mode & 0o777, os.listdir(tmp_path)) == (b"\xff\r\nx", 0o640, ["file"])


def test_the_lock_admits_one(tmp_path):
    path = str(tmp_path / "lock")
    with lock.exclusive(path), pytest.raises(Refusal, match=path), lock.exclusive(path, patience=0):
        pass
    with lock.exclusive(path, patience=0):
        pass


records = st.builds(
    Record,
    request=st.builds(Request, st.text(), st.dictionaries(st.text(), st.lists(st.text()), max_size=2), st.text()),
    found=st.dictionaries(st.text(), st.dictionaries(st.text(), st.none() | st.text(), max_size=2), max_size=2),
    files=st.dictionaries(st.text(), st.lists(st.text() | st.just("\udcff")), max_size=2),
    began_at=st.builds(Moment, st.text(), st.floats(0, 1e9)),
    applied_at=st.none() | st.builds(Moment, st.text(), st.floats(0, 1e9)),
)


@given(records)
def test_the_journal_gives_back_what_it_was_given(record):
    assert journal.decode(journal.encode(record), "path") == record


@given(records, st.data())
def test_a_damaged_journal_is_never_read_as_another(record, data):
    text = journal.encode(record)
    at = data.draw(st.integers(0, len(text) - 1))
    try:
        assert journal.decode(text[:at] + data.draw(st.text(max_size=1)) + text[at + 1 :], "toy.json") == record
    except Refusal as refusal:
        assert "toy.json" in str(refusal)


def test_a_journal_from_a_newer_release_is_refused():
    with pytest.raises(Refusal, match=f"format version {journal.VERSION + 1}"):
        journal.decode(f'{{"version": {journal.VERSION + 1}}}', "path")
