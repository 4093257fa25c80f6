"""The check of a page, over real connections."""

import base64
import itertools

import pytest

from plugins.module_utils._measure.counters import checking, fetching
from plugins.module_utils._measure.counters.fetching import Address
from tests.support.pages import serving
from tests.support.refusals import refused

TYPED = {"requests": "requests_total", "errors": "", "latency": ""}


@pytest.fixture(autouse=True)
def _briefly(monkeypatch):
    monkeypatch.setattr(checking, "_MOST_SECONDS", 0)


def check(answer, typed=None, login="", path="/"):
    with serving(answer) as address:
        return checking.check(Address(f"http://{login}{address}{path}"), typed or TYPED)


@pytest.mark.parametrize("others", [0, 7])
def test_our_own_polls_are_no_traffic(others):
    counts = itertools.count(0, 1 + others)
    status = "Active connections: 1\nserver accepts handled requests\n 1 1 {}\nReading: 0 Writing: 1 Waiting: 0\n"
    found = check(lambda _: (200, status.format(next(counts))), dict.fromkeys(TYPED, ""))
    assert found["growth"]["requests"] == 11 * others


@pytest.mark.parametrize(
    "workers",
    [["requests_total 900", "requests_total 400"], ['requests_total{pid="1"} 5', 'requests_total{pid="2"} 5']],
)
def test_a_page_that_one_worker_of_several_answers_is_refused(workers):
    pages = itertools.cycle(workers)
    with refused(naming=["several workers", "whole host"]):
        check(lambda _: (200, next(pages)))


@pytest.mark.parametrize("status", [401, 503, 302])
def test_another_status_is_refused_and_no_redirect_is_followed(status):
    asked = []
    with refused(naming=[str(status), "hotpath_metrics_url"]):
        check(lambda request: asked.append(request.path) or (status, "requests_total 5", {"Location": "/other"}))
    assert asked == ["/"]


def test_a_login_and_a_query_are_sent_and_never_told():
    seen = []

    def answer(request):
        seen.append((request.path, base64.b64decode(request.headers["Authorization"].split()[1])))
        return 200, f"You asked for {request.path}"

    with pytest.raises(Exception, match="text format") as caught:
        check(answer, login="me:s%40cret@", path="/m?token=s@cret")
    assert (seen, "cret" in str(caught.value)) == ([("/m?token=s@cret", b"me:s@cret")], False)


def test_a_page_past_the_limit_or_cut_short_is_refused():
    with refused(naming=["16 MiB"]):
        check(lambda _: (200, "#" * (fetching.MOST_BYTES + 1)))
    with refused(naming=["cut short"]):
        check(lambda _: (200, "requests_total 12", {"Content-Length": 19}))


def test_without_a_metric_the_likely_ones_are_listed():
    with refused(naming=["hotpath_requests_metric: requests_total"]):
        check(lambda _: (200, "\ufeffrequests_total 5\r\nmemory_bytes 7"), dict.fromkeys(TYPED, ""))
