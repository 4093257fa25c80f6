"""An alternation's calls, against hosts in memory whose clocks differ, and the pairs that come of them."""

import json
import re
import shlex
from dataclasses import dataclass, field

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Unreachable
from plugins.module_utils._measure.load.run import InvalidRun
from plugins.plugin_utils._ansible.remote import Remote
from plugins.plugin_utils._change import timer_watch
from plugins.plugin_utils._sources import clock
from plugins.plugin_utils._sources.figures import ServerCpu
from plugins.plugin_utils._sources.source import Unsafe
from plugins.plugin_utils._sources.synthetic import alternation, sending
from plugins.plugin_utils._sources.synthetic.alternation import SlicedMeasurement
from plugins.plugin_utils._sources.synthetic.calls import LoadSettings
from plugins.plugin_utils._sources.synthetic.slices import Pace

RATES = {"0": 1000, "1": 1500}


class Time:
    now = 1_700_000_000.0

    def time(self):
        return self.now

    monotonic = time

    def sleep(self, seconds):
        self.now += seconds


@dataclass
class Host:
    """As Remote reaches it. In each slice its CPUs spend 1.5 s in user space and 0.5 s in the kernel, a second."""

    site: "Site"
    ahead: float = 0
    # What its clock does while the load runs.
    jump: float = 0
    p99: float = 1
    # The slices for which it is late.
    late: range = range(0)
    # What the timer says to the next looks, before it says what it should. None is for no answer.
    phases: list = field(default_factory=list)
    # By kind of call, the message that it fails with.
    fails: dict = field(default_factory=dict)
    # Why the timer ended before its time.
    cause: str = ""
    tracked_at_last: int = 10
    is_ssh = True
    require, start, collect = Remote.require, Remote.start, Remote.collect

    def __post_init__(self):
        self.gathered, self.log, self.slices = self, [], None

    def take(self, result):
        pass

    def reconnect(self):
        self.log.append("reconnect")

    def shell(self, script):
        self.site.time.sleep(0.01)
        now = self.site.time.now + self.ahead + self.jump * self.site.has_run
        if script == "date +%s.%N":
            return str(now)
        if "nf_conntrack" in script:
            tracked = self.tracked_at_last if self.site.has_run else 10
            return f"{now} 2 cpu 0 0 0 0 0 0 0 0\n==\n==\n{tracked}\n==\n1000\n==\n==\n==\n"
        if "jobs/1" in script:
            return json.dumps(self._load())
        if "schedule.json" in script:
            self.site.schedule = json.loads(shlex.split(script)[2])
            return ""
        return self._look(script)

    def module(self, name, arguments, background_seconds=0):
        if name == "netfilter":
            return self._timer("end" if arguments["alternation"] else "begin")
        if "slices" not in arguments:
            return {}
        self.slices = arguments["slices"]
        return {"results_file": "jobs/1"} if background_seconds else self._load()

    def _look(self, script):
        self.log.append("look")
        if "/objection" in script:
            self.cause = self.cause or re.search("echo '(.*?)'", script)[1] + "\n"
        phase = self.phases.pop(0) if self.phases else "ended" if self.cause or self.site.schedule else "ready"
        if phase is None:
            raise Unreachable("The connection broke.")
        progress = json.dumps({"token": "t", "phase": phase, "flip_seconds": 0.1})
        return f"a connection|12.5 {progress * (phase != 'ended')}"

    def _timer(self, call):
        self.log.append(call)
        if call in self.fails:
            return {"failed": True, "msg": self.fails[call]}
        if call == "begin":
            return {"ticket": {"token": "t"}, "command": "progress", "folder": "folder"}
        count = 0 if self.cause else len(self.site.schedule["sides"])
        lines = ["5 4 cpu 0 0 0 0 0 0 0 0", "5.5 4 cpu 75 0 15 100 0 0 0 0"]
        return {"slices": [None if at in self.late else lines for at in range(count)], "cause": self.cause or "Done."}

    def _load(self):
        if "load" in self.fails:
            return {"failed": True, "msg": self.fails["load"]}
        self.site.has_run, missed = True, self.site.hosts["api"].late
        sent = [
            {
                # Where the flip came late, the load met the other side, or worse.
                "requests": 9999 if at in missed else RATES[side] / 2,
                "failed": RATES[side] / 8 * int(side),
                "seconds": 0.5,
                "latency_histogram": f"500:97 {1000 * self.p99}:3",
                "tool_cpu_seconds": 0.25,
            }
            for at, side in enumerate(self.site.schedule["sides"])
        ]
        usage = {"user_seconds": 4, "kernel_seconds": 1}
        return {"slices": [None if at in self.late else one for at, one in enumerate(sent)], "tool_usage": usage}


class Site:
    def __init__(self, time, seconds=30, **hosts):
        self.time, self.schedule, self.has_run = time, None, False
        self.hosts = {name: Host(self, **traits) for name, traits in ({"api": {}} | hosts).items()}
        clients = [name for name in hosts if name != "api"]
        settings = LoadSettings("api", clients, {"warmup": 2, "startup_timeout": 60})
        flips = {
            "switch": "netfilter",
            "request": {"state": "disabled"},
            "pace": Pace(0.05, 0.2, 0.001),
            "lot": "a seed",
        }
        self.measured = SlicedMeasurement(settings, settings.calls("slices"), load_seconds=seconds, **flips)
        for number, call in enumerate(self.measured.calls):
            self.measured.make(number, self.hosts[call.host])

    @property
    def rates(self):
        return {tuple(side.requests_per_second for side in pair) for pair in self.measured.slices()[0]}

    @property
    def problem(self):
        with pytest.raises(InvalidRun) as invalid:
            self.measured.slices()
        return str(invalid.value)


@pytest.fixture
def site(monkeypatch):
    time = Time()
    for module in (alternation, clock, sending, timer_watch):
        monkeypatch.setattr(module, "time", time)
    return lambda **traits: Site(time, **traits)


@given(st.floats(-1e6, 1e6), st.lists(st.tuples(st.floats(0, 2), st.floats(0, 2)), min_size=3, max_size=3))
def test_a_clock_lies_within_its_doubt_which_is_half_the_quickest_round_trip_at_most(ahead, trips):
    time, left = Time(), list(trips)

    def shell(dummy):
        there, back = left.pop()
        time.sleep(there + back)
        return f"{time.now - back + ahead:.9f}"

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clock, "time", time)
        read = clock.read(shell)
    assert abs(read.ahead - ahead) <= read.doubt + 1e-5
    assert read.doubt <= min(map(sum, trips)) / 2 + 1e-5


def test_hosts_whose_clocks_differ_begin_at_the_same_moment(site):
    done = site(api={"ahead": 3600}, one={"ahead": -77.5}, two={})
    assert done.rates == {(2000, 3000)}
    for name in ("one", "two"):
        client = done.hosts[name]
        assert client.slices["start_at"] - client.ahead == pytest.approx(done.schedule["start_at"] - 3600, abs=1e-3)
        assert (client.slices["count"], client.slices["period"]) == (
            len(done.schedule["sides"]),
            done.schedule["period"],
        )
    assert done.schedule["margin"] == pytest.approx(0.01, abs=1e-4)


def test_a_pair_has_the_sum_of_the_clients_their_merged_latency_and_the_servers_cpu_time(site):
    before, after = site(one={"p99": 7}, two={}).measured.slices()[0][0]
    assert (before.latency_ms["p99"], before.server_cpu) == (7, ServerCpu(1000, 25))
    assert after.server_cpu == ServerCpu(666.67, 25)


def test_a_server_that_sends_its_own_load_is_not_charged_for_the_tool(site):
    done = site()
    assert done.measured.slices()[0][0][0].server_cpu == ServerCpu(1500, 26.7)
    assert done.schedule["margin"] == 0


def test_slices_with_a_missed_flip_or_without_one_client_are_left_out(site):
    assert site(api={"late": range(3, 30, 9)}, one={"late": range(40, 43)}, two={}).rates == {(2000, 3000)}


def test_too_many_missed_flips_give_no_pairs(site):
    assert "stayed on schedule in only" in site(api={"late": range(0, 100, 6)}, one={}).problem


@pytest.mark.parametrize("name", ["api", "one", "two"])
@pytest.mark.parametrize("jump", [-0.5, 0.1])
def test_a_clock_that_moves_during_the_slices_voids_them(site, name, jump):
    done = site(**{"one": {}, "two": {}, name: {"jump": jump}})
    assert (done.problem.startswith(f"On {name}:"), f"{jump:+.2f} s" in done.problem) == (True, True)
    assert done.measured.unsafe == ""


def test_a_clock_that_drifts_a_little_does_not(site):
    assert site(one={"jump": 0.02}).rates == {(1000, 1500)}


def test_a_conntrack_table_that_fills_on_the_server_voids_the_slices(site):
    assert "conntrack table of api filled up" in site(api={"tracked_at_last": 1000}, one={}).problem


@pytest.mark.parametrize(
    ("traits", "problem"),
    [
        ({"one": {"fails": {"load": "No answer"}}}, "On one: No answer."),
        (
            {"seconds": 2},
            "On api: A slice takes 0.5 s here, so alternating needs hotpath_alternate_seconds=14 or more.",
        ),
        (
            {"api": {"cause": "nft failed."}},
            "On api: The rehearsal of switching the change on and off failed. nft failed.",
        ),
        ({"api": {"cause": "It died.", "phases": ["ready"] * 2}}, "It died."),
    ],
)
def test_whatever_fails_the_timer_is_seen_to_end_and_the_cause_is_told(site, traits, problem):
    done = site(**traits)
    assert (done.problem, done.measured.unsafe, done.hosts["api"].log[-1]) == (problem, "", "end")
    assert done.hosts["api"].cause, "it did not flip to the end"


def test_a_refusal_to_flip_leaves_nothing_to_end(site):
    done = site(api={"fails": {"begin": "It cannot be flipped"}})
    assert (done.problem, done.measured.unsafe) == ("On api: It cannot be flipped.", "")
    assert done.hosts["api"].log == ["begin"]


def test_cut_connections_are_outlasted_and_the_last_look_is_over_a_new_one(site):
    done = site(api={"phases": ["rehearsing", None, "ready", None, None, "ready", None, "reverting"]})
    assert (done.rates, done.measured.unsafe) == ({(1000, 1500)}, "")
    assert done.hosts["api"].log[-4:] == ["look", "reconnect", "look", "end"]
    assert done.hosts["api"].log.count("look") == 10


@pytest.mark.parametrize(
    ("api", "cause"),
    [
        ({"fails": {"end": "The alternation has not ended"}, "phases": ["ready"] * 2 + ["stuck"] * 2}, "has not ended"),
        ({"phases": ["ready"] * 2 + [None] * 500}, "did not say"),
        ({"phases": ["ready"] * 2 + ["ready"] * 500}, "did not say"),
    ],
    ids=["stuck", "silent", "its timer was stopped"],
)
def test_a_host_that_is_not_seen_to_be_as_it_began_is_unsafe(site, api, cause):
    done = site(api=api, one={})
    with pytest.raises(Unsafe, match=cause):
        done.measured.slices()
    assert "as it began" not in done.measured.unsafe


def test_each_side_of_a_pair_has_its_share_of_failed_requests(site):
    assert {tuple(side.failed_percent for side in pair) for pair in site().measured.slices()[0]} == {(0, 20)}
