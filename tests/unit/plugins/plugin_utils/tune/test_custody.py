"""The leases and the draining of model canaries, through the jobs that the playbook runs."""

import contextlib
import json
import subprocess
import time
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import HostError, HotpathError, Refusal
from plugins.module_utils._core.lease import LOST, Lease
from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._sources.source import UNDER_WAY
from plugins.plugin_utils._tune import scheduler
from plugins.plugin_utils._tune.log.store import OF_THIS_RUN
from plugins.plugin_utils._tune.planning.asked import Asked
from plugins.plugin_utils._tune.planning.assessment import assess
from plugins.plugin_utils._tune.running import custody, lease, runner, session
from tests.support import tunings
from tests.unit.model_host import REBOOTS, RESTARTS, Fuse, Killed, ModelHost, ModelTarget, at, perform

pytestmark = pytest.mark.usefixtures("scratch")
DRAIN, UNDRAIN = __file__, tunings.__file__


class Canary(ModelHost):
    def __init__(self, fleet, **effects):
        super().__init__(**effects)
        self.fleet, self.lease, self.due, self.spared = fleet, None, 0, []

    def lease_found(self):
        return self.lease

    def take_lease(self, run, terms):
        self.lease = Lease(run, terms["tuning"], terms["holder"], terms["process"])
        self.renew_lease(run, terms["seconds"])
        return {"spared": self.spared, "drained": self.drained}

    def renew_lease(self, run, seconds):
        self.due = self.fleet.now + seconds
        return bool(self.lease and self.lease.run == run)

    def release_lease(self, run):
        if not self.lease:
            raise Refusal(LOST)
        self.lease = None

    def end_lease(self, run=None):
        self.lease, self.stored = None, {}

    def switch(self, name, parameters):
        if not self.lease:
            raise Refusal(LOST)
        return super().switch(name, parameters)

    def reboot(self, seconds):
        self.fleet.wait(800, at_most=seconds)
        super().reboot(seconds)

    def run_tasks(self, tasks):
        if tasks.file == lease.RENEW_TASKS:
            for name, other in self.fleet.hosts.items():
                if other is not self:
                    lease.renew_waiting(ModelTarget(other), name)
        self.fleet.now += self.fleet.drain_seconds * (tasks.file == DRAIN)
        super().run_tasks(tasks)

    @property
    def story(self):
        """Its draining, and whatever disturbs it."""
        names = {DRAIN: "drain", UNDRAIN: "undrain", lease.RENEW_TASKS: None}
        told = [
            names[call[1].file] if call[0] == "run_tasks" else "change" for call in self.made("run_tasks", "switch")
        ]
        told = list(filter(None, told))
        return [one for number, one in enumerate(told) if told[number - 1 : number] != [one]]


class Fleet:
    def __init__(self, folder, monkeypatch):
        self.folder, self.now, self.drain_seconds, self.hosts = folder, 0, 0, {}
        monkeypatch.setattr(lease, "time", self)

    def time(self):
        return self.now

    def of(self, names, **effects):
        self.hosts = {name: Canary(self, **effects) for name in names}
        return list(self.hosts.values())

    def wait(self, seconds, at_most):
        leased = [one for one in self.hosts.values() if one.lease]
        assert all(self.now + seconds < one.due <= self.now + at_most + 300 for one in leased)
        self.now += seconds

    def tune(self, **given):
        """As the playbook goes. Returns the problem that it ends with."""
        given = {"hotpath_drain_tasks": DRAIN, "hotpath_undrain_tasks": UNDRAIN, "hotpath_pairs": 2} | given
        variables = Variables(tunings.sampling("seccomp", hotpath_results_dir=str(self.folder), **given).variables)
        self._plan(variables)
        self._all(custody.take_canary)
        for name, host in self.hosts.items():
            custody.keep_leased(ModelTarget(host), name)
        for dummy in range(10):
            standing, dummy = custody.close_round(list(self.hosts))
            for name in self.hosts:
                with contextlib.suppress(HotpathError):
                    for dummy in range(scheduler.turns(standing, name)):
                        self._turn(name)
        assert not standing.finished, "a lapse could still take back what it keeps"
        self._all(custody.give_back)
        return custody.problem(custody.close_round(list(self.hosts))[0])

    def _plan(self, variables):
        leased = [name for name, host in self.hosts.items() if custody.look(ModelTarget(host), variables)]
        store, assessed = session.open_store(variables, list(self.hosts), check_mode=False), {}
        custody.begin_run()
        for name, host in self.hosts.items():
            session.ASKED.put(asked := Asked.read(name, variables), name)
            if name in (*leased, *store.switched):
                perform(partial(custody.put_back, name), host)
            assessed[name] = assess(ModelTarget(host), asked, tunings.measurement(asked))
        store = OF_THIS_RUN.require()
        store.take_over(session.opening(store.results, assessed, tunings.NOW, "a seed")[0])

    def _all(self, job):
        for name, host in self.hosts.items():
            perform(partial(job, name), host)

    def _turn(self, name):
        host, asked = self.hosts[name], session.ASKED.require(name)
        answer = perform(partial(custody.take_turn, name), host)
        if answer.get("failed"):
            raise HostError(answer["msg"])
        if answer["calls"]:
            load = asked.source
            self.wait(load.seconds, at_most=load.seconds + load.arguments["warmup"])
            host.hook("load", "before")
            rate, problem = tunings.each_pays(name, host.in_force), None if host.serves else "It does not serve."
            UNDER_WAY.put(tunings.measurement(asked, rate, problem), name)
        custody.require_still_held(ModelTarget(host), name)
        session.record(name)


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    return Fleet(tmp_path, monkeypatch)


@pytest.mark.parametrize(("effect", "seconds"), [(RESTARTS, 10), (RESTARTS, 3000), (REBOOTS, 100)])
def test_every_lease_outlasts_each_load_and_reboot_by_five_minutes_at_most(fleet, effect, seconds):
    hosts = fleet.of("abc", seccomp=effect)
    assert fleet.tune(benchmark_duration=seconds) == ""
    assert OF_THIS_RUN.require().standing.finished
    for host in hosts:
        assert (host.in_force, host.lease, host.drained) == ({"seccomp"}, None, False)
        assert host.story == ["drain", "change", "undrain"]


def test_a_short_sample_costs_one_renewal(fleet):
    (host,) = fleet.of("a", seccomp=RESTARTS)
    fleet.tune(hotpath_pairs=4, hotpath_profile=False, hotpath_drain_tasks="", hotpath_undrain_tasks="")
    assert (len(host.made("renew_lease")) <= 8 + 8 + 1, host.story) == (True, ["change"])


def test_a_drain_that_outlasts_the_lease_does_not_stop_the_tuning(fleet):
    (host,) = fleet.of("a")
    fleet.drain_seconds = 600
    host.hook = lambda *point: point == ("run_tasks", "after") and host.story == ["drain"] and host.end_lease()
    assert (fleet.tune(), host.in_force) == ("", {"seccomp"})


def test_a_sample_during_which_the_lease_was_ended_does_not_count(fleet):
    (host,) = fleet.of("a")
    host.hook = lambda call, _: call == "load" and host.in_force and host.end_lease()
    problem = fleet.tune(hotpath_profile=False)
    samples = OF_THIS_RUN.require().standing.canaries["a"].evidence["seccomp"].samples
    assert ([one.side for one in samples], problem.count(LOST), host.switched) == (["before"], 1, set())
    assert "Still drained: a." in problem


def test_a_tuning_whose_lease_ends_at_the_last_moment_has_not_finished(fleet):
    (host,) = fleet.of("a")
    host.hook = lambda *point: point == ("release_lease", "before") and host.end_lease()
    problem = fleet.tune()
    assert (LOST in problem, "Kept so far" in problem, OF_THIS_RUN.require().standing.finished) == (True, False, None)


def test_what_another_run_has_switched_since_the_plan_is_left_alone(fleet):
    (host,) = fleet.of("a")
    host.spared = ["seccomp"]
    assert "seccomp" in fleet.tune()
    assert (host.story, host.lease) == ([], None)


@pytest.mark.parametrize("recovers", [True, False])
def test_after_a_failure_only_a_sound_canary_is_undrained(fleet, recovers):
    (host,) = fleet.of("a", seccomp=RESTARTS)
    host.ailment = lambda in_force: "unhealthy" if in_force or (host.disturbances > 1 and not recovers) else None
    problem = fleet.tune(hotpath_health_url="http://api/")
    assert (host.switched, host.lease, host.drained, "Still drained" in problem) == (set(), None, *[not recovers] * 2)


def test_a_failed_drain_changes_nothing(fleet):
    (host,) = fleet.of("a")
    host.hook = Fuse(HostError("The balancer is away."), 0, at("run_tasks"))
    assert "The balancer is away." in fleet.tune()
    assert (host.story, host.lease) == (["drain", "undrain"], None)


def test_a_killed_tuning_is_resumed_at_once_but_no_other_takes_its_place(fleet, scratch, monkeypatch):
    a, b = fleet.of("ab", seccomp=RESTARTS)
    a.hook = Fuse(Killed, 3, at("load"))
    with subprocess.Popen(["sleep", "600"]) as first:
        try:
            with monkeypatch.context() as patched, pytest.raises(Killed):
                patched.setattr(runner, "ours", lambda: runner.of(first.pid))
                fleet.tune()
            assert "systemctl start hotpath-lease-end" in custody.problem(OF_THIS_RUN.require().standing)
            scratch()
            with pytest.raises(Refusal, match="hotpath-lease-end"):
                fleet.tune()
        finally:
            first.kill()
    with pytest.raises(Refusal, match="hotpath-lease-end"):
        fleet.tune(hotpath_resume=False)
    assert fleet.tune() == ""
    assert (a.story, b.story) == (["drain", "change"] * 2 + ["undrain"], ["drain", "change", "undrain"])


def test_a_run_on_another_machine_is_not_taken_for_dead():
    with pytest.raises(Refusal, match="hotpath-lease-end"):
        lease.require_resumable(Lease("run", "tuning", "someone", runner.ours() | {"machine": "elsewhere"}), "tuning")


def test_a_folder_serves_one_living_run_and_a_killed_one_need_not_be_reaped(tmp_path):
    folder = tmp_path / "results"
    folder.mkdir()
    with subprocess.Popen(["sleep", "600"]) as other:
        try:
            (folder / ".running").write_text(json.dumps(process := runner.of(other.pid)))
            with pytest.raises(Refusal, match=f"process {other.pid}"):
                runner.claim(folder)
        finally:
            other.kill()
        deadline = time.monotonic() + 10
        while runner.is_alive(process):
            assert time.monotonic() < deadline
        runner.claim(folder)
    runner.give_up_claim()
    runner.claim(folder / "new")
    runner.give_up_claim()
    assert list(folder.iterdir()) == []


@given(st.integers(0, 10**5), st.integers(0, 10**5), st.integers(0, 10**5))
def test_a_term_that_fits_leaves_over_three_minutes_and_under_five(until, now, seconds):
    for end in (until, now + seconds + until % 400):
        assert not lease.Hold(end).fits(seconds, now) or 180 < end - now - seconds < 300


@pytest.mark.parametrize(("retries", "suffices"), [(100, True), (50, False)])
def test_a_service_may_take_as_long_to_start_as_its_user_allows(fleet, retries, suffices):
    def hook(call, moment):
        if (call, moment) == ("restart", "during"):
            fleet.wait(400, at_most=400)
            host.healthy_at = fleet.now + 600

    def health_fault(policy, retries):
        fleet.wait(min(7 * retries, max(host.healthy_at - fleet.now, 0)), at_most=0)
        return "No answer" if fleet.now < host.healthy_at else None

    (host,) = fleet.of("a", seccomp=RESTARTS)
    host.hook, host.health_fault, host.healthy_at = hook, health_fault, 0
    problem = fleet.tune(hotpath_health_url="http://api/", hotpath_health_retries=retries, hotpath_tasks_seconds=400)
    assert (problem == "", "The health check failed" in problem) == (suffices, not suffices)
