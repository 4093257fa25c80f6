"""With one line in the register, another engine serves both switches and recreation. Its host can run no command."""

import itertools
from dataclasses import dataclass, replace

import pytest

from plugins.module_utils._core.errors import HostError, Refusal
from plugins.module_utils._core.host import Host, Moment
from plugins.module_utils._core.journal import Journal
from plugins.module_utils._core.lifecycle import Lifecycle
from plugins.module_utils._core.plan import Request, SetFile
from plugins.module_utils._switches.register import SWITCHES
from plugins.module_utils._system.containers import register
from plugins.module_utils._system.containers.engine import Engine, Instance
from plugins.module_utils._system.containers.model import (
    BUILTIN,
    UNCONFINED,
    Binding,
    Container,
    Live,
    Network,
    Networking,
    State,
    profile_in,
)
from plugins.module_utils._system.containers.recreation import calls
from plugins.module_utils._system.systemd.processes import Process
from plugins.module_utils._system.systemd.units import Unit
from plugins.plugin_utils._change import liveness
from tests.unit.plugins.module_utils.system.docker_states import INSTALLED

PROFILE = "/etc/crate.profile"
PID = 7
FIRST = {"security_opts": [], "host_network": False, "memory": 5}
TERMS = {"web": {"may_move": True, "must_run": True}}
CHANGES = {"seccomp": "disabled", "container_network": "host"}


@dataclass(frozen=True)
class CrateState(State):
    name, service, absence, default_network = "crate", "crate.service", "There is no Crate.", "yard"

    profile: str | None = None


@dataclass
class CrateProfile:
    """A file that holds only the profile's name, and that every new container reads."""

    state: CrateState

    def without_ours(self, record):
        return record.things("crate").get(PROFILE, self.state.profile) or BUILTIN

    def change(self, plan, record, profile):
        plan.found["crate"] = {PROFILE: self.state.profile}
        plan.operations.append(SetFile(PROFILE, self.state.profile, profile))

    def take_back(self, plan, record):
        if (found := record.things("crate").get(PROFILE)) != self.state.profile:
            plan.operations.append(SetFile(PROFILE, self.state.profile, found))

    def bring_into_effect(self, plan, request, may_refuse):
        pass


class Crate:
    """The engine and its client. Its container web listens on port 8080, and publishes that."""

    name = "crate"

    def __init__(self, host):
        self.host, self.warnings, self.runs = host, [], True
        self.containers, self.bare, self.written, self._ids = {}, set(), {}, itertools.count()
        self.start(self.create("web", FIRST))

    def observe(self, host):
        containers = [self._container(one) for one in self.containers.values() if one.name == "web"]
        live = Live(host.read(PROFILE) or BUILTIN, False, containers) if self.runs else None
        return CrateState(Unit({"LoadState": "loaded"}), (1, 0), live, [], host.read(PROFILE))

    def _container(self, one):
        own = not one.blueprint["host_network"]
        return Container(
            one.name,
            one.id,
            one.running,
            network_mode="yard" if own else "host",
            security_opts=one.blueprint["security_opts"],
            processes=[Process(PID, Moment("boot", 1), 0 if one.id in self.bare else 2)],
            pid=PID,
            networks=["yard"] * own,
            bindings=[Binding("tcp", 8080, "0.0.0.0", 8080)] * own,
        )

    def names(self):
        return [one.name for one in self.containers.values()]

    def find(self, name):
        return next((one for one in self.containers.values() if name in (one.name, one.id)), None)

    def create(self, name, blueprint, note=None):
        new = Instance(name, f"id{next(self._ids)}", blueprint, "created", 0, "image", [], [], note=note)
        self.containers[new.id] = new
        if (profile_in(blueprint["security_opts"]) or self.host.read(PROFILE)) == UNCONFINED:
            self.bare.add(new.id)
        return new.id

    def _set(self, container_id, **changes):
        self.containers[container_id] = self.containers[container_id]._replace(**changes)

    def start(self, container_id):
        self._set(container_id, status="running")

    def stop(self, container):
        self._set(container.id, status="exited")

    def rename(self, container_id, name):
        assert not self.find(name)
        self._set(container_id, name=name)

    def delete(self, container_id):
        del self.containers[container_id]

    def differences(self, old, new, with_network):
        return [key for key in ("memory", *["host_network"] * with_network) if old[key] != new[key]]

    def successor(self, recipe, old, may_move, described):
        return {**old, **described, "security_opts": recipe.security_opts, "host_network": recipe.host_network}

    def replicas(self, container):
        return []

    def stop_strays(self, name, spare):
        return []

    def changes(self, container_id):
        return self.written.get(container_id, {})

    def holds_data(self, container_id, path):
        return True


class MemoryHost(Host):
    def __init__(self):
        self.only_looks, self.programs = False, {"crate"}
        listening = "title\n 0: 00000000:1F90 0:0 0A 0:0 0:0 0 33 0 77 1\n"
        self.files = {"/proc/modules": "", f"/proc/{PID}/net/tcp": listening, f"/proc/{PID}/fd/3": ""}
        self.crate = Crate(self)

    def read(self, path):
        return "" if path.endswith("modules.builtin") else self.files.get(path)

    def exists(self, path):
        return path in self.files

    def link_target(self, path):
        is_own = path == f"/proc/{PID}/ns/net" and not self.crate.find("web").blueprint["host_network"]
        return "socket:[77]" if "/fd/" in path else f"net:[{is_own}]"

    def names_in(self, directory):
        return [path.rpartition("/")[2] for path in self.files if path.rpartition("/")[0] == directory]

    def write(self, path, content, mode=0o644):
        self.files[path] = content

    def remove(self, path):
        self.files.pop(path, None)

    def has(self, program):
        return program in self.programs

    def attempt(self, argv, stdin=None):
        raise AssertionError(f"{argv} went past the interface.")

    def now(self):
        return Moment("boot", 1000)

    def for_looking(self):
        return self

    def missing_parents(self, path):
        return []

    def make_directory(self, *_):
        pass

    remove_directory_if_empty = discard_draft = make_directory


@pytest.fixture
def host():
    host = MemoryHost()
    engine = Engine(
        name="crate",
        program="crate",
        observe=host.crate.observe,
        networking=lambda *_: Networking({"yard": Network(bridge="yard0")}),
        stored=lambda *_: None,
        default_profile=CrateProfile,
        connect=lambda _: host.crate,
        liveness=lambda names: f"crate runs {' '.join(names)}",
    )
    found = list(register.ENGINES)
    register.ENGINES.append(engine)
    yield host
    register.ENGINES[:] = found


def call(host, switch, state, **options):
    return Lifecycle(SWITCHES[switch], host, Journal(host, switch)).converge(Request(state, options))


def run_tasks(host, wanted, **described):
    assert calls.keep(host, TERMS)["faults"] == {}
    now = {**host.crate.find("web").blueprint, **{key: one["web"] for key, one in wanted.items() if one}}
    calls.replace(host, {"name": "web", "extra_hosts": [], **now}, described)


def converge(host, switch, state, **options):
    """As the controller does."""
    first = call(host, switch, state, **options)
    assert first.pending.recreate == ["web"]
    run_tasks(host, first.plan.returns)
    assert calls.finish(host, "verify", TERMS)["faults"] == calls.finish(host, "release", TERMS)["faults"] == {}
    last = call(host, switch, state, **options)
    assert not last.pending
    return last.after


def beside_a_stopped_docker(host):
    def refuse(dummy):
        raise Refusal("Docker is not running.")

    host.programs.add("dockerd")
    register.ENGINES[0] = replace(register.ENGINES[0], observe=lambda _: INSTALLED, connect=refuse)


def beside_a_broken_docker(host):
    def fail(dummy):
        raise HostError("Docker does not answer.")

    host.programs.add("dockerd")
    register.ENGINES[0] = replace(register.ENGINES[0], observe=fail, connect=fail)


@pytest.mark.parametrize("prepare", [id, beside_a_stopped_docker, beside_a_broken_docker])
def test_both_switches_change_its_container_and_put_it_back(host, prepare):
    prepare(host)
    files = dict(host.files)
    facts = {name: converge(host, name, state, containers=["web"]) for name, state in CHANGES.items()}
    assert facts["seccomp"]["containers"]["web"]["filtered"] is False
    assert facts["container_network"]["containers"]["web"]["host_network"] is True
    web = host.crate.find("web")
    assert web.blueprint == {**FIRST, "security_opts": ["seccomp=unconfined"], "host_network": True}
    assert Journal(host, "container_network").load().things("recreated") == {"web": web.id}
    for name in CHANGES:
        converge(host, name, "original")
    assert (host.crate.names(), host.crate.find("web").blueprint, host.files) == (["web"], FIRST, files)


def test_its_default_profile_goes_and_comes_back(host):
    fact = converge(host, "seccomp", "disabled", engines=["Crate"])
    assert (fact["engines"]["crate"]["profile"], fact["containers"]["web"]["filtered"]) == (UNCONFINED, False)
    assert converge(host, "seccomp", "original")["containers"]["web"]["filtered"] is True
    assert (host.exists(PROFILE), Journal(host, "seccomp").exists) == (False, False)


@pytest.mark.parametrize("switch", CHANGES)
def test_no_other_engine_can_end_an_undo_by_not_having_the_container(host, switch):
    converge(host, switch, CHANGES[switch], containers=["web"])
    host.programs.add("dockerd")
    register.ENGINES[0] = replace(register.ENGINES[0], observe=lambda _: replace(INSTALLED, live=Live(None, False, [])))
    host.crate.runs = False
    assert Lifecycle(SWITCHES[switch], host, Journal(host, switch)).propose(Request("original")).plan.unmet


def test_a_container_does_not_count_as_gone_while_an_engine_cannot_be_asked(host):
    assert calls.keep(host, {"job": TERMS["web"]})["kept"] == {}
    beside_a_stopped_docker(host)
    with pytest.raises(Refusal):
        calls.keep(host, {"job": TERMS["web"]})


def test_a_new_container_that_differs_gives_way_to_the_old_one(host):
    old = host.crate.find("web")
    run_tasks(host, {}, memory=6)
    assert "memory" in calls.finish(host, "verify", TERMS)["faults"]["web"]
    assert calls.finish(host, "put_back", TERMS)["faults"] == {}
    assert list(host.crate.containers.values()) == [old]


def test_files_in_its_writable_layer_keep_a_container_from_being_recreated(host):
    host.crate.written[host.crate.find("web").id] = {"/orders": "added"}
    fault = calls.keep(host, TERMS)["faults"]["web"]
    assert ("/orders" in fault, "crate cp" in fault, host.crate.names()) == (True, True, ["web"])


class Killed(BaseException):
    pass


@pytest.mark.parametrize("error", [Killed, HostError])
@pytest.mark.parametrize("verb", ["create", "rename", "stop", "start", "delete"])
def test_wherever_a_recreation_breaks_off_the_next_run_leaves_one_container_that_runs(host, verb, error):
    work = getattr(Crate, verb)
    for place in itertools.count():
        made = itertools.count()

        def breaking(*arguments, made=made, place=place):
            if next(made) == place:
                raise error
            return work(host.crate, *arguments)

        setattr(host.crate, verb, breaking)
        try:
            if not calls.keep(host, TERMS)["faults"]:
                calls.replace(host, {"name": "web", "extra_hosts": [], **FIRST}, {})
                calls.finish(host, "verify", TERMS)
                calls.finish(host, "release", TERMS)
        except error:
            pass
        has_broken = next(made) > place
        delattr(host.crate, verb)
        assert calls.finish(host, "recover", {})["faults"] == {}
        assert (host.crate.names(), host.crate.find("web").running, register.left_recreating(host)) == (
            ["web"],
            True,
            [],
        )
        if not has_broken:
            break
    assert place > 0


def test_the_controller_asks_it_which_containers_run(host):
    assert "crate runs web" in liveness.script([], ["web"])
