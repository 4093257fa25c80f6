import pytest

from plugins.plugin_utils._change.admission import Report
from plugins.plugin_utils._change.model import Outcome
from plugins.plugin_utils._report.terminal.summary import summary


def test_the_summary_names_every_host_that_needs_attention():
    statuses = ["done"] * 500 + ["pending"] * 40 + ["untouched"] * 459
    reports = {f"h{number}": Report(Outcome(status)) for number, status in enumerate(statuses)}
    reports["gone"] = Report(Outcome("lost", "Gone.", stays=True), stops=True, drained=True)
    title, done, pending, lost, untouched, note, drained, *advice = summary(reports, "apply", False, True)
    assert (title, lost.split(), note) == ("apply stopped:", ["lost", "1", "gone"], "gone: Gone.")
    assert (done.endswith("and 480 more"), untouched.endswith("and 439 more"), pending.count(", ")) == (True, True, 39)
    assert drained.startswith("Still drained: gone.")
    assert advice[1].endswith("hotpath.linux.restore -e hotpath_hosts=gone")


@pytest.mark.parametrize(
    ("status", "checking", "last"),
    [
        ("done", False, "done  1  web"),
        ("would change", True, "run apply without --check"),
        ("pending", False, "with the variables that the pending hosts need"),
        ("skipped", False, "add other_hardware to hotpath_accept"),
        ("drifted", False, "on the drifted hosts"),
    ],
)
def test_it_ends_with_what_to_run_next(status, checking, last):
    lines = summary({"web": Report(Outcome(status))}, "apply", checking, False)
    assert (lines[0], last in lines[-1]) == ("apply --check:" if checking else "apply ended:", True)
