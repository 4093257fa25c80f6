"""The tuning_report role, through the real ansible-playbook."""

import html
import json

from ansible.parsing.dataloader import DataLoader

from plugins.plugin_utils import _tuning
from tests import tunings

MARKUP = '<script>alert("x")</script> {{ 6 * 7 }}'


def test_text_from_a_host_stays_text_in_all_three_files(tmp_path):
    plan = tunings.plan(preview={"changes": [MARKUP], "gives_up": [MARKUP]}, machine={"cpu_model": MARKUP})
    results = tunings.begin(api=plan | {"load": plan["load"] | {"url": MARKUP}})
    tunings.tune(results, lambda _, switched: 1000 + 200 * len(switched))
    first = results["hosts"]["api"]["steps"][0]
    first["profiles"]["after"] = tunings.PROFILE | {"stacks": {MARKUP: 100}}
    first["samples"] = [sample | {"warnings": [MARKUP]} for sample in first["samples"]]
    folder, printed = tunings.report(results, tmp_path)

    page = (folder / "report.html").read_text()
    assert "<script" not in page
    for place in ("<li>{}</li>", "<title>{}: 100.0%", '<p class="note">{}</p>', "{}, 2 CPUs", "GET {}."):
        assert place.format(html.escape(MARKUP)) in page
    assert json.loads((folder / "results.json").read_text()) == results
    decision = (folder / "decision.yml").read_text()
    assert "cpu_model: !unsafe" in decision
    assert DataLoader().load(decision)["hotpath_decision"]["measured_on"][0]["cpu_model"] == MARKUP
    assert "+40.0%" in printed


def test_a_failed_tuning_has_a_report_that_says_so(tmp_path):
    results = tunings.begin(api=tunings.plan())
    _tuning.Tuning(results, "seccomp", "api").failure(MARKUP)
    page = (tunings.report(results, tmp_path)[0] / "report.html").read_text()
    assert "<script" not in page
    for words in (
        "has not finished",
        "seccomp: invalid",
        "netfilter: not judged",
        "No step was kept",
        "still be switched: seccomp on api",
    ):
        assert words in page
