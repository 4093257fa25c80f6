"""Tunings of earlier releases: their real results.json, wound back or resumed."""

import json

import pytest

from plugins.module_utils._core.errors import Refusal
from plugins.plugin_utils._change.model import Journalled
from plugins.plugin_utils._report.page.content import page
from plugins.plugin_utils._report.terminal.announcements import verdict_table
from plugins.plugin_utils._tune.decision import decision
from plugins.plugin_utils._tune.judging.verdicts import METHOD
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
    assert "netfilter on api" in shown["left_in_hand"]
    assert ("inconclusive" in verdict_table(standing)[1], verdict in verdict_table(standing)[2]) == (True, True)
    (about,) = decision(standing).values()
    assert (about["finished"], about["rejected"]) == (False, ["netfilter", "seccomp"])


@pytest.mark.parametrize("failed", [False, True])
def test_its_step_in_hand_is_put_back_and_its_samples_in_a_fixed_order_are_taken_again(failed):
    stored = unfinished(failed)
    api = canary_of(stored, stored["hosts"]["api"]["applied_at"]["netfilter"])
    tuning = Tuning(stored, api=api).run(lambda _, switched: 60_000 if "netfilter" in switched else 8000)
    assert (tuning.standing.started, tuning.standing.resumed) == (tuning.now, [])
    assert (api.host.asked()[0], api.host.switched, tuning.problem) == (("netfilter", "original"), {"netfilter"}, "")
    assert results.read(tuning.stored) == tuning.results


def test_a_change_that_was_made_since_is_left_alone():
    api = canary_of(unfinished(), {"boot_id": "later", "seconds_since_boot": 1})
    with pytest.raises(Refusal, match=r"^netfilter "):
        Tuning(unfinished(), api=api).plan()
    assert api.host.asked() == []


def test_a_failure_that_was_no_steps_is_kept():
    assert results.read(unfinished() | {"failure": "api was lost."}).standing.failure == "api was lost."


def second(name="results.json"):
    return json.loads((paths.CASES / "formats/2" / name).read_text())


def evidence_in(stored, step):
    (only,) = results.read(stored).standing.canaries.values()
    return only.evidence[step]


def test_the_first_release_judged_by_all_its_pairs():
    assert len(evidence_in(json.loads(FINISHED), "netfilter").judged_pairs) == 6


def test_the_second_judged_by_all_blocks_of_slices():
    stored = second()
    (alternated,) = (event for event in stored["log"] if event["event"] == "alternated")
    assert len(evidence_in(stored, "netfilter").judged_pairs) == len(alternated["pairs"]) > 4


@pytest.mark.parametrize(("open_looks", "judged"), [([], 4), ([4], 6), ([4, 6], 7)])
def test_the_second_judged_by_the_pairs_of_its_look_though_it_held_more(open_looks, judged):
    stored = second()
    planned, sample, verdict = (
        next(one for one in stored["log"] if one["event"] == kind) for kind in ("planned", "sampled", "judged")
    )
    planned["settings"]["pairs"] = 7
    samples = [sample | {"pair": pair + 1, "side": side} for pair in range(7) for side in ("before", "after")]
    looks = [verdict | {"event": "continued", "pairs": pairs} for pairs in open_looks]
    stored["log"] = [planned, *samples, looks[0] if looks else planned, planned, *looks, verdict]
    assert len(evidence_in(stored, "seccomp").judged_pairs) == judged


@pytest.mark.parametrize(
    ("discarded", "is_same_choice", "trials", "samples"),
    [({}, True, 16, 8), ({"keeps_trials": False}, True, 0, 8), (None, True, 16, 12), (None, False, 16, 8)],
)
def test_the_seconds_samples_of_the_chosen_parts_count_only_as_they_did(discarded, is_same_choice, trials, samples):
    stored = second("priced/results.json")
    (place,) = (place for place, event in enumerate(stored["log"]) if event["event"] == "discarded")
    stored["log"][place + 1]["prices"][0]["chosen"] ^= not is_same_choice
    stored["log"][place : place + 1] = [] if discarded is None else [stored["log"][place] | discarded]
    are_trials = [one.parts is not None for one in evidence_in(stored, "cpu_mitigations").samples]
    assert are_trials == [True] * trials + [False] * samples


def test_what_the_second_left_switched_is_put_back_and_the_tuning_starts_afresh():
    stored = second()
    end = next(place for place, event in enumerate(stored["log"]) if event.get("to") == ["seccomp"])
    stored["log"] = stored["log"][: end + 1]
    host = ModelHost().having(seccomp="disabled")
    host.journal["seccomp"] = Journalled("disabled", stored["tuning"], None)
    tuning = Tuning(stored, api=canary(host=host)).plan()
    assert (host.switched, tuning.results.tuning != stored["tuning"], len(tuning.results.log)) == (set(), True, 1)


@pytest.mark.parametrize("stored", [json.loads(FINISHED), second()], ids=["first", "second"])
def test_its_report_has_its_own_method_also_once_it_is_stored_again(stored):
    read = results.read(stored)
    assert results.read(json.loads(results.text_of(read))) == read
    method = page(read.standing)["method"]
    assert ("0.2.0" in " ".join(method), set(method) & set(METHOD)) == (True, set())
