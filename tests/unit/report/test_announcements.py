"""What tune says while it runs, and the bar."""

from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.plugin_utils._report import announcements
from plugins.plugin_utils._report.announcements import Progress
from plugins.plugin_utils._report.bar import bar
from plugins.plugin_utils._tune.model import Judged, Sampled
from plugins.plugin_utils._tune.standing import Standing
from tests.support.tunings import Tuning, canary, figures
from tests.unit.model_host import REBOOTS, RECREATES, RESTARTS, Effect, ModelHost


def test_the_plan_names_restarts_reboots_containers_and_time():
    both = Effect(restart=("api",), recreate=("web",))
    effects = {"a": both, "b": replace(both, reboot=True), "c": Effect(changes=())}
    tuning = Tuning(**{name: canary("seccomp", ModelHost(seccomp=one)) for name, one in effects.items()}).plan()
    *steps, time, _ = announcements.plan(tuning.standing)
    assert steps == [
        "a, seccomp: 16 samples, with up to 17 restarts of api and as many new containers for web",
        "b, seccomp: 16 samples, with up to 17 reboots and as many new containers for web",
        "c, seccomp: nothing to change",
    ]
    assert f"about {(2 * (18 * 12 + 16 * 3) + 17 * 90) / 60:.0f} min" in time


@pytest.mark.parametrize("pairs", [2, 3])
@pytest.mark.parametrize("keep", ["all", "none"])
@pytest.mark.parametrize(("effect", "call"), [(REBOOTS, "reboot"), (RESTARTS, "restart"), (RECREATES, "run_tasks")])
def test_a_canary_is_interrupted_no_more_often_than_the_plan_says(effect, call, keep, pairs):
    api = canary("seccomp", ModelHost(seccomp=effect), hotpath_pairs=pairs, hotpath_keep=keep)
    promised = int(announcements.plan(Tuning(api=api).plan().standing)[0].partition("up to ")[2].split()[0])
    Tuning(api=api).run()
    assert promised - 2 <= len(api.host.made(call)) <= promised


@settings(max_examples=20)
@given(st.sampled_from(["all", "none", "paying"]), st.sets(st.sampled_from(["seccomp", "netfilter"])), st.booleans())
def test_progress_counts_each_sample_and_ends_full(keep, paying, two):
    canaries = {name: canary(hotpath_pairs=2, hotpath_keep=keep) for name in "ab"[: 1 + two]}
    log = Tuning(**canaries).run(lambda _, switched: 1000 + 200 * len(switched & paying)).results.log
    samples = [(end, event) for end, event in enumerate(log, 1) if isinstance(event, Sampled)]
    shown = [announcements.progress(Standing.of(log[:end]), event) for end, event in samples]
    assert [one.done for one in shown] == list(range(1, len(shown) + 1))
    assert all(earlier.planned <= later.planned for earlier, later in pairwise(shown))
    assert bar(shown[-1], 200).startswith(f"[{'#' * 20}] {len(shown)}/{len(shown)}, 0 s left.")


def test_the_time_left_goes_by_the_real_pace_and_a_warning_is_said_once():
    standing, said = Tuning(api=canary("seccomp")).plan().standing, []
    for number in range(3):
        sample = Sampled("api", "seccomp", 1, "after", 60 * number, replace(figures(1234), warnings=["Slow."]))
        standing.take(sample)
        said.append(announcements.progress_text(announcements.progress(standing, sample)))
    assert [line.endswith("Slow.") for line in said] == [True, False, False]
    assert said[2] == "api, seccomp: sample 3 of 16 (after), 1,234 requests a second; about 13 min to go."


def test_a_verdict_is_one_line_and_a_resumed_plan_says_what_is_measured():
    tuning = Tuning(api=canary(host=ModelHost(netfilter=Effect(changes=())))).run()
    assert [announcements.verdict(event) for event in tuning.results.log if isinstance(event, Judged)] == [
        "api, seccomp: faster, +20.0% (+20.0% to +20.0%).",
        "api, netfilter: nothing to change.",
    ]
    assert announcements.plan(Tuning(api=canary()).killed(18).again().plan().standing)[:2] == [
        "api, seccomp: measured already",
        "api, netfilter: 14 samples, with no restart or reboot",
    ]


@given(st.integers(0, 400), st.integers(1, 400), st.integers(0, 10**6), st.integers(0, 120))
def test_the_bar_fits_its_line_and_is_never_full_early(done, left, seconds, width):
    progress = Progress(done, done + left, seconds, "api, seccomp", [])
    whole = bar(progress, 200)
    assert (whole[20:22], bar(progress, width)) == ("-]", whole[:width])
    assert 0 <= 20 * done / (done + left) - whole.count("#") < 1


def test_durations():
    assert list(map(announcements.duration, (89, 120, 5399, 5400))) == ["89 s", "2 min", "90 min", "1.5 h"]
