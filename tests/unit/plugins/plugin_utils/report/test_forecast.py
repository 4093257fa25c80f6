"""From the hosts' forecasts to the answer, the variables for tune, and the comparison in its report."""

import json
import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.costs import PROXY
from plugins.plugin_utils._codec import decode
from plugins.plugin_utils._forecast import stored
from plugins.plugin_utils._forecast.changes import Change, Saving, on_top, saving_of
from plugins.plugin_utils._input.variables import Variables
from plugins.plugin_utils._report.foreseen import comparisons
from plugins.plugin_utils._report.groups import groups
from plugins.plugin_utils._report.page.content import page_text
from plugins.plugin_utils._tune.planning.steps import steps_in
from tests.support.forecasts import MOVE, NO_FILTER, NO_FIREWALL, SETS, change, inspect, watched
from tests.support.tunings import Tuning, canary

RANGES = st.lists(st.floats(0, 45), min_size=2, max_size=2).map(sorted)
CHANGES = st.builds(
    Change, st.sampled_from("abc"), st.just("on"), parts=st.dictionaries(st.sampled_from(["x", "y", PROXY]), RANGES)
)
MITIGATIONS = change("cpu_mitigations", "disabled", {"thunks": [3, 70]}, has_ceiling=False, typical=15, doubt="Unseen.")
UNREAD = change("netfilter", "nftables", has_floor=False, has_ceiling=False, doubt="It needs root.", is_unread=True)


def steps_of(folder):
    """As tune reads them."""
    steps = steps_in(Variables(yaml.safe_load((folder / "tuning.yml").read_text())))
    return [{switch: asked["state"] for switch, asked in step.requests.items()} for step in steps.values()]


def forecast_of(folder, host="web"):
    return json.loads((folder / "forecast.json").read_text())["hosts"][host]["forecast"]


@given(st.lists(CHANGES, min_size=1, max_size=4))
def test_changes_together_save_no_less_than_each_and_no_more_than_their_sum(changes):
    whole, each = saving_of(changes), [saving_of([one]) for one in changes]
    assert 0 <= whole.low <= whole.high < 100
    assert max(one.low for one in each) - 1e-9 <= whole.low <= sum(one.low for one in each) + 1e-9
    assert saving_of(changes * 2) == pytest.approx(whole)


def test_a_step_is_forecast_on_the_time_that_the_earlier_ones_leave():
    move, no_filter, sets, no_firewall = (decode(Change, one) for one in (MOVE, NO_FILTER, SETS, NO_FIREWALL))
    assert on_top([move], [no_filter])[:2] == (0, 0)
    assert on_top([sets], [no_firewall])[:2] == pytest.approx((100 * 5 / 80, 100 * 7 / 74))


@pytest.mark.parametrize(
    ("saving", "text"),
    [
        (Saving(7.6, 12.2, 0), "8 to 12%"),
        (Saving(0, 0.7, 0), "under 1%"),
        (Saving(-9, 0.5, 0), "-9 to 0%"),
        (Saving(2.9, None, 0, False), "at least 2%"),
        (Saving(None, 3.1, 0, False), "at most 4%"),
        (Saving(0.2, None, 0, False), "unknown"),
    ],
)
def test_a_floor_or_a_ceiling_says_so(saving, text):
    assert str(saving) == text


def test_the_json_has_the_largest_first_and_null_for_an_unknown_end(tmp_path):
    inspect(tmp_path, web=watched(MITIGATIONS, NO_FILTER, SETS))
    found = [(one["switch"], one["low_percent"], one["high_percent"]) for one in forecast_of(tmp_path)]
    assert found == [("netfilter", 20, 26), ("container_forwarding", 8, 10), ("cpu_mitigations", 3, None)]


def test_the_steps_give_up_least_first_and_leave_out_what_adds_nothing(tmp_path):
    inspect(tmp_path, web=watched(MOVE, NO_FILTER, SETS, NO_FIREWALL))
    assert steps_of(tmp_path) == [{"netfilter": "nftables"}, {"netfilter": "disabled"}, {"container_network": "host"}]
    assert "no_bridge_filter" in (tmp_path / "tuning.yml").read_text()


@pytest.mark.parametrize(
    ("move", "steps"),
    [
        (MOVE, [{"container_network": "host"}, {"netfilter": "disabled"}]),
        (MOVE | {"parts": {"bridge": [0, 1]}}, [{"container_network": "host", "netfilter": "disabled"}]),
    ],
)
def test_a_step_comes_after_or_with_the_one_that_it_needs(tmp_path, move, steps):
    inspect(tmp_path, web=watched(move, NO_FIREWALL | {"needs": ["container_network"]}))
    assert steps_of(tmp_path) == steps


def test_risks_and_permissions_are_listed_and_never_given(tmp_path):
    inspect(tmp_path, web=watched(MOVE, NO_FIREWALL, MITIGATIONS | {"pending": {"reboot": True}}))
    text = (tmp_path / "tuning.yml").read_text()
    assert set(yaml.safe_load(text)) == {"hotpath_steps", "hotpath_results_dir", "benchmark_clients", "benchmark_url"}
    agreed = yaml.safe_load(re.sub(r"(?m)^# (?=hotpath_\w+:)", "", text))
    assert set(agreed["hotpath_accept"]) == {"lost_ipv6", "open_firewall"}
    assert (agreed["hotpath_allow_restart"], agreed["hotpath_allow_reboot"]) == (True, True)
    assert agreed["benchmark_url"].endswith(":8080/")
    assert Variables(agreed).tasks_file("hotpath_recreate_tasks")


@pytest.mark.parametrize(
    "edit", [lambda text: text.replace("[]", "[load1]"), lambda text: f"{text}a: 1\n", lambda _: ""]
)
def test_a_variables_file_is_replaced_only_until_someone_edits_it(tmp_path, edit):
    inspect(tmp_path, web=watched(MOVE))
    inspect(tmp_path, web=watched(SETS))
    assert steps_of(tmp_path) == [{"netfilter": "nftables"}]
    (tmp_path / "tuning.yml").write_text(edited := edit((tmp_path / "tuning.yml").read_text()))
    assert "tuning-2.yml -e hotpath_hosts=web --check" in inspect(tmp_path, web=watched(MOVE))
    assert (tmp_path / "tuning.yml").read_text() == edited


@pytest.mark.parametrize(
    ("answer", "said", "is_kept"),
    [
        (watched(change("seccomp", "disabled", {"calls": [0, 1]}), kernel=6), "your own code", True),
        (watched(change("seccomp", "disabled", {"calls": [0, 1]})), "is likely to save 2%", True),
        (watched(MOVE | {"refusal": "Line 7 differs."}), "Line 7 differs", False),
        (watched(UNREAD, kernel=20, as_root=False), "become root", False),
        (watched(UNREAD, kernel=20), "could not be read", False),
        (watched(busy=0.01, kernel=None, is_idle=True, services=[]), "too little traffic", False),
    ],
)
def test_a_host_without_a_step_gets_its_reason_and_no_variables(tmp_path, answer, said, is_kept):
    inspect(tmp_path, web=watched(SETS))
    printed = inspect(tmp_path, web=answer)
    assert (said in printed, "Keep your protections" in printed) == (True, is_kept)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["forecast.html", "forecast.json"]


def test_like_hosts_are_one_group_in_which_each_counts_by_how_busy_it_is(tmp_path):
    small = SETS | {"parts": {"rules": [10, 10]}}
    idle = watched(busy=0, kernel=None, is_idle=True, services=[])
    answers = {"a": watched(SETS, busy=6), "b": watched(small, busy=2), "c": watched(MOVE, busy=10), "d": idle}
    printed = inspect(tmp_path, **answers, e={"lost": True, "msg": "No route"})
    assert "a, b: EPYC" in printed
    # 1.2 to 1.56, and 0.2. With c's 1.8 to 2.4.
    assert ("18 to 22% of the CPU time, or 1.4 to 1.8 cores" in printed, "3.2 to 4.2 cores" in printed) == (True, True)
    assert ("hotpath_hosts=c --check" in printed, "e: No route" in printed) == (True, True)
    assert (forecast_of(tmp_path, "d"), forecast_of(tmp_path, "e")) == ([], None)


def test_a_hosts_words_stay_text_in_the_page_and_the_variables(tmp_path):
    name = "<b>[7]: #'\n"
    cost = {"kind": "quota", "evidence": name, "remedy": name}
    hostile = MOVE | {"options": {"projects": [name]}, "gives_up": [name], "pending": {"recreate": [name]}}
    inspect(tmp_path, **{name: watched(hostile, other_costs=[cost])})
    assert "<b>[7" not in (tmp_path / "forecast.html").read_text()
    variables = yaml.safe_load((tmp_path / "tuning.yml").read_text())
    assert (len(variables), variables["hotpath_steps"][0]["container_network_projects"]) == (4, [name])


def test_a_name_that_ansible_would_run_never_gets_into_the_variables(tmp_path):
    hostile = MOVE | {"options": {"projects": ["{{ 7 * 7 }}"]}}
    assert "template" in inspect(tmp_path, web=watched(hostile, NO_FIREWALL | {"needs": ["container_network"]}, SETS))
    assert steps_of(tmp_path) == [{"netfilter": "nftables"}]
    assert "7 * 7" not in (tmp_path / "tuning.yml").read_text()


def test_the_variables_keep_what_inspect_was_given_and_leave_the_inventorys_load_alone(tmp_path):
    named = change("seccomp", "disabled", {"calls": [4, 8]}, {"services": ["api"]}, added={})
    (tmp_path / "tuning.yml").mkdir()
    inspect(tmp_path, ["benchmark_url", "benchmark_clients"], web=watched(named))
    variables = yaml.safe_load((tmp_path / "tuning-2.yml").read_text())
    assert variables.pop("hotpath_steps")[0]["seccomp_services"] == ["api"]
    assert variables == {"hotpath_results_dir": str(tmp_path)}


def test_a_later_tuning_shows_the_forecast_beside_what_it_measured(tmp_path):
    filters = change("seccomp", "disabled", {"calls": [4, 8]}, {"services": ["api.service"]})
    inspect(tmp_path, api=watched(filters, SETS, NO_FIREWALL))
    tuning = Tuning(
        api=canary("seccomp,netfilter,cpu_mitigations", hotpath_services="API", hotpath_results_dir=str(tmp_path))
    )
    standing = Tuning(tuning.run(lambda _, on: 1000 * 1.3 ** ("netfilter" in on)).stored).standing
    found = comparisons(standing, groups(standing)[0])
    assert [one[:2] for one in found] == [("seccomp", "4 to 8%"), ("netfilter", "20 to 26%"), ("total", "20 to 26%")]
    assert found[1].measured in page_text(standing, 100, None)


@pytest.mark.parametrize(
    "text", ["", "[]", '{"at": null, "hosts": {"api": {"forecast": null}}}', '{"hosts": {}}', "\udcff"]
)
def test_a_forecast_that_cannot_be_read_is_none(tmp_path, text):
    (tmp_path / "forecast.json").write_bytes(text.encode(errors="surrogateescape"))
    assert stored.of_host(tmp_path, "api") is None
