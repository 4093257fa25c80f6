"""One host's change, and the rules of its rollback."""

import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import HostError, Refusal, Reverted, Unreachable
from plugins.plugin_utils._change.change import Change
from plugins.plugin_utils._change.model import Outcome
from plugins.plugin_utils._change.policy import Interruptions, Policy
from tests.unit.model_host import (
    CONFINED,
    INTERRUPTING,
    LIVE,
    REBOOTS,
    RECREATES,
    RESTARTS,
    UNCONFINED,
    Fuse,
    ModelHost,
    at,
    perform,
)

FREE = Policy(may_reboot=True, may_restart=True, recreate_tasks="recreate.yml", services=("api",))
CHECKED = replace(FREE, health_url="http://api/")
BROKE = HostError("It broke.")
BOTH = {"seccomp": "disabled", "netfilter": "nftables"}
effects = st.fixed_dictionaries(dict.fromkeys(BOTH, st.sampled_from([LIVE, REBOOTS, RESTARTS, RECREATES])))


def change(host, policy=CHECKED, repeat=None, edit=None, **states):
    """`edit` replaces parts of each plan."""
    requests = {name: {"state": state, "health_url": policy.health_url} for name, state in states.items()}
    plans = {name: replace(plan, **edit or {}) for name, plan in host.survey(requests).plans.items()}
    return perform(lambda target: Change(target, policy, requests, plans, repeat).run(), host)


def ill(host, ailment="unhealthy", when=bool):
    host.ailment = lambda in_force: ailment if when(in_force) else None
    return host


@given(effects, st.booleans(), st.booleans(), st.sampled_from(["", "recreate.yml"]), st.booleans())
def test_nothing_is_interrupted_without_leave_twice_or_in_check_mode(own, reboot, restart, tasks, check_mode):
    host = ModelHost(**own)
    host.check_mode = check_mode
    outcome = change(host, Policy(reboot, restart, tasks), **BOTH)
    if check_mode:
        assert (outcome.status, host.calls) == ("would change", [])
        return
    reboots = reboot and REBOOTS in own.values()
    due = [
        reboots,
        restart and RESTARTS in own.values() and not reboots,
        restart and tasks and RECREATES in own.values(),
    ]
    assert [len(host.made(call)) for call in INTERRUPTING] == [bool(one) for one in due]
    assert outcome.status == ("done" if host.in_force == set(BOTH) else "pending")
    assert ("hotpath_allow_" in outcome.reason) == (outcome.status == "pending")


@given(effects, st.randoms(use_true_random=True), st.sampled_from([HostError, Unreachable]))
def test_whichever_call_fails_the_host_serves_as_it_was_found(own, dice, error):
    points, whole, host = [], ModelHost(**own), ModelHost(**own)
    whole.hook = lambda *point: points.append(point)
    assert change(whole, **BOTH) == Outcome("done")
    host.hook = Fuse(error("It broke."), dice.randrange(len(points)))
    outcome = change(host, **BOTH)
    assert (outcome.status, outcome.sound, outcome.reason[:9]) == ("undone", True, "It broke.")
    assert (host.switched, host.journal, host.containers, host.serves) == (set(), {}, {"web": CONFINED}, True)


def test_the_way_back_leads_to_the_earlier_states_the_last_switch_first_and_asks_no_url():
    host = ill(ModelHost().having(netfilter="iptables_nft"), when=lambda in_force: "seccomp" in in_force)
    outcome = change(host, **BOTH)
    assert (outcome.status, outcome.sound) == ("undone", True)
    assert host.asked() == [*BOTH.items(), ("netfilter", "iptables_nft"), ("seccomp", "original")]
    assert ["health_url" in call[2] for call in host.made("switch")] == [True, True, False, False]


def test_a_way_back_of_several_requests_is_taken_in_order():
    host = ill(ModelHost())
    change(host, edit={"way_back": [{"state": "original"}, {"state": "earlier"}]}, seccomp="disabled")
    assert [state for dummy, state in host.asked()] == ["disabled", "original", "earlier"]


def test_only_what_this_run_has_changed_is_undone():
    host = ill(ModelHost().having(seccomp="disabled"), when=lambda in_force: "netfilter" in in_force)
    assert change(host, **BOTH).status == "undone"
    assert (host.switched, ("seccomp", "original") in host.asked()) == ({"seccomp"}, False)


@pytest.mark.parametrize("effect", [RESTARTS, REBOOTS, RECREATES])
def test_what_an_earlier_run_left_pending_is_undone_once_this_run_has_brought_it_into_effect(effect):
    host = ill(ModelHost(seccomp=effect))
    assert change(host, Policy(), seccomp="disabled").status == "pending"
    assert change(host, edit={"way_back": [{"state": "original"}]}, seccomp="disabled").status == "undone"
    assert (host.switched, host.serves) == (set(), True)


def test_a_host_that_is_in_the_state_is_checked_and_never_called():
    host = ModelHost().having(**BOTH)
    assert change(host, **BOTH) == Outcome("done")
    outcome = change(ill(host), **BOTH)
    assert (outcome.status, outcome.failed, outcome.sound, host.asked()) == ("untouched", True, False, [])


def test_an_ill_host_that_we_never_changed_does_not_hold_up_a_restore():
    assert change(ill(ModelHost(), when=lambda _: True), seccomp="original") == Outcome("done")


@pytest.mark.parametrize(("error", "status"), [(Refusal, "untouched"), (Reverted, "undone")])
def test_a_call_that_was_refused_or_reverted_is_not_undone_again(error, status):
    host = ModelHost()
    host.hook = Fuse(error("No."), 0, at("switch"))
    assert (change(host, netfilter="nftables").status, len(host.asked())) == (status, 1)


@pytest.mark.parametrize("error", [Refusal, Reverted])
def test_a_second_call_that_was_refused_or_reverted_leaves_the_first_to_undo(error):
    host = ModelHost(seccomp=REBOOTS)
    host.hook = Fuse(error("No."), 3, at("switch"))
    assert (change(host, **BOTH).status, host.switched) == ("undone", set())


@pytest.mark.parametrize(
    ("when", "status", "switched"),
    [
        (lambda in_force: not in_force, "undone", {"seccomp"}),
        (lambda _: True, "failed", set()),
    ],
)
def test_a_protection_that_has_returned_goes_again_only_where_it_harmed_a_healthy_service(when, status, switched):
    host = ill(ModelHost(seccomp=RESTARTS).having(seccomp="disabled"), when=when)
    outcome = change(host, seccomp="original")
    assert (outcome.status, outcome.sound, host.switched) == (status, bool(switched), switched)
    assert "seccomp" in outcome.reason


def test_a_health_check_that_cannot_run_does_not_hold_the_rollback_up():
    host = ModelHost().having(seccomp="disabled")

    def break_the_check(call, dummy):
        if call == "health_fault" and "netfilter" in host.switched:
            raise BROKE

    host.hook = break_the_check
    outcome = change(host, seccomp="original", netfilter="disabled")
    assert (outcome.status, host.switched) == ("failed", set())


@pytest.mark.parametrize("policy", [FREE, CHECKED])
def test_a_restore_that_fails_in_another_switch_weakens_nothing(policy):
    host = ModelHost().having(**BOTH)
    host.hook = Fuse(BROKE, 1, at("switch"))
    outcome = change(host, policy, netfilter="original", seccomp="original")
    assert (outcome.status, outcome.stays, host.switched) == ("failed", False, {"seccomp"})


@given(effects, st.randoms(use_true_random=True))
def test_whichever_switch_cannot_be_undone_the_other_comes_back_and_the_outcome_tells_them_apart(own, dice):
    broken, other = dice.sample(list(BOTH), 2)
    # Two switches that share the container would both need it made anew.
    host = ModelHost(**own | {broken: LIVE}).having(**BOTH)
    switch = host.switch

    def fail_one(name, parameters):
        if name == broken:
            raise BROKE
        return switch(name, parameters)

    host.switch = fail_one
    outcome = change(host, **dict.fromkeys(BOTH, "original"))
    assert (outcome.status, outcome.sound, host.switched) == ("failed", True, {broken})
    assert outcome.reason.startswith(f"{broken}: {BROKE}")
    assert re.findall("|".join(BOTH), outcome.reason) == [broken, broken, other], "the cause, what is off, what is back"


def test_a_rollback_that_fails_in_one_switch_still_undoes_the_other():
    host = ill(ModelHost())
    host.hook = Fuse(BROKE, 2, at("switch"))
    assert (change(host, **BOTH).status, host.switched) == ("failed", {"netfilter"})


@pytest.mark.parametrize(("accept", "status"), [([], "undone"), (["Closed_Ports"], "done")])
def test_a_change_of_the_network_that_closes_a_port_to_the_outside_is_undone(accept, status):
    host = ModelHost(container_network=RECREATES)
    host.ports = lambda in_force: [9090] if in_force else [8080, 9090]
    requests = {"container_network": {"state": "host", "accept": accept}}
    plans = host.survey(requests).plans
    outcome = perform(lambda target: Change(target, CHECKED, requests, plans).run(), host)
    assert (outcome.status, outcome.sound, bool(host.switched)) == (status, True, status == "done")
    assert ("8080" in outcome.reason and "closed_ports" in outcome.reason) == (status == "undone")


def test_the_way_back_may_close_the_ports_that_the_change_had_opened():
    host = ModelHost(container_network=RECREATES).having(container_network="host")
    host.ports = lambda in_force: [8080, 9090] if in_force else [8080]
    assert change(host, container_network="original") == Outcome("done")


def test_a_restore_that_the_host_has_reverted_fails_and_names_the_protection_that_is_off():
    host = ModelHost().having(netfilter="disabled")
    host.hook = Fuse(Reverted("It was not confirmed."), 0, at("switch"))
    outcome = change(host, netfilter="original")
    assert (outcome.status, outcome.failed, host.switched) == ("undone", True, {"netfilter"})
    assert "netfilter" in outcome.reason.partition("It was not confirmed.")[2]


def test_a_host_that_stays_away_is_lost_with_the_change_that_it_may_have():
    host = ModelHost(seccomp=REBOOTS)
    host.hook = lambda call, _: setattr(host, "gone", host.gone or call == "reboot")
    outcome = change(host, **BOTH)
    assert (outcome.status, outcome.sound, outcome.stays) == ("lost", False, True)
    assert "seccomp, netfilter" in outcome.reason


def test_a_host_is_sound_only_when_all_is_undone_and_it_is_healthy():
    host = ill(ModelHost())
    host.hook = Fuse(BROKE, 1, at("switch"))
    outcome = change(host, seccomp="disabled")
    assert (outcome.status, outcome.sound, outcome.stays) == ("failed", False, True)
    assert ("503" in outcome.reason, "seccomp: It broke." in outcome.reason) == (True, True)
    outcome = change(ill(ModelHost(), when=lambda _: True), seccomp="disabled")
    assert (outcome.status, outcome.sound, outcome.reason.count("503")) == ("undone", False, 2)


@pytest.mark.parametrize("ailment", ["dies", "loops"])
@pytest.mark.parametrize("effect", [RESTARTS, REBOOTS, RECREATES])
def test_a_service_that_does_not_stay_up_fails_the_change_without_a_health_url(effect, ailment):
    host = ill(ModelHost(seccomp=effect), ailment)
    outcome = change(host, FREE, seccomp="disabled")
    assert (outcome.status, outcome.sound, host.switched) == ("undone", True, set())
    assert ("web" if effect == RECREATES else "api") in outcome.reason


def test_a_service_that_did_not_run_before_need_not_run_after():
    assert change(ModelHost(seccomp=REBOOTS), replace(FREE, services=()), seccomp="disabled") == Outcome("done")
    host = ill(ModelHost(seccomp=RESTARTS), "dies", lambda _: True)
    assert change(host, FREE, seccomp="disabled") == Outcome("done")


@pytest.mark.parametrize(
    ("effect", "call", "cause"),
    [
        (REBOOTS, "reboot", "/proc/cmdline"),
        (RESTARTS, "restart", "KillMode"),
        (RECREATES, "run_tasks", "hotpath_container"),
    ],
)
def test_what_was_done_and_is_still_pending_is_a_failure(effect, call, cause):
    host = ModelHost(seccomp=effect)
    setattr(host, call, lambda *_: None)
    outcome = change(host, seccomp="disabled")
    assert (outcome.status, cause in outcome.reason, host.switched) == ("undone", True, set())


def test_what_is_to_be_repeated_is_done_with_nothing_pending_and_containers_stay_as_they_are():
    host = ModelHost(seccomp=RECREATES).having(seccomp="disabled")
    repeat = Interruptions(restart=("api",), recreate={"web": CONFINED})
    assert change(host, repeat=repeat, edit={"idle": False}, seccomp="disabled") == Outcome("done")
    assert [call[0] for call in host.made(*INTERRUPTING)] == ["restart", "run_tasks"]
    assert host.containers == {"web": UNCONFINED}
