"""The tuning_report role, through the real ansible-playbook."""

import json

from ansible.parsing.dataloader import DataLoader
from markupsafe import escape

from plugins.plugin_utils._report.files import write
from plugins.plugin_utils._report.page.content import page_text
from plugins.plugin_utils._tune.log.model import Failed
from tests.support.tunings import Tuning, canary, report
from tests.unit.model_host import Effect, ModelHost

MARKUP = '<script>alert("x")</script> {{ 6 * 7 }}'


def test_text_from_a_host_stays_text_in_all_three_files(tmp_path):
    host = ModelHost({"cpu_model": MARKUP}, seccomp=Effect(changes=(MARKUP,), gives_up=(MARKUP,)))
    stored = Tuning(api=canary(host=host, benchmark_url=MARKUP)).run().stored
    for event in stored["log"]:
        event.get("profile", {})["stacks"] = {MARKUP: 100}
        event.get("figures", {})["warnings"] = [MARKUP]
    folder, printed = report(stored, tmp_path, hotpath_fleet_size="2400")

    modes = {path.name: path.stat().st_mode & 0o777 for path in folder.iterdir()}
    assert modes == {"report.html": 0o600, "results.json": 0o600, "decision.yml": 0o644}
    page = (folder / "report.html").read_text()
    assert "<script" not in page
    for place in ("<li>{}</li>", "<title>{}: 100.0%", '<p class="note">{}</p>', "{}, 2 CPUs", "GET {}."):
        assert place.format(escape(MARKUP)) in page
    assert json.loads((folder / "results.json").read_text()) == stored
    decision = (folder / "decision.yml").read_text()
    assert "cpu_model: !unsafe" in decision
    assert DataLoader().load(decision)["hotpath_decision"]["measured_on"][0]["cpu_model"] == MARKUP
    assert ("+40.0%" in printed, "of 2,400 servers" in page) == (True, True)


def test_a_failed_tuning_has_a_report_that_says_so():
    tuning = Tuning(api=canary()).killed_while_on("seccomp")
    tuning.results.log.append(Failed("api", "seccomp", MARKUP))
    page = page_text(tuning.standing, 100, None)
    assert "<script" not in page
    for words in (
        "has not finished",
        "seccomp: invalid",
        "netfilter: not judged",
        "No step was kept",
        "still be switched: seccomp on api",
    ):
        assert words in page


def test_a_file_is_written_only_where_it_differs_and_never_in_check_mode(tmp_path):
    folder, texts = tmp_path / "new", {"report.html": "A page"}
    assert (write(folder, texts, check_mode=True), folder.exists()) == (True, False)
    assert (write(folder, texts), write(folder, texts)) == (True, False)
    (folder / "report.html").chmod(0o644)
    assert (write(folder, texts), (folder / "report.html").stat().st_mode & 0o777) == (True, 0o600)


def test_a_draft_that_is_a_link_is_not_written_through(tmp_path):
    (tmp_path / "theirs").write_text("Theirs")
    (tmp_path / ".report.html.draft").symlink_to("theirs")
    write(tmp_path, {"report.html": "A page"})
    assert {one.name: one.read_text() for one in tmp_path.iterdir()} == {"theirs": "Theirs", "report.html": "A page"}
