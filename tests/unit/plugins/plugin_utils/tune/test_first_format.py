"""Tunings that the first release left unfinished: its real results.json, wound back to the middle of the last step."""

import json

import pytest

from plugins.module_utils._core.errors import Refusal
from plugins.plugin_utils._change.model import Journalled
from plugins.plugin_utils._report.page.content import page
from plugins.plugin_utils._report.terminal.tables import verdict_table
from plugins.plugin_utils._tune.decision import decision
from plugins.plugin_utils._tune.log import results
from tests.support import paths
from tests.support.tunings import Tuning, canary
from tests.unit.model_host import Effect, ModelHost

FINISHED = (paths.CASES / "formats/1/results.json").read_text()
JUDGED = ("verdict", "reason", "gain_percent", "p99_change_percent", "pairs_needed", "medians")


def unfinished(failed=False):
    stored = json.loads(FINISHED) | {"finished": None}
    api = stored["hosts"]["api"]
    step = api["steps"][1]
    step.update(dict.fromkeys(JUDGED), chosen=False, kept=False, samples=step["samples"][:5])
    api["in_hand"] = {"states": step["baseline"]}
    if failed:
        step.update(verdict="invalid", reason="It broke.")
        stored["failure"] = "The step netfilter failed on api. It broke."
    return stored


def canary_of(stored, applied_at):
    """With the step in hand switched."""
    api = stored["hosts"]["api"]
    effects = {
        step["name"]: Effect(restart=tuple(step["repeat"]["restart"]), changes=("In other words.",))
        for step in api["steps"]
    }
    machine = {key: value for key, value in api["machine"].items() if key != "boot_id"}
    host = ModelHost(machine, **effects).having(netfilter="nftables")
    host.journal["netfilter"] = Journalled("nftables", None, applied_at)
    load = {f"benchmark_{option}": api["load"][option] for option in ("url", "duration", "warmup", "threads")}
    return canary(host=host, hotpath_pairs=6, hotpath_accept=[], seccomp_services="api", **load)


@pytest.mark.parametrize(("failed", "verdict"), [(False, "not judged"), (True, "invalid")])
def test_it_renders_and_its_decision_keeps_nothing(failed, verdict):
    stored = unfinished(failed)
    standing = results.read(stored).standing
    shown = page(standing)
    assert (shown["failure"], shown["finished"]) == (stored["failure"], None)
    assert shown["left_in_hand"] == "This may still be switched: netfilter on api."
    assert ("inconclusive" in verdict_table(standing)[1], verdict in verdict_table(standing)[2]) == (True, True)
    (about,) = decision(standing).values()
    assert (about["finished"], about["rejected"]) == (False, ["netfilter", "seccomp"])


@pytest.mark.parametrize("failed", [False, True])
def test_its_step_in_hand_is_put_back_and_its_samples_in_a_fixed_order_are_taken_again(failed):
    stored = unfinished(failed)
    api = canary_of(stored, stored["hosts"]["api"]["applied_at"]["netfilter"])
    tuning = Tuning(stored, api=api).run(lambda _, switched: 60_000 if "netfilter" in switched else 8000)
    assert tuning.remarks == [f"Not resuming the tuning of {stored['started']}, because the way of measuring changed."]
    assert (api.host.asked()[0], api.host.switched, tuning.problem) == (("netfilter", "original"), {"netfilter"}, "")
    assert results.read(tuning.stored) == tuning.results


def test_a_change_that_was_made_since_is_left_alone():
    api = canary_of(unfinished(), {"boot_id": "later", "seconds_since_boot": 1})
    with pytest.raises(Refusal, match="no record of that change"):
        Tuning(unfinished(), api=api).plan()
    assert api.host.asked() == []


def test_a_failure_that_was_no_steps_is_kept():
    assert results.read(unfinished() | {"failure": "api was lost."}).standing.failure == "api was lost."
