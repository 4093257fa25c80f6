"""Files that real runs stored, one folder for each format version. Every later release must open them whole."""

import json
from dataclasses import asdict
from pathlib import Path

import pytest
import yaml

from plugins.module_utils._core import journal
from plugins.module_utils._switches.register import SWITCHES
from plugins.plugin_utils import _page, _results, _tables

STORED = Path(__file__).parents[1] / "cases/formats"


def test_the_versions_that_we_write_have_their_files():
    assert {path.stem for path in (STORED / f"{journal.VERSION}/journals").iterdir()} >= set(SWITCHES)
    assert (STORED / f"{_results.RESULTS_VERSION}/results.json").exists()
    assert (STORED / f"{_results.DECISION_VERSION}/decision.yml").exists()


@pytest.mark.parametrize("path", sorted(STORED.glob("1/journals/*.json")), ids=lambda path: path.stem)
def test_a_first_journal_opens_whole(path):
    text = path.read_text()
    assert json.loads(text)["record"].items() <= asdict(journal.decode(text, path.name)).items()


def test_the_first_results_still_give_their_decision_and_report():
    results = _results.readable(json.loads((STORED / "1/results.json").read_text()), "results.json")
    assert _results.decision(results) == yaml.safe_load((STORED / "1/decision.yml").read_text())
    gain = _tables.percent(results["hosts"]["api"]["steps"][1]["gain_percent"]["estimate"])
    assert gain in "".join(_tables.verdict_table(results))
    assert gain in str(_page.page(results))


def test_the_first_decision_still_applies_what_was_kept_and_nothing_else():
    variables = yaml.safe_load((STORED / "1/decision.yml").read_text())
    states = {name: variables.get(f"{name}_state") for name in SWITCHES} | {"seccomp": "disabled"}
    assert _results.to_apply(states, variables["hotpath_decision"]) == {"netfilter": "nftables"}
