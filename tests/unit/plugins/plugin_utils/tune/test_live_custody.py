"""Under live traffic: what is refused, and how model canaries are drained, through the jobs that the playbook runs."""

import contextlib
import functools
import itertools
import random
from dataclasses import replace
from functools import partial

import pytest

from plugins.module_utils._core.errors import HostError, HotpathError
from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._sources.source import UNDER_WAY
from plugins.plugin_utils._sources.traffic import UNREACHED
from plugins.plugin_utils._tune import scheduler
from plugins.plugin_utils._tune.log.store import OF_THIS_RUN
from plugins.plugin_utils._tune.planning.asked import Asked
from plugins.plugin_utils._tune.planning.assessment import assess
from plugins.plugin_utils._tune.running import custody, lease, session
from tests.support import live_fleet, tunings
from tests.support.live_fleet import DRAIN, UNDRAIN, VARIABLES, World, checked, names, tally
from tests.support.refusals import refused
from tests.unit.model_host import (
    OWN,
    REBOOTS,
    RECREATES,
    RESTARTS,
    Effect,
    Fuse,
    Killed,
    ModelHost,
    ModelTarget,
    at,
    perform,
)
from tests.unit.plugins.plugin_utils.tune.test_custody import Fleet

pytestmark = pytest.mark.usefixtures("scratch")
UNDRAINED = {"hotpath_drain_tasks": "", "hotpath_undrain_tasks": ""}
FORGETS = Effect(forgets_connections=True)


def planning(steps, hosts=None, usual=None, counted="", **variables):
    given = Variables(VARIABLES | {"hotpath_steps": steps, "hotpath_recreate_tasks": __file__} | variables)
    assessed = {}
    for name, host in zip(names(99), hosts or [ModelHost(seccomp=RESTARTS)] * 4, strict=False):
        asked = Asked.read(name, given)
        assessed[name] = assess(ModelTarget(host), asked, checked(asked, usual, counted=counted))
    return session.opening(None, assessed, tunings.NOW, "a seed")


@pytest.mark.parametrize(
    ("steps", "effects"),
    [
        ("seccomp", {"seccomp": RESTARTS}),
        ("seccomp", {"seccomp": RECREATES}),
        ("cpu_mitigations", {"cpu_mitigations": REBOOTS}),
        ("netfilter,network_path", {"netfilter": FORGETS}),
        ("netfilter", {"netfilter": Effect(forgets_connections=True, spares_connections=False)}),
    ],
)
def test_a_step_that_would_cost_requests_is_refused_without_drain_tasks(steps, effects):
    hosts = [ModelHost(**effects)] * 4
    with refused(naming=["web1, web2, web3, web4", "hotpath_drain_tasks"]):
        planning(steps, hosts, **UNDRAINED)
    with refused(naming=["hotpath_health_url"]):
        planning(steps, hosts, hotpath_live_seconds=7200, hotpath_health_url="")
    assert planning(steps, hosts, hotpath_live_seconds=7200)


@pytest.mark.parametrize(
    ("task", "restarts"),
    [
        ("service: {name: api, state: restarted}", True),
        ("ansible.builtin.reboot:", True),
        ("command: systemctl stop api", True),
        ("command: docker compose up -d", True),
        ("community.docker.docker_container: {name: api, cpus: 2}", True),
        ("include_role: {name: api}", True),
        ("name: Reload, with no restart # nor reboot\n  service: {name: api, state: reloaded}", False),
    ],
)
def test_so_is_a_step_of_the_users_whose_tasks_restart(tmp_path, task, restarts):
    (tmp_path / "apply.yml").write_text(f"- {task}\n")
    with refused(naming=["hotpath_drain_tasks"]) if restarts else contextlib.nullcontext():
        assert planning([OWN | {"apply": str(tmp_path / "apply.yml")}], **UNDRAINED)


@pytest.mark.parametrize(
    ("asked", "named"),
    [
        ({"hosts": [ModelHost()]}, "2 to 50 canaries"),
        ({"hosts": [ModelHost()] * 51}, "2 to 50 canaries"),
        ({"hosts": [ModelHost(), ModelHost({"cpus": 8})]}, "CPU or kernel"),
        ({"hosts": [ModelHost(), ModelHost(netfilter=Effect(changes=()))]}, "nothing to change on web2"),
        ({"usual": tally(rate=2)}, "2.0 requests a second"),
        ({"counted": "the whole fleet"}, "the same requests"),
        ({"hotpath_errors_metric": "", "hotpath_health_url": ""}, "hotpath_health_url"),
        ({"hotpath_undrain_tasks": ""}, "both"),
        ({"steps": "netfilter,network_path", "hotpath_live_seconds": 60}, "A period of the total"),
        ({"hotpath_live_seconds": 20}, "Set hotpath_live_seconds"),
    ],
)
def test_a_fleet_that_cannot_give_a_sound_answer_is_refused(asked, named):
    with refused(naming=[named]):
        planning(**{"steps": "netfilter", **asked})


class LiveFleet(Fleet):
    def __init__(self, folder, monkeypatch):
        super().__init__(folder, monkeypatch)
        self.world, self.out, self.most_out, self.in_service = World(random.Random(1)), set(), 0, []
        monkeypatch.setattr(session.time, "time", lambda: 1.8e9 + self.world.now)
        monkeypatch.setattr(tunings, "measurement", checked)

    def of(self, count, **effects):
        for name, host in zip(names(count), super().of(names(count), **effects), strict=True):
            host.run_tasks = partial(self._balance, name, host.run_tasks)
            host.restart = partial(self._restart, name, host.restart)
        return list(self.hosts.values())

    def _balance(self, name, run_tasks, tasks):
        run_tasks(tasks)
        self.out = {DRAIN: self.out | {name}, UNDRAIN: self.out - {name}}.get(tasks.file, self.out)
        self.most_out = max(self.most_out, len(self.out))

    def _restart(self, name, restart, services):
        self.in_service += [name] * (name not in self.out)
        restart(services)

    def tune(self, steps="seccomp", **given):
        given = {"hotpath_steps": steps, "hotpath_results_dir": str(self.folder), "hotpath_live_seconds": 900} | given
        self.hosts = dict(sorted(self.hosts.items(), key=lambda one: not one[1].drained))
        self._plan(Variables(VARIABLES | {"hotpath_services": "api"} | given))
        self._all(custody.take_canary)
        while any(turns := [scheduler.turns(custody.close_round(list(self.hosts))[0], name) for name in self.hosts]):
            for name in (name for name, count in zip(self.hosts, turns, strict=True) if count):
                with contextlib.suppress(HotpathError):
                    self._turn(name)
        self._all(custody.give_back)
        return custody.problem(custody.close_round(list(self.hosts))[0])

    def _turn(self, name):
        answer = perform(partial(custody.take_turn, name), self.hosts[name])
        if answer.get("failed"):
            raise HostError(answer["msg"])
        if answer["calls"]:
            standing = OF_THIS_RUN.require().standing
            on = functools.partial(live_fleet.in_force, standing, scheduler.next_action(standing, name))
            assert not self.out
            UNDER_WAY.put(self.world.serve(UNDER_WAY.require(name), on), name)
        session.record(name)


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    return LiveFleet(tmp_path, monkeypatch)


def test_each_restart_is_drained_one_host_at_a_time_and_a_kept_step_ends_on_all(fleet):
    hosts = fleet.of(4, seccomp=RESTARTS)
    fleet.world.effects = {"seccomp": live_fleet.Effect(cpu=0.7)}
    assert (fleet.tune(hotpath_warmup_seconds=10), fleet.in_service, fleet.most_out, fleet.out) == ("", [], 1, set())
    assert [(one.in_force, one.lease, one.drained) for one in hosts] == [({"seccomp"}, None, False)] * 4


@pytest.mark.parametrize("count", [2, 3, 4])
def test_with_drain_tasks_the_users_own_run_on_the_control_too_and_never_on_all_at_once(fleet, count):
    hosts, seen = fleet.of(count), []
    for host in hosts:
        host.hook = lambda *_: seen.append(sum(bool(one.own) for one in hosts))
    starts = []
    fleet.world.spoil = lambda period: starts.append([one.disturbances for one in hosts]) or period
    assert (fleet.tune([OWN], hotpath_keep="none"), max(seen)) == ("", count - 1)
    assert all(
        now > then for earlier, later in itertools.pairwise(starts) for then, now in zip(earlier, later, strict=True)
    )


@pytest.mark.parametrize("after", range(3))
@pytest.mark.parametrize("call", ["switch", "restart", "health_fault", "run_tasks"])
def test_whatever_fails_no_second_host_is_drained_and_all_are_put_back(fleet, call, after):
    hosts = fleet.of(4, seccomp=RESTARTS)

    def counts(*point):
        return at(call)(*point) and lease.RENEW_TASKS not in str(hosts[2].calls[-1])

    # The first health check is that of the plan.
    hosts[2].hook = Fuse(HostError("It broke."), after + (call == "health_fault"), counts)
    problem = fleet.tune()
    assert (bool(problem), fleet.most_out, fleet.in_service) == (True, 1, [])
    assert [(one.stored, one.lease) for one in hosts] == [({}, None)] * 4


def test_a_host_that_stays_unwell_stays_drained_and_no_other_follows_it(fleet):
    hosts = fleet.of(2, seccomp=RESTARTS)
    hosts[0].ailment = lambda _: "unhealthy" if hosts[0].made("restart") else None
    assert ("Still drained: web1" in fleet.tune(), fleet.out, fleet.most_out) == (True, {"web1"}, 1)


@pytest.mark.parametrize("down", ["service", "host"])
def test_no_host_is_drained_while_the_only_other_is_down(fleet, down):
    fleet.of(2, seccomp=RESTARTS)

    def lose_the_control(period):
        fleet.most_out = 0
        (control,) = period.tallies.keys() - period.changed
        if down == "host":
            return replace(period, tallies={}, troubles={control: f"{UNREACHED} The host gave no answer."})
        return replace(period, ailments={control: "No answer."})

    fleet.world.spoil = lose_the_control
    assert ("no canary would serve" in fleet.tune(), fleet.most_out) == (True, 0)


def test_a_step_that_kills_the_service_is_harmful_and_its_undo_starts_the_service_again(fleet):
    hosts = fleet.of(4, seccomp=RESTARTS)
    fleet.world.effects = {"seccomp": live_fleet.Effect(failing=1)}
    fleet.world.spoil = lambda period: [fleet.hosts[name].down.add("api") for name in period.changed] and period
    assert (fleet.tune(), [(one.serves, one.switched) for one in hosts]) == ("", [(True, set())] * 4)
    assert OF_THIS_RUN.require().standing.canaries["web1"].evidence["seccomp"].verdict.verdict == "harmful"


def test_tasks_that_restart_unannounced_stop_the_run_after_one_host(fleet):
    hosts = fleet.of(4)
    for host in hosts:
        host.hook = lambda call, phase, host=host: (call, phase) == ("run_tasks", "during") and host._start("api")
    assert "hotpath_drain_tasks" in fleet.tune([OWN], **UNDRAINED)
    assert sorted(len(one.made("run_tasks")) for one in hosts) == [0, 0, 0, 2]


@pytest.mark.parametrize("count", [2, 3])
def test_the_users_tasks_resume_in_the_second_half_of_a_round(fleet, scratch, monkeypatch, count):
    def kill(period):
        if period.half:
            raise Killed
        return period

    hosts, fleet.world.spoil = fleet.of(count), kill
    with pytest.raises(Killed):
        fleet.tune([OWN], hotpath_keep="none")
    scratch()
    monkeypatch.setattr("plugins.plugin_utils._tune.running.runner.is_alive", lambda _: False)
    monkeypatch.setattr(tunings, "NOW", "2027-01-15T09:00:00Z")
    fleet.world.spoil = None
    assert (fleet.tune([OWN], hotpath_keep="none"), [one for one in hosts if one.own]) == ("", [])


def test_a_run_that_is_killed_while_a_host_is_drained_resumes_with_its_periods(fleet, scratch, monkeypatch):
    hosts = fleet.of(4, seccomp=RESTARTS)
    hosts[1].hook = Fuse(Killed, 3, at("restart", "after"))
    with pytest.raises(Killed):
        fleet.tune(hotpath_keep="none")
    earlier = OF_THIS_RUN.require().standing.crossovers["seccomp"].periods
    assert (len(earlier), fleet.out) == (3, {"web2"})
    scratch()
    monkeypatch.setattr("plugins.plugin_utils._tune.running.runner.is_alive", lambda _: False)
    monkeypatch.setattr(tunings, "NOW", "2027-01-15T09:00:00Z")
    assert (fleet.tune(hotpath_keep="none"), fleet.out, fleet.most_out, fleet.in_service) == ("", set(), 1, [])
    assert OF_THIS_RUN.require().standing.crossovers["seccomp"].periods[:3] == earlier
