"""What inspect makes of a host's answer and the variables."""

import json
from dataclasses import asdict, replace

import pytest

from plugins.module_utils._core.plan import Pending
from plugins.module_utils._core.status import blank_fact
from plugins.module_utils._switches.register import SWITCHES
from plugins.plugin_utils._input.requests import Wanted
from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._report import drift
from plugins.plugin_utils._report.terminal import inspection
from tests.unit import model_host

MACHINE = replace(model_host.MACHINE, vulnerabilities=("mds", "spectre_v2"))
ARRIVED = {"changes": [], "pending": asdict(Pending()), "obstacles": []}
ASKED = {"seccomp_state": "disabled"}
RECREATE = asdict(Pending(recreate=["web"]))


def decided(**machine):
    return ASKED | {"hotpath_decision": {"measured_on": [replace(MACHINE, **machine).for_comparing()]}}


def inspected(typed, distance=None, switched_on=MACHINE, accepts=False, **fact):
    wanted = Wanted.read(Variables(typed))
    switches = {name: blank_fact() for name in SWITCHES}
    switches["seccomp"] |= {"switched": "disabled", **fact}
    found = {"machine": asdict(MACHINE), "switches": switches, "gains": {}, "risks": {}, "refusals": {}}
    found["distances"] = dict.fromkeys(wanted.states, ARRIVED | (distance or {}))
    found["switched_on"] = [switched_on.for_comparing()]
    return drift.compared(json.loads(json.dumps(found)), wanted, accepts)


def printed(answer):
    return " ".join(" ".join(inspection.fleet_table({"web1": answer})).split())


@pytest.mark.parametrize(
    ("distance", "fact", "words"),
    [
        ({"changes": ["write it"]}, {"switched": None}, "never applied"),
        ({"changes": ["write it"]}, {}, "apply would write it"),
        ({"pending": RECREATE}, {"pending": RECREATE}, "until it gets new containers for web"),
        ({"obstacles": ["No such service."]}, {}, "No such service."),
        ({"opens": ["mds", "tsa"]}, {}, "leave tsa open"),
    ],
)
def test_a_host_that_lacks_a_state_has_drifted_and_is_told_why(distance, fact, words):
    answer = inspected(decided(), distance, **fact)
    word, reason = drift.standing(answer)
    assert (word, words in reason, words in printed(answer)) == ("drifted", True, True)
    assert printed(answer).endswith("apply -e hotpath_hosts=web1 --check --diff")


def test_a_change_that_a_deployment_has_undone_is_drift_without_any_variable():
    assert drift.standing(inspected({}, pending=RECREATE)) == (
        "drifted",
        "Its seccomp still needs new containers for web.",
    )


@pytest.mark.parametrize(
    "typed", [ASKED | {"hotpath_skip": "seccomp"}, ASKED | {"hotpath_decision": {"rejected": ["seccomp"]}}]
)
def test_what_is_excepted_or_rejected_is_not_missed(typed):
    assert drift.standing(inspected(typed, {"changes": ["write it"]}, switched=None)) == ("in order", "")


def test_an_exception_is_listed_and_so_is_a_protection_that_is_off_all_the_same():
    text = printed(inspected(ASKED | {"hotpath_skip": "seccomp"}))
    assert ("seccomp is left out on web1." in text, "has set it to disabled" in text) == (True, True)


@pytest.mark.parametrize("typed", [{}, ASKED, decided(), decided(kernel="6.12.99")])
def test_a_host_that_has_it_all_needs_nothing(typed):
    answer = inspected(typed)
    assert (drift.standing(answer), answer["aged"]) == (("in order", ""), None)
    assert "Next: nothing is needed." in printed(answer)


@pytest.mark.parametrize(
    ("then", "words"),
    [
        ({"kernel": "6.1.0"}, "Xeon, Linux 6.1."),
        ({"cpu_model": "EPYC"}, "EPYC, Linux 6.12."),
        ({"vulnerabilities": ("mds", "l1tf")}, "also reports spectre_v2 and does not report l1tf."),
    ],
)
def test_an_aged_decision_is_told_by_the_file_or_by_the_journal_and_is_no_drift(then, words):
    earlier = replace(MACHINE, **then)
    for answer in (
        inspected(decided(**then)),
        inspected({}, switched_on=earlier),
        inspected(decided(cpu_model="Third"), switched_on=earlier, accepts=True),
    ):
        assert (answer["aged"].endswith(words), words in printed(answer)) == (True, True)
        assert drift.standing(answer)[0] == "in order"
    assert inspected(decided(), switched_on=earlier)["aged"] is None, "it has been measured again"


def test_other_hardware_that_was_accepted_has_not_aged():
    assert inspected(decided(cpu_model="EPYC"), accepts=True)["aged"] is None


def test_nothing_is_called_needless_while_a_host_is_unknown():
    lines = inspection.fleet_table({"web1": inspected(ASKED), "web2": {"lost": True, "msg": "Down."}})
    assert lines[-1].startswith("Next: mend what keeps web2 from being checked")


@pytest.mark.parametrize(("typed", "is_told"), [({}, True), (ASKED, False)])
def test_a_check_that_was_given_nothing_says_so(typed, is_told):
    assert bool(inspection.scope({"web1": inspected(typed) | {"fails_on_drift": True}})) == is_told
