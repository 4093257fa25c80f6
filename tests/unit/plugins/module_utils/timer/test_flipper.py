"""The flipper and the module's calls around it, in a temporary folder and by a clock that only sleep moves.

The switch is a toy: two files stand for values of the kernel.
"""

import contextlib
import json
import tempfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils._core import lock
from plugins.module_utils._core.errors import HostError, Refusal
from plugins.module_utils._core.journal import Journal
from plugins.module_utils._core.lifecycle import Lifecycle
from plugins.module_utils._core.performer import Interference, Performer
from plugins.module_utils._core.plan import LiveChange, Plan, Request, Run, SetFile
from plugins.module_utils._core.switch import Switch, Trials
from plugins.module_utils._timer import alternating, flipper, follower, service, trial
from plugins.module_utils._timer.messages import Orders, Schedule
from plugins.module_utils._timer.trial import FLIPS, GO, OBJECTION, ORDERS, PROGRAM, SCHEDULE

WALL = 1_700_000_000
PLANNED = Schedule(WALL + 10, period=1, settle=0.1, seconds=0.5, lead=0.3, margin=0.05, sides="01101001")
FOUND, FLIPPED = ["1", "1"], ["0", "0"]
# Of two values, there and back, three times.
REHEARSED = 12


class Killed(BaseException):
    pass


@dataclass(frozen=True)
class SetValue(LiveChange):
    before: str
    after: str


class Toy:
    """The host, its clock, and what starts the timer."""

    def __init__(self, host, folder, patch):
        self.host, self.folder, self.now, self.stepped = host, Path(folder), 0.0, 0.0
        self.paths = [self.folder / name for name in "ab"]
        for path in self.paths:
            path.write_text("1")
        # When each value was set, and what all were then.
        self.history = [(0.0, FOUND)]
        # Is called before each write of a value, with that write's number. What it returns is a remark.
        self.hook, self.writes, self.on_sleep = lambda number: None, 0, lambda: None
        self.more, self.on_trial = [], 2
        timer = Trials("toy", lambda _: f"the values {' and '.join(self.values)}", self._performer)
        self.switch = Switch("toy", "disabled", lambda *_: {"values": self.values}, self._plan, dict, timer=timer)
        for module in (service, trial):
            patch.setattr(module, "directory_of", lambda _: f"{folder}/run")
            patch.setattr(module, "ended_of", lambda _: f"{folder}/run.ended")
        for module in (service, flipper, follower):
            patch.setattr(module, "time", self)
        patch.setattr(service, "uptime", lambda _: self.now)
        exclusive = lock.exclusive
        patch.setattr(lock, "exclusive", lambda patience: exclusive(f"{folder}/lock", patience))
        self.lifecycle = Lifecycle(self.switch, host, Journal(host, "toy", f"{folder}/journal"))
        patch.setattr(alternating, "arm", self._arm)
        patch.setattr("os.fsync", lambda _: None)

    def monotonic(self):
        return self.now

    def time(self):
        return WALL + self.now + self.stepped

    def sleep(self, seconds):
        self.now += max(seconds, 1e-6)
        self.on_sleep()

    @property
    def values(self):
        return [path.read_text() for path in self.paths]

    @property
    def left(self):
        return sorted(path.name for path in self.folder.iterdir() if path.name not in ("a", "b", "lock"))

    def during(self, begin, end):
        """Every state that the values had in that time."""
        *dummy, first = (values for at, values in self.history if at <= begin)
        return [first, *(values for at, values in self.history if begin < at <= end)]

    def put(self, name, text=""):
        Path(self.armed["folder"], name).write_text(text)

    def begin(self, schedule=PLANNED, go=True):
        self.armed = alternating.begin(self.lifecycle, Request("disabled"))
        if go:
            self.put(GO)
        if schedule:
            self.put(SCHEDULE, json.dumps(asdict(schedule)))
        return self

    def run(self):
        return self.job.service(self.host, self.job).run()

    def keep_running(self):
        """As the timer's shell script does."""
        for dummy in range(4):
            with contextlib.suppress(Killed):
                if not self.run():
                    return self
        raise AssertionError("it never ends")

    def end(self):
        return alternating.end(self.lifecycle, Request("disabled"), **self.armed["ticket"])

    def _plan(self, observed, *_):
        values = zip(self.paths, observed["values"], strict=True)
        live = [SetValue(str(path), value, "0") for path, value in values if value != "0"]
        return Plan([*live, *self.more], on_trial=self.on_trial)

    def _arm(self, lifecycle, proposal, seconds, notes, kind):
        armed = trial.Trial(self.host, "toy", "token")
        self.job = service.Job("toy", armed.token, proposal.plan.live, seconds, True, self._performer(), kind)
        armed.write(PROGRAM)
        return armed

    def _performer(self):
        toy = self

        class Watched(Performer):
            def perform(self, operation):
                self._watch(operation.purpose, operation.after)

            def undo(self, operation):
                return self._watch(operation.purpose, operation.before)

            def _watch(self, path, value):
                toy.writes += 1
                remark = toy.hook(toy.writes)
                Path(path).write_text(value)
                toy.history.append((toy.now, toy.values))
                return [remark] if remark else []

        return Watched


@contextlib.contextmanager
def a_toy(host):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        yield Toy(host, folder, patch)


@pytest.fixture
def toy(host):
    with a_toy(host) as one:
        yield one


def raising(error, *numbers):
    def hook(number):
        if number in numbers:
            raise error

    return hook


def assert_each_counted_slice_had_its_side(toy, schedule, slices):
    for number, (side, lines) in enumerate(zip(schedule.sides, slices, strict=True)):
        begin = schedule.start_at - WALL + number * schedule.period
        if lines:
            load = begin - schedule.margin, begin + schedule.settle + schedule.seconds
            assert toy.during(*load) == [FLIPPED if side == "1" else FOUND]
            assert [float(line.split()[0]) for line in lines] == pytest.approx(
                [begin + schedule.settle, load[1]], abs=0.001
            )


@settings(max_examples=20)
@given(
    st.lists(st.sampled_from(["01", "10"]), min_size=1, max_size=6).map("".join),
    st.dictionaries(st.integers(REHEARSED + 1, REHEARSED + 24), st.sampled_from([0.1, 0.27, 0.6, 2.5]), max_size=4),
)
def test_however_slow_the_flips_a_slice_counts_only_if_it_had_its_side_throughout(host, sides, delays):
    with a_toy(host) as toy:
        schedule, toy.hook = replace(PLANNED, sides=sides), lambda number: toy.sleep(delays.get(number, 0))
        slices = toy.begin(schedule).keep_running().end()["slices"]
        assert_each_counted_slice_had_its_side(toy, schedule, slices)
        assert all(slices) or sum(delays.values()) > schedule.lead - schedule.margin
        assert (toy.values, toy.left) == (FOUND, [])


def test_a_flip_that_ends_within_the_doubt_of_the_clocks_costs_its_slice_alone(toy):
    toy.hook = lambda number: toy.sleep(0.27 * (number == REHEARSED + 1))
    ended = toy.begin().keep_running().end()
    assert [bool(lines) for lines in ended["slices"]] == [True, False, *[True] * 6]


def test_the_first_and_slow_flip_is_not_timed(toy):
    toy.hook = lambda number: toy.sleep(2 if number == 1 else 0.02)
    toy.begin().keep_running()
    assert trial.take_ended(toy.host, "toy").flip_seconds == pytest.approx(0.04)


@pytest.mark.parametrize("wait", [61, 590])
def test_a_late_start_is_waited_for_as_the_clients_wait(toy, wait):
    schedule = replace(PLANNED, start_at=WALL + wait)
    slices = toy.begin(schedule).keep_running().end()["slices"]
    assert all(slices)
    assert_each_counted_slice_had_its_side(toy, schedule, slices)


def test_a_start_too_far_away_ends_it_at_once(toy):
    ended = toy.begin(replace(PLANNED, start_at=WALL + 86_400)).keep_running().end()
    assert (ended["slices"], toy.writes, toy.now < 1) == ([], REHEARSED, True)
    assert "600" in ended["cause"]


def test_a_wall_clock_that_is_set_back_does_not_prolong_the_flips(toy):
    toy.on_sleep = lambda: setattr(toy, "stepped", -3600 * (toy.now > 11))
    toy.begin().keep_running()
    assert toy.now == pytest.approx(10 + 8 - PLANNED.lead, abs=0.01)


@pytest.mark.parametrize("error", [Killed(), HostError("It broke.")], ids=["killed", "failed"])
def test_whichever_write_goes_wrong_the_host_ends_as_it_began(host, error):
    with a_toy(host) as toy:
        writes = toy.begin().keep_running().writes
    assert writes == REHEARSED + 12
    for number in range(1, writes + 1):
        with a_toy(host) as toy:
            toy.hook = raising(error, number)
            ended = toy.begin().keep_running().end()
            assert (toy.values, toy.left) == (FOUND, [])
            assert toy.writes <= number + 2, "it only reverts from then on"
            # The last two come after the last slice.
            assert bool(ended["slices"]) == (number > writes - 2)


def test_a_process_that_dies_during_a_slice_with_the_change_is_not_taken_for_a_lock_out(toy):
    def die():
        if toy.values == FLIPPED:
            raise Killed

    toy.on_sleep = die
    assert "died" in toy.begin().keep_running().end()["cause"]
    assert toy.values == FOUND


def test_flips_never_have_the_phase_that_can_be_confirmed(toy):
    phases = set()
    toy.on_sleep = lambda: phases.add(trial.Trial(toy.host, "toy", "token").progress.phase)
    toy.hook = lambda number: toy.on_sleep()
    toy.begin().keep_running()
    assert phases == {"armed", "rehearsing", "ready", "reverting"}


def test_an_undo_that_fails_is_told_and_tried_again(toy):
    toy.hook = raising(HostError("No memory."), 3, 4)
    assert (toy.begin().run(), toy.values) == (1, FLIPPED)
    with pytest.raises(HostError, match=r"No memory.*0 and 0"):
        toy.end()
    with pytest.raises(Refusal):
        alternating.begin(toy.lifecycle, Request("disabled"))
    assert (toy.keep_running().end()["slices"], toy.values) == ([], FOUND)


@pytest.mark.parametrize(("go", "writes"), [(False, 0), (True, REHEARSED)])
def test_without_its_controller_it_ends_by_itself(toy, go, writes):
    assert toy.begin(schedule=None, go=go).keep_running().end()["slices"] == []
    assert (toy.writes, toy.values, toy.left, toy.now < 62) == (writes, FOUND, [], True)


@pytest.mark.parametrize(
    ("schedule", "write_seconds", "after"),
    [(PLANNED, 0, REHEARSED + 2), (None, 0, REHEARSED), (PLANNED, 0, 2), (PLANNED, 3, REHEARSED + 2)],
    ids=["in a slice", "before the schedule", "in the rehearsal", "while every flip is late"],
)
def test_an_objection_stops_it_at_once(toy, schedule, write_seconds, after):
    def hook(number):
        toy.sleep(write_seconds)
        if number == after:
            toy.put(OBJECTION, "Stop.")
            toy.objected_at = toy.now

    toy.hook = hook
    ended = toy.begin(schedule).keep_running().end()
    assert (ended["cause"], ended["slices"], toy.values) == ("Stop.", [], FOUND)
    assert toy.writes <= after + 2
    assert toy.now - toy.objected_at < 1 + 2 * write_seconds


def test_what_someone_else_has_set_stays_and_is_told(toy):
    def hook(number):
        if number == REHEARSED + 2:
            toy.paths[1].write_text("7")
            raise Interference("Someone set b.")

    toy.hook = hook
    with pytest.raises(HostError, match="toy"):
        toy.begin().keep_running().end()
    assert toy.values == ["1", "7"]


@pytest.mark.parametrize("number", [REHEARSED + 3, REHEARSED + 12], ids=["midway", "in the last undo"])
def test_a_rule_that_the_undo_could_not_keep_is_told_though_the_host_is_as_it_began(toy, number):
    toy.hook = lambda this: this == number and "Add it again: -A INPUT -j DROP."
    with pytest.raises(HostError, match="-A INPUT -j DROP"):
        toy.begin().keep_running().end()
    assert (toy.values, toy.writes <= number + 1) == (FOUND, True)


def test_a_host_that_has_forgotten_the_flips_is_judged_by_its_state(toy):
    toy.begin().keep_running()
    (toy.folder / "run.ended").unlink()
    assert toy.end()["slices"] == []
    toy.paths[0].write_text("0")
    with pytest.raises(HostError, match="toy"):
        toy.end()


def test_what_a_boot_would_keep_is_not_flipped(toy):
    toy.more = [SetFile(f"{toy.folder}/saved", None, "off")]
    assert toy.begin().job.operations == [SetValue(str(path), "1", "0") for path in toy.paths]


@pytest.mark.parametrize(("more", "on_trial"), [([], 0), ([Run("load a module", ("true",))], 3)])
def test_a_change_that_no_undo_takes_back_whole_is_refused(toy, more, on_trial):
    toy.more, toy.on_trial = more, on_trial
    with pytest.raises(Refusal):
        toy.begin()
    assert toy.left == []


def following(toy, spans, until, meanwhile=lambda: None):
    """Under live traffic, with orders that count from second 10, and an objection at the end."""
    toy.armed = alternating.begin(toy.lifecycle, Request("disabled"), in_service=True)
    toy.put(GO)
    toy.put(ORDERS, json.dumps(asdict(Orders(WALL + 10, spans))))
    log = []

    def on_sleep():
        meanwhile()
        if toy.now > until and not log:
            log.extend(map(json.loads, Path(toy.armed["folder"], FLIPS).read_text().splitlines()))
            toy.put(OBJECTION, "Enough.")

    toy.on_sleep = on_sleep
    toy.keep_running()
    return [(round(one["flip"][1], 2), one["on"]) for one in log]


def test_a_host_has_the_change_only_as_far_as_its_orders_reach(toy):
    assert following(toy, [[1, 7], [13, 16]], until=1000) == [(1, True), (7, False), (13, True), (16, False)]
    assert (toy.during(11.01, 16.99), toy.during(26.01, 1000), toy.end()["cause"]) == ([FLIPPED], [FOUND], "Enough.")


def test_orders_that_are_withdrawn_end_the_change_within_a_second(toy):
    def withdraw():
        if toy.now > 20:
            Path(toy.armed["folder"], ORDERS).unlink(missing_ok=True)

    following(toy, [[1, 100]], until=200, meanwhile=withdraw)
    assert (toy.during(12, 20), toy.during(21, 200)) == ([FLIPPED], [FOUND])


def test_a_wall_clock_that_is_set_back_does_not_prolong_an_order(toy):
    def step_back():
        toy.stepped = -3600 * (toy.now > 12)

    assert following(toy, [[1, 7]], until=100, meanwhile=step_back) == [(1, True), (7, False)]
