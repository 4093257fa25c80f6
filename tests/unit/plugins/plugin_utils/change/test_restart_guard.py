"""No restart of Docker stops a container unasked, whichever way the change goes and whoever asks for it."""

import pytest

from plugins.plugin_utils._change.change import Change
from plugins.plugin_utils._change.policy import Interruptions, Policy
from tests.unit.model_host import RESTARTS, Effect, ModelHost, perform

DOCKER = "docker.service"
FREE = Policy(may_restart=True, health_url="http://api/")
OBJECTION = "The container job would stay down."


class HostWithAJob(ModelHost):
    """`job` runs without a restart policy."""

    job = True

    def __init__(self, switch):
        super().__init__(**{switch: Effect(restart=(DOCKER,)), "cpu_mitigations": RESTARTS})

    def objections_to(self, services, accept):
        return {DOCKER: OBJECTION} if self.job and "stopped_containers" not in accept else {}

    @property
    def restarted(self):
        return [service for dummy, services in self.made("restart") for service in services]


def change(host, states, accept=(), repeat=None):
    requests = {name: {"state": state, "accept": list(accept)} for name, state in states.items()}
    plans = host.survey(requests).plans
    return perform(lambda target: Change(target, FREE, requests, plans, repeat).run(), host)


def switched(switch):
    host = HostWithAJob(switch)
    host.job = False
    assert change(host, {switch: "disabled", "cpu_mitigations": "disabled"}).status == "done"
    host.job, host.calls = True, []
    return host


@pytest.mark.parametrize("switch", ["netfilter", "seccomp", "syscall_audit"])
def test_a_restore_does_all_but_that_restart_and_finishes_once_it_is_accepted(switch):
    host, back = switched(switch), dict.fromkeys([switch, "cpu_mitigations"], "original")
    outcome = change(host, back)
    assert (outcome.failed, OBJECTION in outcome.reason, host.restarted) == (True, True, ["api"])
    assert (host.stored, list(host.journal)) == ({}, [switch])
    assert change(host, back, ["stopped_containers"]).status == "done"
    assert (host.restarted, host.journal) == (["api", DOCKER], {})


def test_a_change_is_undone_where_the_container_came_after_its_plan():
    host = HostWithAJob("seccomp")
    outcome = change(host, {"seccomp": "disabled"})
    assert (outcome.status, OBJECTION in outcome.reason, host.restarted, host.switched) == ("undone", True, [], set())


def test_a_rollback_spares_a_container_that_came_after_the_first_restart():
    host = HostWithAJob("seccomp")
    host.job, host.ailment = False, lambda in_force: "unhealthy" if in_force else None
    host.hook = lambda *point: setattr(host, "job", host.job or point == ("restart", "after"))
    outcome = change(host, {"seccomp": "disabled"})
    assert (outcome.status, OBJECTION in outcome.reason, host.restarted) == ("failed", True, [DOCKER])


def test_a_restart_that_only_evens_out_a_sample_is_left_out():
    host = switched("seccomp")
    assert change(host, {"cpu_mitigations": "original"}, repeat=Interruptions(restart=(DOCKER,))).status == "done"
    assert host.restarted == ["api"]
