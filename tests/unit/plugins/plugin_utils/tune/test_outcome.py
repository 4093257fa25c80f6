"""What a tuning announces and decides, once it has measured the kept steps afresh."""

import itertools
import json
import random
from dataclasses import replace

import pytest

from plugins.module_utils._core.errors import Refusal
from plugins.plugin_utils._report.page.content import page
from plugins.plugin_utils._report.terminal.announcements import verdict_table
from plugins.plugin_utils._tune.decision import decision
from plugins.plugin_utils._tune.log import results
from plugins.plugin_utils._tune.log.model import TOTAL
from tests.support import paths, tunings
from tests.support.simulation import planned, sample
from tests.support.tunings import Tuning, canary, report, sampling, simulate, simulate_figures
from tests.unit.model_host import ModelHost, ModelTarget


def lucky(tuning, afterwards):
    """Each step gains 50% in the samples that choose it. In those of the total, all together gain `afterwards`."""

    def rate(name, on):
        is_total = all(tuning.standing.canaries[name].evidence[step].verdict for step in tuning.standing.step_names)
        return 1000 * (afterwards ** bool(on) if is_total else 1.5 ** len(on))

    return tuning.run(rate)


@pytest.mark.parametrize("api", [canary("seccomp"), canary("netfilter"), canary()], ids=["samples", "flips", "two"])
def test_the_headline_the_servers_and_the_decision_have_the_gain_of_fresh_samples(api):
    standing = lucky(Tuning(api=api), 1.25).standing
    (group,) = page(standing)["groups"]
    assert (group["overall"]["gain"], group["saved"]) == ("+25.0%", [20, 20, 20])
    assert [entry["gain"] for entry in group["entries"]] == (["+25.0%"] if len(group["kept"]) == 1 else ["+50.0%"] * 2)
    assert decision(standing)["hotpath_decision"]["gains"][0]["gain_percent"]["estimate"] == 25


@pytest.mark.parametrize("afterwards", [0.9, 1])
@pytest.mark.parametrize("steps", ["seccomp", "seccomp,netfilter"])
def test_a_total_that_is_clearly_worse_or_worthless_gives_no_decision_and_all_is_undone(steps, afterwards):
    tuning = lucky(Tuning(api=canary(steps)), afterwards)
    (about,) = decision(tuning.standing).values()
    assert (tuning.problem, tuning.switched, about["rejected"]) == ("", {"api": set()}, sorted(steps.split(",")))
    assert ("gains" in about, page(tuning.standing)["groups"][0]["saved"]) == (False, None)


def test_the_report_says_why_nothing_was_kept(tmp_path):
    folder, printed = report(lucky(Tuning(api=canary()), 0.9).stored, tmp_path)
    for text in (printed, (folder / "report.html").read_text()):
        assert ("the kept steps did not pay" in text, "-10.0%" in text) == (True, True)


def test_steps_that_harm_the_tail_only_together_are_undone():
    both = Tuning(api=sampling(hotpath_profile=False, hotpath_pairs=2)).plan()
    # Each adds too little to be called harm.
    standing = simulate(both, tunings.each_pays, lambda on: 1.015 ** len(on))
    assert (standing.canaries["api"].chosen, standing.kept("api")) == (("seccomp", "netfilter"), ())
    assert "p99" in standing.canaries["api"].evidence[TOTAL].verdict.reason


@pytest.mark.parametrize(
    ("harm", "told"),
    [
        (lambda one: replace(one, latency_histogram="3000:800 53000:200"), "1,225%"),
        (lambda one: replace(one, failed_percent=0.9), "0.23%"),
    ],
)
def test_a_harm_in_one_sample_of_the_total_undoes_the_step(harm, told):
    with_it = itertools.count(1)

    def measure(dummy, on, __):
        found = sample(1300 if on else 1000, 4)
        return harm(found) if on and next(with_it) == 7 else found

    standing = simulate_figures(planned(("seccomp",)), measure)
    assert (standing.canaries["api"].chosen, standing.kept("api")) == (("seccomp",), ())
    assert told in standing.canaries["api"].evidence[TOTAL].verdict.reason


@pytest.mark.parametrize("noise", [0.03, 0.25])
def test_a_worse_tail_on_one_canary_is_not_hidden_by_a_better_one_on_another(noise):
    dice, both = random.Random(1), Tuning(**{name: canary("seccomp", hotpath_profile=False) for name in "ab"}).plan()

    def measure(name, on, dummy):
        p99 = {"a": (10, 8), "b": (4, 6.5)}[name][len(on)] * dice.lognormvariate(0, noise)
        return sample(1000 * 1.2 ** len(on) * dice.lognormvariate(0, 0.03), p99)

    assert sum(bool(simulate_figures(both, measure, seed=str(seed)).kept("b")) for seed in range(60)) <= 3


def test_keep_all_is_not_overruled_by_the_total_and_claims_no_servers_for_it():
    tuning = lucky(Tuning(api=canary(hotpath_keep="all")), 0.9)
    assert (tuning.switched, page(tuning.standing)["groups"][0]["saved"]) == (
        {"api": {"seccomp", "netfilter"}},
        [0, 0, 0],
    )


@pytest.mark.parametrize("machine", [{}, {"cpus": 64}], ids=["alike", "unlike"])
def test_no_servers_are_saved_by_a_step_that_the_decision_does_not_hold(machine):
    tuning = Tuning(a=canary("seccomp"), b=canary("seccomp", ModelHost(machine)))
    standing = tuning.run(lambda name, on: 1250 if on and name == "a" else 1000).standing
    assert [group["saved"] for group in page(standing)["groups"]] == [None, None]
    assert list(decision(standing)) == ["hotpath_decision"]
    assert any("decision.yml does not hold all that a kept" in line for line in verdict_table(standing))


def test_the_one_step_that_an_old_tuning_kept_is_not_announced():
    stored = json.loads((paths.CASES / "formats/1/results.json").read_text())
    (group,) = page(results.read(stored).standing)["groups"]
    assert (group["kept"], group["overall"], group["saved"]) == (["netfilter"], None, None)


@pytest.mark.parametrize("keep", ["paying", "all"])
@pytest.mark.parametrize("clients", ["", "api", "client,api"])
def test_a_load_that_the_server_sends_to_itself_is_refused_before_any_change(keep, clients):
    api = canary(hotpath_keep=keep, benchmark_clients=clients, groups={"all": ["api", "client"]})
    with pytest.raises(Refusal, match=r"benchmark_clients.*load_on_server"):
        Tuning(api=api).run()
    assert api.host.asked() == []


def test_so_is_a_client_that_is_the_server_under_another_name(monkeypatch):
    api, real = canary(), tunings.measurement

    def on_the_same_machine(*arguments):
        measured = real(*arguments)
        measured.sent["client"]["boot_id"] = ModelTarget(api.host).boot_id()
        return measured

    monkeypatch.setattr(tunings, "measurement", on_the_same_machine)
    with pytest.raises(Refusal, match=r"^api: client .*load_on_server"):
        Tuning(api=api).plan()


@pytest.mark.parametrize(
    ("leave", "switched"),
    [
        ({"hotpath_keep": "none"}, set()),
        ({"hotpath_accept": "x, Load_On_Server"}, {"seccomp"}),
        ({"benchmark_accept": ["load_on_server"]}, {"seccomp"}),
    ],
)
def test_it_may_measure_and_decides_where_the_risk_is_accepted(leave, switched):
    tuning = Tuning(api=canary("seccomp", benchmark_clients="", **leave)).run()
    assert (tuning.problem, tuning.switched) == ("", {"api": switched})
