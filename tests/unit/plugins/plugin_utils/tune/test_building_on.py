"""Tunings in which netfilter can be switched only once the container has the host's network."""

import contextlib

import pytest

from plugins.module_utils._core.errors import HostError, Refusal
from plugins.plugin_utils._tune.decision import decision
from tests.support.tunings import Tuning, canary
from tests.unit.model_host import NETWORK, OUSTS_DOCKER, RECREATES, Fuse, Killed, ModelHost

pytestmark = pytest.mark.usefixtures("scratch")
BOTH = {NETWORK, "netfilter"}
TOGETHER, IN_A_ROW = [[NETWORK, "netfilter"]], [NETWORK, "netfilter"]


def tuning(steps):
    host = ModelHost(seccomp=RECREATES, container_network=RECREATES, netfilter=OUSTS_DOCKER)
    return Tuning(api=canary(steps, host, hotpath_pairs=2, hotpath_profile=False, netfilter_state="disabled"))


@pytest.mark.parametrize(
    ("steps", "compared"),
    [
        (TOGETHER, [(set(), BOTH)] * 2),
        ([["netfilter", NETWORK]], [(set(), BOTH)] * 2),
        (IN_A_ROW, [(set(), {NETWORK}), ({NETWORK}, BOTH), (set(), BOTH)]),
        ([*TOGETHER, "seccomp"], [(set(), BOTH), (BOTH, {*BOTH, "seccomp"}), (set(), {*BOTH, "seccomp"})]),
    ],
)
def test_each_sample_is_of_what_it_claims(steps, compared):
    done = tuning(steps).run()
    sides = {(load.step, side): [] for load in done.loads for side in ("before", "after")}
    for load in done.loads:
        sides[load.step, load.side].append(set(load.settings))
    assert list(sides.values()) == [[side, side] for pair in compared for side in pair]
    decided = decision(done.standing)
    assert (done.problem, decided["container_network_state"], decided["netfilter_state"]) == ("", "host", "disabled")


def test_a_step_whose_base_was_not_kept_is_not_measured():
    done = tuning(IN_A_ROW).run(lambda _, found: 900 if found else 1000)
    verdict = done.standing.canaries["api"].evidence["netfilter"].verdict
    assert (done.problem, done.switched, verdict.verdict) == ("", {"api": set()}, "not measured")
    assert "container_network" in verdict.reason


@pytest.mark.parametrize("steps", [["netfilter"], ["netfilter", NETWORK]])
def test_without_its_base_before_it_the_plan_is_refused(steps):
    with pytest.raises(Refusal, match="needs the bridge"):
        tuning(steps).plan()


def test_a_step_goes_off_with_its_base_when_a_candidate_replaces_a_part_of_that():
    steps = [[NETWORK, "seccomp"], "netfilter", {"name": "more", "seccomp_containers": ["web"]}]
    done = tuning(steps).run()
    assert (done.problem, done.switched) == ("", {"api": {*BOTH, "seccomp"}})


@pytest.mark.parametrize("error", [Killed(), HostError("It broke.")], ids=["killed", "failed"])
@pytest.mark.parametrize("steps", [TOGETHER, IN_A_ROW], ids=["together", "in a row"])
def test_wherever_it_is_interrupted_it_resumes(steps, error):
    points = []
    tuning(steps).plan().watch(lambda *point: points.append(point)).run()
    for place in range(0, len(points), 11):
        first = tuning(steps).plan().watch(Fuse(error, place))
        with contextlib.suppress(Killed, HostError):
            first.run()
        done = first if first.standing.finished else first.again().run()
        assert (done.problem, done.canaries["api"].host.in_force) == ("", BOTH), (place, points[place])
