"""Switches that build on each other, and that share a container. The model host refuses a wrong order."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import HostError
from plugins.plugin_utils._change.change import Change
from plugins.plugin_utils._change.model import Outcome
from plugins.plugin_utils._change.policy import Policy
from tests.unit.model_host import CONFINED, NETWORK, OUSTS_DOCKER, RECREATES, Fuse, ModelHost, perform

FREE = Policy(may_restart=True, recreate_tasks="new.yml", health_url="http://api/")
ALL = {"seccomp": "disabled", NETWORK: "host", "netfilter": "disabled"}
orders = st.permutations(list(ALL))


def docker_host():
    return ModelHost(seccomp=RECREATES, container_network=RECREATES, netfilter=OUSTS_DOCKER)


def change(host, states, policy=FREE):
    requests = {name: {"state": state} for name, state in states.items()}
    plans = host.survey(requests).plans
    return perform(lambda target: Change(target, policy, requests, plans).run(), host)


def interruptions(host):
    return [call[0] for call in host.made("restart", "run_tasks")]


@given(orders, orders)
def test_in_any_order_one_new_container_comes_before_dockers_restart_and_after_it_on_the_way_back(there, back):
    host = docker_host()
    assert change(host, {name: ALL[name] for name in there}) == Outcome("done")
    assert (host.in_force, interruptions(host)) == (set(ALL), ["run_tasks", "restart"])
    assert change(host, dict.fromkeys(back, "original")) == Outcome("done")
    assert (host.switched, host.journal, interruptions(host)[2:]) == (set(), {}, ["restart", "run_tasks"])


def test_whichever_call_fails_all_is_undone():
    points, whole = [], docker_host()
    whole.hook = lambda *point: points.append(point)
    change(whole, ALL)
    for place, point in enumerate(points):
        host = docker_host()
        host.hook = Fuse(HostError("It broke."), place)
        assert change(host, ALL).status == "undone", (place, point)
        assert (host.switched, host.journal, host.containers, host.serves) == (set(), {}, {"web": CONFINED}, True)


def test_a_switch_is_not_called_while_the_one_that_it_waits_for_is_pending():
    host = docker_host()
    assert change(host, ALL, Policy(may_restart=True)).status == "pending"
    assert set(host.stored) == {"seccomp", NETWORK}
    host = docker_host().having(**ALL)
    assert change(host, dict.fromkeys(ALL, "original"), Policy()).status == "pending"
    assert set(host.stored) == {NETWORK}


@pytest.mark.parametrize("is_gone", [False, True])
@pytest.mark.parametrize(("first", "then"), [("seccomp", NETWORK), (NETWORK, "seccomp")])
def test_a_later_run_for_one_switch_keeps_what_the_other_wants(first, then, is_gone):
    host = docker_host()
    change(host, {first: ALL[first]})
    host.hook = Fuse(HostError("It broke."), 0, lambda *point: is_gone and point == ("run_tasks", "during"))
    change(host, {then: ALL[then]})
    assert host.in_force == ({first} if is_gone else {first, then})
    assert change(host, {then: "original"}) == Outcome("done")
    assert host.in_force == {first}


def test_tasks_that_undo_the_other_switch_fail_the_change():
    host = docker_host().having(container_network="host")
    obedient = host.run_tasks
    host.run_tasks = lambda tasks: obedient(replace(tasks, container=replace(tasks.container, host_network=False)))
    outcome = change(host, {"seccomp": "disabled"})
    assert (outcome.status, "hotpath_container" in outcome.reason, host.in_force) == ("undone", True, {NETWORK})
