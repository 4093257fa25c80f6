"""A change under the timer ends kept or reverted, whatever happens in whatever order."""

import contextlib
import itertools

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from plugins.module_utils._core.errors import HostError, Refusal, Reverted, Unreachable
from plugins.module_utils._core.lifecycle import Lifecycle
from plugins.module_utils._core.plan import Request
from plugins.module_utils._switches import lapse
from plugins.module_utils._timer import machine
from plugins.module_utils._timer.progress import Phase, Progress
from plugins.module_utils._timer.trial import GO, PROGRESS
from plugins.plugin_utils._ansible.remote import Gathered
from plugins.plugin_utils._change import confirmation, timer_watch
from tests.unit.plugins.module_utils.timer.world import (
    AT_BOOT,
    NEW,
    OLD,
    PATHS,
    SECONDS,
    SWITCH,
    Killed,
    Process,
    a_world,
)

FOUND = dict(zip(PATHS, OLD, strict=True))


@pytest.fixture
def world():
    with a_world() as one:
        yield one


def changed(world):
    answer = world.call()
    world.go()
    world.wait()
    assert (world.values, world.trial.progress.phase) == (NEW, Phase.CHANGED)
    return answer


def assert_kept(world):
    assert (world.values, world.files.get(AT_BOOT), world.record.things("values")) == (NEW, "new", FOUND)
    assert not [path for path in world.files if path.startswith("/run")]


def assert_reverted(world):
    assert {path: text for path, text in world.files.items() if not path.endswith(".ended")} == FOUND


def left_alone(world):
    """The faults end, and nobody calls again."""
    world.failing, world.unwritable, world.before_the_lock = set(), (), []
    for dummy in range(3):
        world.restart()
        world.wait(machine.PATIENCE_SECONDS)


class Story:
    """Each method is an event. It checks what the module answers against the host."""

    def __init__(self, world):
        self.world, self.answer, self.is_kept, self.is_contested = world, world.call(), False, False

    def go(self):
        self.world.go()

    def wait(self, seconds):
        self.world.wait(seconds)

    def stall(self, seconds):
        self.world.now += seconds

    def kill(self):
        self.world.service = None

    def kill_at_write(self, number):
        self.world.process.lives = number

    def restart(self):
        self.world.restart()

    def fail(self, number):
        self.world.failing.add(len(self.world.touched_at) + number)

    def take_over(self):
        if self.world.trial.is_live:
            self.world.before_the_lock.clear()
            assert self.world.call()["trial"]["confirmation"]["takes_over"]
            self.is_contested = True

    def confirm(self, connection="new", fault=None):
        world, was_complete = self.world, self.world.values == NEW
        result = world.confirm(self.answer, connection, fault)
        if isinstance(result.get("error"), Reverted):
            assert world.values == OLD
        if "after" in result and not self.is_kept:
            assert (connection, fault, was_complete, self.is_contested) == ("new", None, True, False)
            assert world.now < world.touched_at[0] + SECONDS
            self.is_kept = True
        if "trial" in result and result["trial"]["awaits_revert"]:
            self.is_contested = True

    def confirm_behind_the_service(self, seconds):
        self.world.before_the_lock.append(lambda: self.wait(seconds))
        self.confirm()

    def wait_behind_a_confirmation(self, seconds):
        """The service has seen the time, and is then slower to the lock than a call that began before it."""
        now = self.world.now

        def confirm():
            later, self.world.now = self.world.now, now
            self.confirm()
            self.world.now = later

        self.world.now, self.world.before_the_lock = now + seconds, [confirm]
        self.world.turn()
        self.world.before_the_lock.clear()


SPANS = st.sampled_from([0.1, 0.5, 0.5, 4, SECONDS, 70])
EVENTS = st.one_of(
    st.sampled_from([("go",), ("kill",), ("restart",), ("take_over",), ("confirm",)]),
    st.tuples(st.sampled_from(["wait", "stall", "confirm_behind_the_service", "wait_behind_a_confirmation"]), SPANS),
    st.tuples(st.just("confirm"), st.sampled_from(["new", "unproven"]), st.sampled_from([None, "No answer"])),
    st.tuples(st.just("kill_at_write"), st.integers(0, 9)),
    st.tuples(st.just("fail"), st.integers(1, 4)),
)
# Few stories would get far without this, so it stands somewhere in each.
START = [("go",), ("wait", 0.5)]


@settings(max_examples=400)
@given(st.lists(EVENTS, max_size=3), st.lists(EVENTS, max_size=8))
@example([], [("confirm",)])
@example([], [("kill",), ("stall", SECONDS), ("confirm",)])
@example([], [("wait_behind_a_confirmation", SECONDS)])
@example([("go",), ("confirm_behind_the_service", 0.5)], [])
def test_in_any_order_of_events_the_change_is_either_kept_or_reverted(before, after):
    with a_world() as world:
        story = Story(world)
        for name, *arguments in [*before, *START, *after]:
            getattr(story, name)(*arguments)
            assert world.record.exists == story.is_kept
        left_alone(world)
        (assert_kept if story.is_kept else assert_reverted)(world)


def test_wherever_the_confirmation_is_killed_a_change_that_stays_is_in_the_journal():
    outcomes = []
    for lives in range(8):
        with a_world() as world:
            answer = changed(world)
            with contextlib.suppress(Killed):
                world.confirm(answer, lives=lives)
            left_alone(world)
            assert world.values == OLD or (world.values, world.record.things("values")) == (NEW, FOUND)
            outcomes.append(world.values[0])
    assert outcomes == ["old"] * 2 + ["new"] * 6


def test_nothing_is_touched_before_go_nor_while_its_command_may_still_answer(world):
    world.call()
    world.wait(30)
    world.go()
    world.wait(machine.HEAD_START_SECONDS / 2)
    assert world.touched_at == []
    world.wait(machine.HEAD_START_SECONDS)
    assert world.values == NEW


def test_a_go_that_comes_after_the_patience_starts_nothing(world):
    answer = world.call()
    world.now += machine.PATIENCE_SECONDS
    world.go()
    world.wait()
    assert (type(world.confirm(answer)["error"]), world.touched_at) == (Reverted, [])


def test_a_change_whose_time_went_by_in_waiting_for_the_lock_is_not_begun(world):
    answer = world.call()
    world.go()
    world.before_the_lock.append(lambda: setattr(world, "now", world.now + SECONDS))
    world.wait()
    assert ("lock" in str(world.confirm(answer)["error"]), world.touched_at) == (True, [])


def test_the_revert_comes_at_the_deadline_and_a_restart_does_not_move_that(world):
    changed(world)
    world.wait(SECONDS - 1)
    world.service = None
    world.restart()
    world.wait(0.5)
    assert world.values == NEW
    world.wait(0.5)
    assert_reverted(world)


def test_an_objection_waits_for_go_so_that_the_modules_answer_gets_out(world):
    answer = world.confirm(changed(world), "unproven")
    world.wait(2)
    assert (answer["trial"]["awaits_revert"], world.values) == (True, NEW)
    world.go()
    world.wait()
    assert "SSH_CONNECTION" in str(world.confirm(answer)["error"])
    assert_reverted(world)


def test_without_a_timer_the_change_waits_for_any_confirmation():
    with a_world(seconds=0) as world:
        answer = changed(world)
        world.wait(1e6)
        world.confirm(answer, "unproven")
        assert_kept(world)


def test_a_change_that_the_host_does_not_show_is_not_kept(world):
    answer = changed(world)
    world.files[PATHS[1]] = "old"
    assert world.confirm(answer)["trial"]["awaits_revert"]
    left_alone(world)
    assert_reverted(world)


def test_a_revert_that_fails_stops_there_holds_other_runs_off_and_is_tried_again(world):
    answer, world.failing = changed(world), {5}
    world.wait(SECONDS)
    assert (world.values, type(world.confirm(answer)["error"])) == (["new", "new", "old"], HostError)
    assert isinstance(world.confirm(world.call())["error"], HostError)
    left_alone(world)
    assert_reverted(world)


def test_a_full_disk_does_not_hold_the_revert_up(world):
    changed(world)
    world.unwritable = ("/run",)
    world.wait(SECONDS)
    assert_reverted(world)


def test_another_run_has_the_change_reverted_before_it_makes_its_own(world):
    changed(world)
    takeover = world.call()
    assert isinstance(world.confirm(takeover)["error"], Refusal)
    world.go()
    world.wait()
    own = world.confirm(takeover)
    assert (world.values, len(world.warnings)) == (OLD, 1)
    world.go()
    world.wait()
    world.confirm(own)
    assert_kept(world)


def test_a_preview_takes_no_unconfirmed_change_for_the_journals(world):
    changed(world)
    proposal = Lifecycle(SWITCH, Process(world)).foresee(Request("original"), world.trial.record)
    assert (proposal.record.exists, [one.after for one in proposal.plan.operations[1:]]) == (False, OLD)


def test_only_the_run_that_armed_the_timer_promises_its_deadline(world):
    assert f"{SECONDS} seconds" in changed(world)["trial"]["if_lost"]
    assert "seconds" not in world.call()["trial"]["if_lost"]


def test_a_failure_after_the_confirmation_is_undone_under_the_timer_too(world):
    answer, world.unwritable = changed(world), (AT_BOOT,)
    undo = world.confirm(answer)
    assert world.values == NEW
    world.go()
    world.wait()
    assert isinstance(world.confirm(undo)["error"], Reverted)
    assert_reverted(world)


def test_a_confirmation_whose_answer_was_lost_can_be_repeated(world):
    answer = changed(world)
    assert [world.confirm(answer)["changed"], world.confirm(answer)["changed"]] == [True, True]
    assert_kept(world)


@pytest.mark.parametrize("is_confirmed", [True, False])
def test_a_host_without_a_controller_goes_back_by_itself(world, monkeypatch, is_confirmed):
    answer = changed(world)
    if is_confirmed:
        world.confirm(answer)
    monkeypatch.setattr("time.sleep", world.wait)
    monkeypatch.setattr("time.monotonic", lambda: world.now)
    lapse.revert_trials(Process(world), "toy")
    lapse.converge(Lifecycle(SWITCH, Process(world)), Request("original"))
    assert world.files == FOUND


def test_only_the_listed_transitions_can_be_made_and_each_phase_leads_to_the_end():
    for old, new in itertools.permutations(Phase, 2):
        with contextlib.nullcontext() if new in machine.TRANSITIONS[old] else pytest.raises(AssertionError):
            machine.moved(Progress("", old), new)
    for phase, go, objection in itertools.product(set(Phase) - {Phase.ENDED}, (True, False), (None, "", "No.")):
        decided = machine.decide(Progress("", phase, due=1), machine.Sight(3, go, objection, 2), 5, Phase.CHANGING)
        assert Phase.ENDED in machine.TRANSITIONS[decided.phase]


class Ssh:
    """What the real controller needs of a connection and of a clock."""

    is_ssh = True

    def __init__(self, world, locks_out, closes, delays):
        self.world, self.locks_out, self.closes, self.delays = world, locks_out, closes, itertools.cycle(delays)
        self.opened_at, self.gathered, self.kept_over = world.now, Gathered(), None

    def monotonic(self):
        return self.world.now

    def sleep(self, seconds):
        self.world.wait(seconds)

    def reconnect(self):
        self.opened_at = None if self.closes else self.opened_at

    def shell(self, script):
        self._connect()
        assert f"touch {GO}" in script
        self.world.go()
        return f"{self.opened_at}|{self.world.now} {self.world.trial.read(PROGRESS) or ''}"

    def module(self, name, arguments):
        self._connect()
        self.kept_over = self.opened_at
        return self.world.call(arguments.get("confirmation"))

    def _connect(self):
        if self.opened_at is None and self.locks_out and self.world.values != OLD:
            raise Unreachable("No route.")
        self.opened_at = self.opened_at or self.world.now
        self.sleep(next(self.delays))


@given(st.booleans(), st.booleans(), st.lists(st.sampled_from([0.01, 0.15, 0.7, 6]), min_size=1, max_size=5))
def test_the_controller_keeps_only_a_change_that_let_a_new_connection_in(locks_out, closes, delays):
    with a_world() as world, pytest.MonkeyPatch.context() as patch:
        ssh = Ssh(world, locks_out, closes, delays)
        for module in (confirmation, timer_watch):
            patch.setattr(module, "time", ssh)
        result = confirmation.call_switch(ssh, "toy", {"accept": ["closed_ports"]})
        if locks_out or not closes or "after" not in result:
            assert (type(result["error"]), locks_out or not closes or max(delays) > 1) == (Reverted, True)
            assert_reverted(world)
        else:
            assert ssh.kept_over >= world.touched_at[-1]
            assert_kept(world)
