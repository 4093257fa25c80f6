"""What apply and restore say of the user's own steps."""

import json

import pytest

from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._report.terminal.summary import on_own_steps
from tests.support.tunings import Tuning, canary
from tests.unit.model_host import OWN

DECIDED = {"version": 2, "own_steps": {"mine": {"apply": "on.yml", "undo": "off.yml"}}}
NOT_UNDONE = "Not undone: your own step mine. Where it is applied, run {} with a playbook of your own."


@pytest.fixture
def said(tmp_path):
    def say(playbook, decision=None, results=None, hosts=("api",)):
        if results:
            (tmp_path / "results.json").write_text(json.dumps(results))
        return on_own_steps(
            playbook, Variables({"hotpath_decision": decision, "hotpath_results_dir": str(tmp_path)}), hosts
        )

    return say


def tuning():
    return Tuning(api=canary([OWN], hotpath_pairs=2, hotpath_profile=False))


def test_apply_names_the_file_to_roll_out(said):
    (note,) = said("apply", DECIDED)
    assert note.startswith("Not applied: your own step mine") and "Roll on.yml out" in note


@pytest.mark.parametrize("decision", [None, DECIDED | {"finished": False}, DECIDED | {"own_steps": ["mine"]}])
def test_apply_advises_no_roll_out_of_a_decision_that_it_refuses(said, decision):
    assert said("apply", decision) == []


@pytest.mark.parametrize("finished", [True, False])
def test_restore_names_the_undo_even_beside_damaged_results(said, finished):
    assert said("restore", DECIDED | {"finished": finished}, {"version": 2}) == [NOT_UNDONE.format("off.yml")]


def test_restore_names_a_step_that_a_killed_tuning_left_on_one_of_its_hosts(said):
    results = tuning().killed_while_on("mine").stored
    assert said("restore", "a bad decision", results) == [NOT_UNDONE.format(OWN["undo"])]
    assert said("restore", results=results, hosts=["another"]) == []


def test_restore_says_nothing_of_a_step_that_was_undone(said):
    assert said("restore", results=tuning().run(lambda *_: 1000).stored) == []


def test_restore_names_each_undo_of_a_name_once(said):
    results, same = tuning().run().stored, DECIDED | {"own_steps": {"mine": OWN}}
    assert said("restore", same, results) == [NOT_UNDONE.format(OWN["undo"])]
    assert said("restore", DECIDED, results) == [NOT_UNDONE.format(file) for file in ("off.yml", OWN["undo"])]
