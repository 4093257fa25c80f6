"""A host in memory, with the calls of Target. It has a service api, a container web, and a clock of its own."""

import contextlib
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from plugins.module_utils._core.errors import HostError, HotpathError, Refusal, Unreachable
from plugins.module_utils._core.machine import Machine
from plugins.module_utils._switches.order import awaited
from plugins.module_utils._switches.register import SWITCHES
from plugins.plugin_utils._ansible.replay import Pause, Replay
from plugins.plugin_utils._change.model import Journalled, Result, Survey, SwitchPlan
from plugins.plugin_utils._codec import decode

MACHINE = Machine("x86_64", "6.12.0-1-amd64", "GenuineIntel", "Xeon", 2, "Debian", False)
CONFINED = ["no-new-privileges"]
UNCONFINED = [*CONFINED, "seccomp=unconfined"]
INTERRUPTING = ("reboot", "restart", "run_tasks")
# A step of the user's own. What it sets lasts until the next boot.
OWN = {"name": "mine", **{key: str(Path(__file__).with_name("own") / f"{key}.yml") for key in ("apply", "undo")}}
_ON_THE_CONTROLLER = ("now", "sleep_until", "show")


class Killed(BaseException):
    pass


@dataclass(frozen=True)
class Effect:
    """What a switch needs on this host, and what it does to it."""

    reboot: bool = False
    restart: tuple = ()
    recreate: tuple = ()
    changes: tuple = ("A change.",)
    gives_up: tuple = ("A loss.",)
    parts: tuple = ()
    losses: dict = field(default_factory=dict)
    devices: dict = field(default_factory=dict)
    spares_connections: bool = True
    forgets_connections: bool = False


LIVE, REBOOTS, RESTARTS, RECREATES = Effect(), Effect(reboot=True), Effect(restart=("api",)), Effect(recreate=("web",))
# For netfilter: as on a real host, it then needs every container on the host's network, and takes the bridge away.
OUSTS_DOCKER = Effect(restart=("docker",))
NETWORK = "container_network"


class Fuse:
    """A hook that raises once, after so many of the points that `counts` picks."""

    def __init__(self, error, after=0, counts=lambda *_: True):
        self.error, self.left, self.counts = error, after, counts

    @property
    def has_blown(self):
        return self.left < 0

    def __call__(self, call, phase):
        if self.counts(call, phase):
            self.left -= 1
            if self.left == -1:
                raise self.error


def at(call, phase="before"):
    return lambda *point: point == (call, phase)


def names_in(switch, options):
    lists = (options.get(option) for option in SWITCHES[switch].options)
    return frozenset(str(name) for names in lists if isinstance(names, (list, dict)) for name in names)


def _asking(switch, part):
    if switch == "cpu_mitigations":
        return {"vulnerabilities": [part]}
    return {"features": [], "sysctls": {part: "1"}} if "." in part else {"features": [part], "sysctls": {}}


class ModelHost:
    def __init__(self, machine=None, **effects):
        self.machine = replace(MACHINE, **machine or {})
        self.effects = defaultdict(Effect, effects)
        self.check_mode = self.gone = self.drained = False
        # What the survey says besides.
        self.refusals, self.drift, self.departures, self.unconfirmed = {}, {}, {}, []
        # Is told each call's name, and whether it is before, during or after its work.
        self.hook = lambda call, phase: None
        # From what is in force: None, "unhealthy", "dies" or "loops". The last two show a second after a start.
        self.ailment = lambda in_force: None
        # From what is in force: the ports that answer from outside.
        self.ports = lambda in_force: [8080]
        self.stored, self.journal, self.left_out = {}, {}, {}
        # By switch, all that its options name.
        self.named, self.own = defaultdict(frozenset), set()
        # How an alternation goes: "works", "is refused", "is late", or "sticks" with the step switched.
        self.alternation = "works"
        self.containers, self.down = {"web": CONFINED}, set()
        # The old containers that are kept, and those that hold files or come out different.
        self.kept, self.with_files, self.spoilt = {}, set(), set()
        # The containers on the host's network.
        self.hosted = set()
        self.calls, self.shown, self.clock, self.boots = [], [], 0.0, 0
        # Counts all that gives the service a new start or a new state.
        self.disturbances = 0
        self._started_with, self._started_at = defaultdict(dict), {}

    @property
    def in_force(self):
        return {name for name in SWITCHES if any(self._parts(name))} | self.own

    @property
    def settings(self):
        """By switch in force, the state and the names that the service runs with."""
        running = dict.fromkeys(self.own, "applied")
        for name in self.in_force - self.own:
            things = [*["kernel"] * self.effects[name].reboot, *self.effects[name].restart]
            running[name] = self._started_with[things[0]].get(name) if things else self._setting(name)
        return running

    @property
    def switched(self):
        """Now, or after the next restart."""
        return self.in_force | set(self.stored)

    @property
    def serves(self):
        return not self.down and "web" in self.containers and not self.ailment(self.in_force)

    def made(self, *names):
        return [call for call in self.calls if call[0] in names]

    def asked(self):
        return [(name, parameters["state"]) for dummy, name, parameters in self.made("switch")]

    def having(self, tuning=None, **states):
        """As after an earlier run that has finished."""
        for name, state in states.items():
            self.switch(name, {"state": state, "tuning": tuning})
            if name == NETWORK:
                self.hosted |= set(self.effects[name].recreate)
            else:
                self.containers |= dict.fromkeys(self.effects[name].recreate, UNCONFINED)
        self._start("kernel", "api", "docker")
        self.clock += 100
        return self

    def call(self, name, *arguments, **named):
        if name in _ON_THE_CONTROLLER:
            return getattr(self, name)(*arguments)
        self.calls.append((name, *arguments))
        self.hook(name, "before")
        if self.gone:
            raise Unreachable("The connection broke.")
        answer = getattr(self, name)(*arguments, **named)
        self.hook(name, "after")
        return answer

    def survey(self, requests, with_drift=False, earlier=None):
        refusals = {name: self.refusals[name] for name in requests if name in self.refusals}
        for name, asked in requests.items():
            if (refusal := self._too_early(name, asked)) and not awaited(name, {**(earlier or {}), **requests}):
                refusals[name] = refusal
        for name in list(self.kept):
            self.guard_containers("release" if name in self.containers else "put_back", {name: None})
        plans = {name: self._plan(name, asked) for name, asked in requests.items() if name not in refusals}
        drift = (self.drift, self.unconfirmed) if with_drift else ()
        return Survey(self.machine, self.boot_id(), self.drained, plans, refusals, *drift)

    def journalled(self, switches):
        asked = {name: {"state": self.journal[name].state} for name in switches if name in self.journal}
        return {name: decode(Result, self._returned(name, one)) for name, one in asked.items()}

    def switch(self, name, parameters):
        if refusal := self._too_early(name, parameters):
            raise Refusal(refusal)
        state = parameters["state"]
        returned = self._returned(name, parameters)
        if returned["changed"] or name in self.journal:
            self.journal[name] = Journalled(state, parameters.get("tuning"), None)
        self.hook("switch", "during")
        if returned["changed"]:
            self.disturbances += 1
            self.named[name] = self._named_after(name, parameters)
            self.stored = {one: to for one, to in (self.stored | {name: state}).items() if to != "original"}
        if state == "original" and not any(returned["pending"].values()):
            self.journal.pop(name, None)
        return returned

    def reboot(self, seconds):
        self.boots += 1
        self.own = set()
        self._start("kernel", "api", "docker")

    def restart(self, services):
        self.down |= set(services)
        self.hook("restart", "during")
        self._start(*services)

    def run_tasks(self, tasks):
        if name := tasks.container.name:
            self.containers.pop(name, None)
            self.hosted.discard(name)
            self.hook("run_tasks", "during")
            assert tasks.container.host_network or self._has_bridge, "it would get no network"
            self.containers[name] = tasks.container.security_opts
            self.hosted |= {name} if tasks.container.host_network else set()
            self._start(name)
        elif tasks.file in (OWN["apply"], OWN["undo"]):
            self.own = {OWN["name"]} if tasks.file == OWN["apply"] else set()
            self.disturbances += 1
            self.hook("run_tasks", "during")

    def guard_containers(self, purpose, containers):
        faults = {}
        for name, terms in containers.items():
            if purpose == "keep" and name in self.with_files and not terms["may_lose_files"]:
                faults[name] = f"{name} holds files."
            elif purpose == "keep" and name in self.containers:
                self.kept[name] = self.containers[name], name in self.hosted
            elif purpose == "verify" and name in self.spoilt:
                faults[name] = f"The new container {name} differs."
            elif purpose == "put_back":
                self.containers[name], was_hosted = self.kept.pop(name)
                self.hosted = self.hosted | {name} if was_hosted else self.hosted - {name}
                self._start(name)
            elif purpose == "release":
                del self.kept[name]
        kept = {name: {"image": "sha256:0", "volumes": [], "runs": True} for name in containers if name in self.kept}
        return {"kept": kept, "faults": faults, "batches": [[name] for name in containers]}

    @contextlib.contextmanager
    def flipped(self, name, parameters):
        """The timer's work: the journal learns nothing of it, and it needs no controller to end."""
        found = self.stored, self.named[name]
        self.stored, self.named[name] = self.stored | {name: parameters["state"]}, self._named_after(name, parameters)
        try:
            yield
        finally:
            self.disturbances += 1
            if self.alternation != "sticks":
                self.stored, self.named[name] = found

    def running(self, services, containers):
        up = [*(name for name in services if name not in self.down), *(set(containers) & set(self.containers))]
        ailment, starts = self.ailment(self.in_force), {name: self._started_at.get(name, -100) for name in up}
        return {
            name: f"{start}, {int(self.clock - start) if ailment == 'loops' else 0}"
            for name, start in starts.items()
            if ailment != "dies" or self.clock < start + 1
        }

    def health_fault(self, policy, retries):
        return None if self.serves else "Status code was 503 and not 200"

    def objections_to(self, services, accept):
        return {}

    def answering_ports(self):
        return self.ports(self.in_force)

    def port_fault(self, before, retries):
        return ", ".join(f"port {port} is closed" for port in before if port not in self.answering_ports()) or None

    def profile_problem(self):
        return ""

    def boot_id(self):
        return f"boot {self.boots}"

    def mark_drained(self, drained):
        self.drained = drained

    def await_answer(self, seconds):
        pass

    def gather_facts(self, arguments):
        pass

    def show(self, result):
        self.shown.append(result)

    def now(self):
        return self.clock

    def sleep_until(self, moment):
        self.clock = max(self.clock, moment)

    def _start(self, *things):
        self.disturbances += 1
        self.clock += 0.25
        for thing in things:
            self._started_with[thing] = {name: self._setting(name) for name in self.stored}
            self._started_at[thing] = self.clock
            self.down.discard(thing)

    @property
    def _has_bridge(self):
        return "netfilter" not in self._started_with["docker"] or self.effects["netfilter"] != OUSTS_DOCKER

    def _too_early(self, name, asked):
        undoes = asked["state"] == "original"
        if self.effects[name] == OUSTS_DOCKER and not undoes and set(self.containers) - self.hosted:
            return "A container needs the bridge."
        return "The bridge is off." if name == NETWORK and undoes and self.hosted and not self._has_bridge else ""

    def _has_part(self, name, container):
        return container in self.hosted if name == NETWORK else self.containers.get(container) == UNCONFINED

    def _parts(self, name):
        """For each thing that the switch acts on, whether it runs switched."""
        effect = self.effects[name]
        parts = [name in self._started_with[thing] for thing in (*["kernel"] * effect.reboot, *effect.restart)]
        return [*parts, *(self._has_part(name, one) for one in effect.recreate)] or [name in self.stored]

    def _setting(self, name):
        return (self.stored[name], self.named[name]) if name in self.stored else None

    def _named_after(self, name, asked):
        if asked["state"] == "original":
            return frozenset()
        return names_in(name, asked) | (self.named[name] if SWITCHES[name].cumulative else frozenset())

    def _returned(self, name, asked):
        effect, state = self.effects[name], asked["state"]
        stored = None if state == "original" else (state, self._named_after(name, asked))
        changes = list(effect.changes) if stored != self._setting(name) else []
        options = UNCONFINED if stored else CONFINED

        def outdated(thing):
            return bool(effect.changes) and thing not in self.down and self._started_with[thing].get(name) != stored

        present = [one for one in effect.recreate if effect.changes and one in self.containers]
        recreate = [one for one in present if self._has_part(name, one) != bool(stored)]
        key, wanted = ("host_network", bool(stored)) if name == NETWORK else ("security_opts", options)
        found = {
            one: {"exists": one in self.containers, "security_opts": self.containers.get(one)}
            for one in effect.recreate
        }
        return {
            "changed": bool(changes),
            "changes": changes,
            "gives_up": list(effect.gives_up) if changes and stored else [],
            "departures": self.departures.get(name, []),
            "pending": {
                "reboot": effect.reboot and outdated("kernel"),
                "restart": list(filter(outdated, effect.restart)),
                "recreate": recreate,
            },
            "after": {"containers": found},
            "parts": [
                {"name": one, "options": _asking(name, one), "gives_up": [effect.losses.get(one, f"No {one}.")]}
                for one in effect.parts
            ],
            "devices": effect.devices if stored else {},
            "left_out": self.left_out if stored else {},
            key: dict.fromkeys(effect.recreate if changes or name in self.journal else (), wanted),
        }

    def _plan(self, name, asked):
        returned, undoes = self._returned(name, asked), asked["state"] == "original"
        idle = not (returned["changed"] or any(returned["pending"].values()) or (undoes and name in self.journal))
        way_back = [] if idle else [{"state": self.stored.get(name, "original")}]
        plan = SwitchPlan(idle, undoes, undoes, way_back, returned, [], self.journal.get(name))
        effect = self.effects[name]
        flips = bool(SWITCHES[name].timer) and effect.spares_connections
        return replace(plan, flips_in_service=flips, forgets_connections=effect.forgets_connections)


class ModelTarget:
    def __init__(self, host, replay=None):
        """Without a replay, the user's tasks run at once."""
        self._host, self.check_mode, self.once = host, host.check_mode, (replay or Replay([])).once
        if replay:
            self.run_tasks = replay.pause_for

    def __getattr__(self, name):
        return lambda *arguments, **named: self.once(lambda: self._host.call(name, *arguments, **named), name)


def perform(job, host):
    """Runs the job to its end, with a pause wherever it needs the user's tasks."""
    answers = []
    while True:
        replay = Replay(answers)
        try:
            result = job(ModelTarget(host, replay))
            replay.require_finished()
            return result
        except Pause as pause:
            try:
                host.call("run_tasks", pause.tasks)
            except HotpathError as error:
                replay.fail_pause(HostError(str(error)))
