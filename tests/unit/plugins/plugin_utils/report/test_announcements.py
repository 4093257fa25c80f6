"""What tune says while it runs, the bar, and what the report says of the load."""

import hashlib
import html
import re
from dataclasses import replace
from itertools import count, cycle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.plugin_utils._report.page.content import page_text
from plugins.plugin_utils._report.terminal import announcements
from plugins.plugin_utils._report.terminal.announcements import Progress
from plugins.plugin_utils._tune.log.model import Alternated, Sampled
from plugins.plugin_utils._tune.log.standing import Standing
from tests.support.tunings import Tuning, canary, figures, sampling
from tests.unit.model_host import REBOOTS, RECREATES, RESTARTS, Effect, ModelHost

TOTAL = "total, to measure afresh what is kept"


def test_the_plan_names_restarts_reboots_containers_and_time():
    both = Effect(restart=("api",), recreate=("web",))
    effects = {"a": both, "b": replace(both, reboot=True), "c": Effect(changes=())}
    tuning = Tuning(**{name: canary("seccomp", ModelHost(seccomp=one)) for name, one in effects.items()}).plan()
    *steps, time, dummy = announcements.plan(tuning.standing)
    assert steps == [
        "a, seccomp: 8 to 20 samples, with up to 21 restarts of api and as many new containers for web",
        f"a, {TOTAL}: 8 to 14 samples, with up to 15 restarts of api and as many new containers for web",
        "b, seccomp: 8 to 20 samples, with up to 21 reboots and as many new containers for web",
        f"b, {TOTAL}: 8 to 14 samples, with up to 15 reboots and as many new containers for web",
        "c, seccomp: nothing to change",
        "seccomp gives up: A loss.",
    ]
    assert f"up to {2 * (22 + 14) * 12 / 60:.0f} min of load, plus" in time


@pytest.mark.parametrize("pairs", [2, 3])
@pytest.mark.parametrize("keep", ["all", "none", "paying"])
@pytest.mark.parametrize(("effect", "call"), [(REBOOTS, "reboot"), (RESTARTS, "restart"), (RECREATES, "run_tasks")])
def test_a_canary_is_interrupted_no_more_often_than_the_plan_says(effect, call, keep, pairs):
    api = canary("seccomp", ModelHost(seccomp=effect), hotpath_pairs=pairs, hotpath_keep=keep)
    promised = sum(
        map(int, re.findall(r"with up to (\d+)", " ".join(announcements.plan(Tuning(api=api).plan().standing))))
    )
    Tuning(api=api).run()
    assert promised - 3 <= len(api.host.made(call)) <= promised


@settings(max_examples=20)
@given(
    st.sampled_from(["all", "none", "paying"]),
    st.sets(st.sampled_from(["seccomp", "netfilter"])),
    st.booleans(),
    st.sampled_from([canary, sampling]),
)
def test_progress_counts_each_load_and_ends_full(keep, paying, two, kind):
    canaries = {name: kind(hotpath_pairs=2, hotpath_keep=keep) for name in "ab"[: 1 + two]}
    log = Tuning(**canaries).run(lambda _, switched: 1000 + 200 * len(switched.keys() & paying)).results.log
    samples = [(end, event) for end, event in enumerate(log, 1) if isinstance(event, Sampled | Alternated)]
    shown = [announcements.progress(Standing.of(log[:end]), event) for end, event in samples]
    assert [one.done for one in shown] == list(range(1, len(shown) + 1))
    assert all(one.done <= one.planned for one in shown)
    ended = announcements.progress(Standing.of(log), samples[-1][1])
    assert ended.as_answer()["bar"].startswith(f"[{'#' * 20}] {len(shown)}/{len(shown)}. ")


def test_the_time_left_goes_by_the_real_pace_and_a_warning_is_said_once():
    standing, said = Tuning(api=canary("seccomp", hotpath_profile=False)).plan().standing, []
    for number in range(3):
        sample = Sampled("api", "seccomp", 1, "after", 60 * number, replace(figures(1234), warnings=["Slow."]))
        standing.take(sample)
        said.append(announcements.progress(standing, sample).as_answer()["text"])
    assert [line.endswith("Slow.") for line in said] == [True, False, False]
    assert said[2] == (
        "api, seccomp: sample 3 of 20 (after), 1,234 requests a second, 50% in the kernel; up to about 31 min to go."
    )
    assert "to go" not in said[0], "nothing has been timed yet"


@pytest.mark.parametrize("seconds", [15, 100])
def test_each_estimate_is_the_time_that_the_rest_takes_however_slow_the_host(seconds):
    tuning = Tuning(api=sampling(hotpath_pairs=4, hotpath_profile=False)).run()
    log, clock = [], count(seconds, seconds)
    for event in tuning.results.log:
        log.append(replace(event, at=next(clock)) if isinstance(event, Sampled) else event)
    samples = [(end, event) for end, event in enumerate(log, 1) if isinstance(event, Sampled)]
    for end, event in samples[1:]:
        assert announcements.progress(Standing.of(log[:end]), event).seconds_left == samples[-1][1].at - event.at


def test_a_verdict_is_one_line_and_a_resumed_plan_says_what_is_measured():
    tuning = Tuning(api=canary(host=ModelHost(netfilter=Effect(changes=())))).run()
    assert announcements.findings(tuning.results.log) == [
        "api, seccomp: faster, +20.0% (+20.0% to +20.0%).",
        "api, netfilter: nothing to change.",
        "api, total: faster, +20.0% (+20.0% to +20.0%).",
    ]
    assert announcements.plan(Tuning(api=sampling()).killed(12 + 2).again().plan().standing)[:2] == [
        "api, seccomp: measured already",
        "api, netfilter: 6 to 18 samples, with no restart or reboot",
    ]


def test_a_resumed_step_that_a_look_has_left_open_needs_the_samples_up_to_the_next():
    rates = cycle([1100, 1500, 1200, 1600])
    again = Tuning(api=canary("seccomp")).killed(8, lambda _, on: next(rates) if on else 1000).again().plan()
    standing = again.standing
    assert announcements.plan(standing)[0] == "api, seccomp: 4 to 12 samples, with no restart or reboot"
    assert standing.canaries["api"].evidence["seccomp"].looked_at == 0, "telling the plan changes nothing"


def test_the_reports_method_says_which_load_was_sent():
    script = "k6 run --token secret"
    loads = {
        "plain": {},
        "mix": {
            "benchmark_requests": [{"path": "/a", "weight": 9}, {"path": "/b", "method": "POST", "body": "secret"}]
        },
        "rate": {"benchmark_rate": 500, "benchmark_clients": "client,another", "benchmark_max_error_percent": 0.5},
        "short": {"benchmark_keepalive": False},
        "h2": {"benchmark_http_version": 2, "benchmark_tool": "h2load"},
        "command": {"benchmark_command": script, "benchmark_url": ""},
    }
    common = {"hotpath_objective": "cpu", "hotpath_profile": False}
    tuning = Tuning(**{name: sampling("seccomp", **common, **load) for name, load in loads.items()}).plan()
    page = page_text(tuning.standing, 100, None)
    items = re.findall("<li>(.*?)</li>", " ".join(html.unescape(page).partition("<h2>Method</h2>")[2].split()))
    told = [
        "plain: GET http://api/. Sent by wrk on client, over 64 connections.",
        "mix: a mix of 2 requests to http://api/. Sent by wrk on client, over 64 connections.",
        "rate: GET http://api/. Sent by wrk on client and wrk on another, over 64 connections each, "
        "at a fixed rate of 250 requests a second each. Up to 0.5% of the requests may fail.",
        "short: GET http://api/. Sent by wrk on client, over 64 connections, closed after every request.",
        "h2: GET http://api/. Sent by h2load on client, over 64 HTTP/2 connections.",
        f"command: your own benchmark_command (sha256:{hashlib.sha256(script.encode()).hexdigest()[:12]}), "
        "run on client.",
    ]
    sample = "A sample's rate is the median of 1 \N{MULTIPLICATION SIGN} 10 s, after 2 s of warm-up."
    assert items[: len(told)] == [f"{line} {sample}" for line in told]
    assert "secret" not in page


@given(st.integers(0, 400), st.integers(1, 400), st.integers(0, 10**6))
def test_the_bar_is_never_full_early(done, left, seconds):
    progress = Progress(done, done + left, seconds, "api, seccomp", [])
    whole = progress.as_answer()["bar"]
    assert whole[20:22] == "-]"
    assert 0 <= 20 * done / (done + left) - whole.count("#") < 1


def test_durations():
    assert list(map(announcements.duration, (89, 120, 5399, 5400))) == ["89 s", "2 min", "90 min", "1.5 h"]
