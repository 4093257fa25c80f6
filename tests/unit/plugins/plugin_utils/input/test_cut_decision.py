"""A decision.yml that lost its end, as in a full disk or a careless copy, must not go out in part."""

import json

import pytest
import yaml

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._switches.register import SWITCHES
from plugins.plugin_utils._input import requests
from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._tune.decision import decision_file
from plugins.plugin_utils._tune.log import results
from tests.support import paths

STORED = paths.CASES / "formats"
# It would go out wherever the decision did not say otherwise.
INVENTORY = {"seccomp_state": "disabled", "cpu_mitigations_state": "disabled", "netfilter_state": "disabled"}


def asked(text, inventory=INVENTORY):  # pylint: disable=dangerous-default-value
    """What apply would ask of the switches, or None for a refusal. Ansible itself takes only a mapping for -e."""
    try:
        given = yaml.load(text, yaml.CSafeLoader)
        if not isinstance(given, dict):
            return None
        variables = Variables(inventory | given)
        states = requests.to_apply(variables).states
        return {name: requests.parameters(name, state, variables) for name, state in states.items()}
    except (yaml.YAMLError, Refusal):
        return None


@pytest.fixture(scope="module")
def written():
    """From a tuning that kept one mitigation of four."""
    return decision_file(results.read(json.loads((STORED / "2/priced/results.json").read_text())).standing)


def test_cut_at_any_byte_it_is_whole_or_refused(written):
    whole = asked(written)
    assert whole["cpu_mitigations"]["vulnerabilities"] == ["meltdown"]
    assert [written[:size][-40:] for size in range(len(written)) if asked(written[:size]) not in (None, whole)] == []


def test_the_end_of_another_decision_does_not_make_it_whole(written):
    last = yaml.safe_load(written).popitem()
    cut = written.rpartition("cpu_mitigations_vulnerabilities")[0]
    assert asked(cut, INVENTORY | {last[0]: f"{last[1]}0"}) is None


def test_its_owner_may_edit_it_and_add_to_it(written):
    edited = written.replace("- meltdown\n", "- mds\n") + "seccomp_services: [api]\n"
    assert asked(edited)["cpu_mitigations"]["vulnerabilities"] == ["mds"]
    assert asked(edited)["seccomp"]["services"] == ["api"]


@pytest.mark.parametrize("name", ["1/decision.yml", "2/decision.yml", "2/priced/decision.yml"])
def test_one_of_an_earlier_release_opens_and_is_refused_if_cut_before_it_says_what_was_rejected(name):
    text = (STORED / name).read_text()
    assert asked(text)
    assert [text[:size][-40:] for size in range(text.index("  accepted:")) if asked(text[:size])] == []


def test_a_cut_decision_does_not_stand_in_the_way_back():
    variables = Variables({"hotpath_decision": {"version": 2, "finished": True}})
    assert {requests.parameters(name, "original", variables)["state"] for name in SWITCHES} == {"original"}
    with pytest.raises(Refusal, match=r"cut short.*tuning_report"):
        requests.parameters("seccomp", "disabled", variables)
