"""Tunings of model hosts. Only Ansible's part is made up: all that decides or changes anything is tune's own."""

import contextlib
import itertools
import json
import subprocess
import time
from dataclasses import dataclass, replace
from typing import NamedTuple

from plugins.module_utils._core.cpu_time import Reading
from plugins.module_utils._core.errors import HotpathError
from plugins.module_utils._measure.load import settings
from plugins.module_utils._measure.load.counters import Counters
from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._sources.figures import Figures, ServerCpu
from plugins.plugin_utils._sources.synthetic import slices
from plugins.plugin_utils._sources.synthetic.measurement import Measurement
from plugins.plugin_utils._tune import scheduler
from plugins.plugin_utils._tune.designs.alternation import Alternate
from plugins.plugin_utils._tune.designs.design import Move, Sample
from plugins.plugin_utils._tune.log import results
from plugins.plugin_utils._tune.log.model import Moved, Sampled
from plugins.plugin_utils._tune.planning import resuming
from plugins.plugin_utils._tune.planning.asked import Asked
from plugins.plugin_utils._tune.planning.assessment import assess
from plugins.plugin_utils._tune.running import session
from plugins.plugin_utils._tune.running.turn import Turn
from tests.unit.model_host import Fuse, Killed, ModelHost, ModelTarget, at, perform

NOW = "2026-01-01T00:00:00Z"
VARIABLES = {
    "groups": {"all": ["client", "another"]},
    "benchmark_url": "http://api/",
    "benchmark_clients": "client",
    "hotpath_accept": "x",
    "hotpath_allow_reboot": True,
    "hotpath_allow_restart": True,
    "hotpath_recreate_tasks": __file__,
}
PROFILE = {
    "samples": 100,
    "stacks": {"nginx": 40, "nginx;do_syscall_64;nf_hook_slow": 60},
    "shares_percent": {"netfilter": 60, "audit": 0, "seccomp": 0, "syscall_entry": 0, "mitigations": 0, "kernel": 60},
    "blind_spots": [],
}
_PERIOD = {"started_at": 0, "seconds": 10}
_USAGE = {"user_seconds": 3, "kernel_seconds": 1, "idle_seconds": 16, "conntrack_full": False}
_MOST_ROUNDS = 30
_LATENCIES = "500:50 800:40 1000:10"


def each_pays(dummy, switched):
    return 1000 + 200 * len(switched)


def figures(rate, p99=1.0):
    return Figures(rate, {"p50": 0.5, "p90": 0.8, "p99": p99}, ServerCpu(1e6 / rate, 50), [])


def sampling(*arguments, **variables):
    """A canary that takes samples of every step."""
    return canary(*arguments, hotpath_alternate_seconds=0, **variables)


@dataclass
class Canary:
    host: ModelHost
    variables: dict

    def asking(self, **variables):
        """The same host, with other variables."""
        return replace(self, variables=self.variables | variables)


def canary(steps="seccomp,netfilter", host=None, **variables):
    return Canary(host or ModelHost(), VARIABLES | {"hotpath_steps": steps} | variables)


def measurement(asked, rate=1000, problem=None, size=4011, content=""):
    """As the calls of a load leave it. The server is always as busy, so its time for a request follows the rate."""
    arguments = asked.source.arguments
    # Some tests give a URL that the module would refuse.
    usable = arguments | {"url": arguments["url"] and "http://api/"}
    answer = {
        **_PERIOD,
        "installed": None,
        "tool": "wrk" if arguments["tool"] == "auto" else arguments["tool"],
        "load": settings.shown(usable, settings.load_of(usable)) | {"url": arguments["url"] or ""},
        "requests_per_second": rate,
        "boot_id": "the client's",
        "latency_histogram": _LATENCIES,
        "runs": [{"requests": 10 * rate, "failed": 0}],
        "host_usage": _USAGE,
        "tool_usage": {"user_seconds": 1, "kernel_seconds": 0, "threads": 1},
        "answers": [
            {"request": "GET /", "statuses": [200], "least_bytes": size, "most_bytes": size, "content": content}
        ],
        "bytes_per_answer": size + 200,
    }
    cpu, problems = [Reading(0, 2, 0, 0, 0), Reading(10, 2, 3, 16, 0)], [problem] if problem else []
    readings = [Counters(cpu[0], 0, 0, 0), Counters(cpu[1], 0, 0, 0, {"eth0": 10 * rate * (size + 300)})]
    sent = dict.fromkeys(asked.source.senders, answer)
    return Measurement(asked.source, [], sent, readings, PROFILE | _PERIOD, problems, cpu, load_seconds=10)


def sliced(measured, rates, is_late=False, contents=("", "")):
    """Fills in what an alternation leaves. `rates` and `contents` are by side."""
    (sender,) = measured.settings.senders
    measured.schedule = slices.schedule(measured.pace, 0.5, 0, measured.load_seconds, 0, measured.lot)
    sent = [
        {"requests": rates[int(side)], "failed": 0, "seconds": 1, "latency_histogram": _LATENCIES}
        | {"answer": {"number": 0, "content": contents[int(side)]}}
        for side in measured.schedule.sides
    ]
    measured.sent = {sender: {"slices": sent}}
    measured.counted = [None if is_late else ["0 1 cpu 0 0 0 0 0 0 0 0", "1 1 cpu 30 0 10 60 0 0 0 0"]] * len(sent)


class Load(NamedTuple):
    """A sample, or one side of an alternation, with its canary as it really was."""

    canary: str
    step: str
    side: str
    settings: dict
    disturbances: int


class Tuning:
    """One run of tune. `earlier` is the content of the results.json that it finds."""

    def __init__(self, earlier=None, /, **canaries):
        self.canaries = canaries
        self.asked = {name: Asked.read(name, Variables(one.variables)) for name, one in canaries.items()}
        self.results = earlier and results.read(earlier)
        self.remarks, self.loads, self.slices, self.idle_turns, self.rounds = [], [], [], 0, 0
        # Of an answer, from what is in force.
        self.size = lambda in_force: 4011
        self.content = lambda in_force: ""
        self.now, self.seed = NOW, "a seed"
        self.clock = lambda: round(time.time(), 1)
        self.watch(lambda *_: None)

    @property
    def standing(self):
        return self.results.standing

    @property
    def stored(self):
        return self.results and json.loads(results.text_of(self.results))

    @property
    def problem(self):
        return session.problem(self.standing)

    @property
    def failures(self):
        """The canary and the step of each."""
        return [(one.canary, one.step) for one in self.standing.failures]

    @property
    def in_hand(self):
        """By canary that has any, the steps that are neither kept nor known to be undone."""
        standing = self.standing
        return {name: steps for name in standing.canaries if (steps := standing.in_hand(name))}

    @property
    def switched(self):
        return {name: one.host.switched for name, one in self.canaries.items()}

    def again(self, **canaries):
        """The next run. The canaries that are not named stay as they are."""
        tuning = Tuning(self.stored, **self.canaries | canaries)
        tuning.seed, tuning.clock = self.seed, self.clock
        return tuning

    def watch(self, hook):
        """The hook sees the calls of all hosts, and each event once the log has it."""
        self._hook = hook
        for one in self.canaries.values():
            one.host.hook = hook
        return self

    def plan(self):
        if self.results:
            resuming.require_present(self.standing, self.canaries)
            for name in self.canaries:
                self._in_turn(name, lambda turn: turn.put_back_everything(lambda: None, lambda: None))
        assessments = {
            name: assess(ModelTarget(one.host), self.asked[name], measurement(self.asked[name]))
            for name, one in self.canaries.items()
        }
        self.results, self.remarks = session.opening(self.results, assessments, self.now, self.seed)
        return self

    def run(self, rate=each_pays):
        """`rate` gives a canary's throughput from its name and the `settings` of its model host."""
        self.plan()
        while True:
            standing = self.standing
            self._save(*session.between_rounds(standing, list(self.canaries), NOW))
            turns = {name: scheduler.turns(standing, name) for name in self.canaries}
            if not any(turns.values()):
                return self
            self.rounds += 1
            assert self.rounds <= _MOST_ROUNDS, "it would never end"
            for name, count in turns.items():
                # Ansible drops the turns that follow a failed one.
                with contextlib.suppress(HotpathError):
                    for dummy in range(count):
                        self._take_turn(name, rate)

    def killed(self, samples, rate=each_pays):
        """A run that is killed when it has so many samples, and is about to take the next."""
        with contextlib.suppress(Killed):
            self.watch(Fuse(Killed, samples, at("sample"))).run(rate)
            raise AssertionError("it ended first")
        return self

    def killed_while_on(self, step, rate=each_pays):
        """A run that is killed when it is about to take the step's first sample with the step."""

        def kill(call, dummy):
            for name in self.canaries if call == "sample" else ():
                load = scheduler.next_action(self.standing, name)
                if isinstance(load, Sample) and (load.design.step, load.side) == (step, "after"):
                    raise Killed

        with contextlib.suppress(Killed):
            self.watch(kill).run(rate)
            raise AssertionError("it ended first")
        return self

    def _take_turn(self, name, rate):
        events = len(self.results.log)
        if load := self._in_turn(name, Turn.take):
            measured = (self._alternate if isinstance(load, Alternate) else self._send)(name, load, rate)
            standing = self.standing
            again = scheduler.next_action(standing, name)
            assert (again, again.design.step) == (load, load.design.step), "the task that records it asks again"
            self._save(*again.events(self.asked[name], measured, self.clock()))
        self.idle_turns += len(self.results.log) == events

    def _send(self, name, load, rate):
        host = self.canaries[name].host
        is_sample, problem = isinstance(load, Sample), None if host.serves else "It does not serve."
        try:
            self._hook("sample" if is_sample else "profile", "before")
        except HotpathError as error:
            problem = str(error)
        if is_sample:
            self.loads.append(Load(name, load.design.step, load.side, host.settings, host.disturbances))
        return measurement(
            self.asked[name], rate(name, host.settings), problem, self.size(host.in_force), self.content(host.in_force)
        )

    def _alternate(self, name, load, rate):
        host, measured = self.canaries[name].host, load.window(self.asked[name], self.results.tuning)
        if host.alternation == "is refused":
            measured.problems.append("It cannot be flipped.")
            return measured
        sides, contents = {"before": host.settings}, [self.content(host.in_force)] * 2
        try:
            with host.flipped(measured.switch, measured.request):
                sides["after"], contents[1] = host.settings, self.content(host.in_force)
                host.hook("alternate", "during")
        except HotpathError as error:
            measured.unsafe = str(error)
        if host.alternation == "sticks":
            measured.unsafe = "The revert failed."
        self.slices += [Load(name, load.design.step, side, found, 0) for side, found in sides.items()]
        sliced(measured, [rate(name, found) for found in sides.values()], host.alternation == "is late", contents)
        return measured

    def _in_turn(self, name, work):
        def job(target):
            found = target.once(lambda: replace(self.results, log=list(self.results.log)))
            return work(Turn(target, name, self.asked[name], found.tuning, found.standing, self._save))

        return perform(job, self.canaries[name].host)

    def _save(self, *events):
        """In one write, as the store does."""
        if events:
            self.results.log += events
            self._hook("save", "after")


def simulate(planned, rate, p99=lambda switched: 1.0, moves=None, seed="a seed"):
    """The scheduler and the judge alone, for thousands of tunings. `rate` gets the switched steps and parts."""
    return simulate_figures(planned, lambda name, on, _: figures(rate(name, on), p99(on)), moves, seed)


def simulate_figures(planned, measure, moves=None, seed="a seed", seconds=15):
    """`measure` gives a sample's figures from the canary, what is switched there, and the time."""
    standing, moves, clock = planned.standing, [] if moves is None else moves, itertools.count(0, seconds)
    standing.seed = seed
    while not standing.finished:
        for name, one in standing.canaries.items():
            while action := scheduler.next_action(standing, name):
                if isinstance(action, Move):
                    moves.append(action)
                    standing.take(Moved(name, action.to, action.for_step))
                else:
                    parts = action.parts or [part for step in one.on for part in one.plan.step(step).part_names]
                    found = measure(name, (*one.on, *parts), now := next(clock))
                    standing.take(Sampled(name, action.design.step, action.pair, action.side, now, found, action.parts))
        assert session.between_rounds(standing, list(standing.canaries), NOW)
    return standing


def report(stored, folder, **variables):
    """Runs the role tuning_report through the real ansible-playbook. Returns its folder and its output."""
    (folder / "given.json").write_text(json.dumps(stored))
    role = {
        "role": "hotpath.linux.tuning_report",
        "tuning_report_results": "{{ lookup('file', 'given.json') | from_json }}",
        "vars": variables,
    }
    (folder / "site.yml").write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "roles": [role]}]))
    done = subprocess.run(
        ["ansible-playbook", "site.yml"],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return folder / "hotpath-results", done.stdout
