"""Files that real runs stored, one folder for each format version. Every later release must open them whole."""

import json
from dataclasses import asdict

import pytest
import yaml

from plugins.module_utils._core import journal
from plugins.module_utils._switches.register import SWITCHES
from plugins.plugin_utils._input import decision as typed_decision
from plugins.plugin_utils._input import requests
from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._report.groups import percent
from plugins.plugin_utils._tune.decision import decision
from plugins.plugin_utils._tune.log import results
from tests.support import paths
from tests.support.tunings import report

STORED = paths.CASES / "formats"
KEPT = {
    "1": {"netfilter": "nftables"},
    "2": {"seccomp": "disabled", "netfilter": "nftables"},
    "3": {"netfilter": "nftables"},
}
VERSIONS = sorted(path.name for path in STORED.iterdir())


def stored(version, name):
    return (json.loads if name.endswith(".json") else yaml.safe_load)((STORED / version / name).read_text())


def within(part, whole):
    """A later version may add keys."""
    return all(within(part[key], whole[key]) for key in part) if isinstance(part, dict) else part == whole


def test_the_versions_that_we_write_have_their_files():
    assert stored(str(results.VERSION), "results.json")["version"] == results.VERSION
    assert stored(str(typed_decision.VERSION), "decision.yml")["hotpath_decision"]["version"] == typed_decision.VERSION


def test_each_switch_has_a_journal_of_the_version_that_we_write():
    assert {path.stem for path in STORED.glob(f"{journal.VERSION}/journals/*.json")} >= set(SWITCHES)


@pytest.mark.parametrize("path", sorted(STORED.glob("*/journals/*.json")), ids=lambda one: one.parts[-3] + one.stem)
def test_a_journal_opens_whole(path):
    text = path.read_text()
    assert within(json.loads(text)["record"], asdict(journal.decode(text, path.name)))


@pytest.mark.parametrize("version", VERSIONS)
def test_results_still_give_their_decision_and_report(version, tmp_path):
    found, then = stored(version, "results.json"), stored(version, "decision.yml")
    standing = results.read(found).standing
    then["hotpath_decision"]["version"] = typed_decision.VERSION
    assert then["hotpath_decision"].pop("end_mark", None) == then.pop("hotpath_end_mark", None)
    assert within(then, decision(standing))
    folder, printed = report(found, tmp_path)
    assert json.loads((folder / "results.json").read_text()) == found
    gain = percent(standing.canaries["api"].evidence["netfilter"].verdict.gain_percent.estimate)
    assert gain in printed
    assert gain in (folder / "report.html").read_text()


def test_a_priced_tuning_that_was_resumed_still_gives_its_decision():
    standing = results.read(stored("2", "priced/results.json")).standing
    assert within(stored("2", "priced/decision.yml"), decision(standing))
    assert decision(standing)["cpu_mitigations_vulnerabilities"] == ["meltdown"]


def test_a_tuning_under_live_traffic_still_gives_its_decision_and_report(tmp_path):
    found, then = stored("3", "live/results.json"), stored("3", "live/decision.yml")
    assert then["hotpath_decision"].pop("end_mark") == then.pop("hotpath_end_mark")
    assert within(then, decision(results.read(found).standing))
    folder, printed = report(found, tmp_path)
    assert ("harmful" in printed, "rounds of two periods" in (folder / "report.html").read_text()) == (True, True)


def test_the_first_results_lose_no_figure():
    found = stored("1", "results.json")
    for step in found["hosts"]["api"]["steps"]:
        evidence = results.read(found).standing.canaries["api"].evidence[step["name"]]
        verdict = asdict(evidence.verdict)
        assert verdict.pop("level") == verdict["confidence"], "the first release looked only once"
        assert not verdict.pop("refutes")
        verdict["gain_percent"]["confidence"] = verdict.pop("confidence")
        assert within(verdict, step)
        assert within(dict(enumerate(step["samples"])), [vars(one) | asdict(one.figures) for one in evidence.samples])


@pytest.mark.parametrize("version", VERSIONS)
def test_a_decision_still_applies_what_was_kept_and_nothing_that_was_rejected(version):
    inventory = {"seccomp_state": "disabled"}
    assert requests.to_apply(Variables(inventory | stored(version, "decision.yml"))).states == KEPT[version]
