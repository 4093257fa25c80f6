import pytest

from plugins.plugin_utils._change.admission import Report, Switched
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


def test_it_says_what_was_switched_and_once_what_that_means_for_daily_work():
    moved, back = (Switched("netfilter", {"state": state}, []) for state in ("nftables", "original"))
    changes = {"a": [moved], "b": [moved], "c": [], "d": [back]}
    reports = {host: Report(Outcome("done"), switched=one) for host, one in changes.items()}
    *hosts, habit = summary(reports, "apply", False, False)[2:]
    assert [line.partition(":")[0] for line in hosts] == ["a, b", "c", "d"]
    assert ("nftables" in hosts[0], "netfilter" in hosts[1], "iptables-save" in habit) == (True, False, True)
