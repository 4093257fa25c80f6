"""An old container is kept until the new one is verified, and no file goes with it unasked."""

from dataclasses import replace

import pytest

from plugins.module_utils._core.errors import HostError
from plugins.plugin_utils._change.change import Change
from plugins.plugin_utils._change.policy import Interruptions, Policy
from tests.unit.model_host import CONFINED, NETWORK, RECREATES, RESTARTS, Fuse, ModelHost, at, perform

FREE = Policy(may_restart=True, recreate_tasks="new.yml", health_url="http://api/")


def change(host, accept=(), repeat=None, **states):
    requests = {name: {"state": state, "accept": list(accept)} for name, state in states.items()}
    return perform(lambda target: Change(target, FREE, requests, target.survey(requests).plans, repeat).run(), host)


def docker_host(**states):
    return ModelHost(seccomp=RECREATES, container_network=RECREATES, syscall_audit=RESTARTS).having(**states)


def test_a_new_container_that_differs_gives_way_to_the_old_one_without_the_tasks():
    host = docker_host()
    host.spoilt = {"web"}
    outcome = change(host, seccomp="disabled")
    assert (outcome.status, outcome.sound, "web differs" in outcome.reason) == ("undone", True, True)
    assert (host.containers, host.kept, host.journal, len(host.made("run_tasks"))) == ({"web": CONFINED}, {}, {}, 1)


def test_the_old_one_is_kept_until_the_health_check_has_passed():
    host = docker_host()
    host.ailment = lambda in_force: "unhealthy" if in_force else None
    assert change(host, seccomp="disabled").status == "undone"
    assert (host.serves, host.kept, len(host.made("run_tasks"))) == (True, {}, 1)


@pytest.mark.parametrize("repeat", [None, Interruptions(recreate={"web": CONFINED})], ids=["a change", "a baseline"])
def test_files_stop_every_recreation_until_their_loss_is_accepted(repeat):
    host, state = docker_host(), {"syscall_audit" if repeat else "seccomp": "disabled"}
    host.with_files = {"web"}
    assert ("holds files" in change(host, (), repeat, **state).reason, host.made("run_tasks")) == (True, [])
    state = {"seccomp": "disabled"}
    assert (change(host, ["Container_Files"], repeat, **state).status, host.kept) == ("done", {})


def test_files_hold_up_no_other_protection_and_the_journal_stays():
    host = docker_host(seccomp="disabled", syscall_audit="disabled")
    host.with_files = {"web"}
    outcome = change(host, seccomp="original", syscall_audit="original")
    assert (outcome.failed, "hotpath_container" in outcome.reason) == (True, False)
    assert (host.in_force, set(host.journal)) == ({"seccomp"}, {"seccomp"})


def test_an_undo_whose_answer_is_lost_never_brings_the_unprotected_container_back():
    host = docker_host(seccomp="disabled")
    host.hook = Fuse(HostError("It broke."), 1, at("switch", "after"))
    assert change(host, seccomp="original").failed
    assert (host.in_force, host.journal, host.kept) == (set(), {}, {})


def test_a_container_that_is_put_back_keeps_the_journal_of_each_switch():
    host = docker_host(seccomp="disabled", container_network="host")
    obedient = host.run_tasks
    host.run_tasks = lambda tasks: obedient(replace(tasks, container=replace(tasks.container, host_network=True)))
    assert change(host, seccomp="original", container_network="original").failed
    assert host.in_force == set(host.journal) == {"seccomp", NETWORK}


@pytest.mark.parametrize(
    ("state", "policy", "refused"), [("disabled", FREE, True), ("disabled", Policy(), False), ("original", FREE, False)]
)
def test_a_plan_is_refused_for_files_only_where_it_would_remove_a_protection_and_a_container(state, policy, refused):
    survey = docker_host().survey({"seccomp": {"state": state}})
    survey = replace(survey, plans={"seccomp": replace(survey.plans["seccomp"], against_recreating="Files.")})
    assert survey.under(policy).refusals == ({"seccomp": "Files."} if refused else {})


@pytest.mark.parametrize(("policy", "refused"), [(Policy(), True), (Policy(may_restart=True), False)])
def test_units_that_must_restart_together_are_not_left_pending(policy, refused):
    survey = docker_host().survey({"seccomp": {"state": "disabled"}})
    survey = replace(survey, plans={"seccomp": replace(survey.plans["seccomp"], against_waiting="Together.")})
    assert survey.under(policy).refusals == ({"seccomp": "Together."} if refused else {})
