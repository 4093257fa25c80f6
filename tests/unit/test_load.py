import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._load import wrk
from plugins.module_utils._load.benchmark import validate

KINDS = ["connect", "read", "write", "status", "timeout"]
OPTIONS = {"duration": 1, "warmup": 0, "runs": 1, "connections": 1, "threads": 1, "timeout": 1, "startup_timeout": 0}


def output(requests=5000, **errors):
    figures = {"microseconds": 2_000_000, "requests": requests, "p50": 250, "p90": 1500, "p99": 1_200_000}
    return "Running 2s test\nhotpath-figures " + json.dumps({**figures, "errors": dict.fromkeys(KINDS, 0) | errors})


def test_figures_are_in_requests_a_second_and_milliseconds():
    assert wrk.parse(output()) == wrk.Figures(5000, 2500.0, {"p50": 0.25, "p90": 1.5, "p99": 1200.0})


@given(st.dictionaries(st.sampled_from(KINDS), st.integers(1, 10**9), min_size=1), st.integers(0, 10**9))
def test_a_single_failed_request_makes_a_run_invalid(errors, requests):
    with pytest.raises(wrk.InvalidRun, match=str(max(errors.values()))):
        wrk.parse(output(requests, **errors))


@given(st.text() | st.just(output(0)) | st.integers(0, len(output()) - 1).map(lambda end: output()[:end]))
def test_output_without_completed_requests_is_no_figure(text):
    with pytest.raises(wrk.InvalidRun):
        wrk.parse(text)


@pytest.mark.parametrize(
    "change",
    [{"url": url} for url in ("api:8080", "--help", "http://", "http://a b/", "http://a:x/", "http://u:p@a/")]
    + [{"duration": 0}, {"runs": None}],
)
def test_bad_options_are_refused(change):
    validate({**OPTIONS, "url": "https://[::1]:8443/a?b=c"})
    with pytest.raises(Refusal):
        validate({**OPTIONS, "url": "http://a/", **change})
