"""Settings, schedule, the course of a tuning, and its decision."""

import copy

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import HotpathError, Refusal
from plugins.module_utils._switches.facts import choose
from plugins.module_utils._switches.register import SWITCHES
from plugins.plugin_utils import _announcements, _plan, _results, _schedule, _settings, _tuning, _waterfall
from tests.tunings import MACHINE, Interrupted, begin, figures, in_force, plan, tune

UNSET = dict.fromkeys(SWITCHES)


def both_pay(_, switched):
    return 1000 + 200 * len(switched)


@given(st.integers(2, 200))
def test_each_pair_has_both_sides_and_pairs_alternate(pairs):
    order = _schedule.abba(pairs)
    assert [slot["pair"] for slot in order] == sorted([*range(1, pairs + 1)] * 2)
    assert "".join(slot["side"][0] for slot in order) == ("baab" * pairs)[: 2 * pairs]


@given(st.permutations(list(SWITCHES)), st.integers(1, 4), st.sampled_from([str.lower, str.upper]))
def test_steps_as_text_equal_steps_as_a_list(names, together, case):
    steps = _settings.steps_of([names[:together], *names[together:]], UNSET)
    text = ", ".join([f"[{','.join(names[:together])}]", *names[together:]])
    assert _settings.steps_of(case(f"[{text}]"), UNSET) == steps
    assert _settings.steps_of(case(",".join(names)), UNSET) == _settings.steps_of(names, UNSET)
    assert [name for step in steps for name in step["states"]] == names


def test_a_steps_target_is_its_state_variable_or_the_default():
    steps = _settings.steps_of("seccomp,netfilter", UNSET)
    assert [step["states"] for step in steps] == [{"seccomp": "disabled"}, {"netfilter": "nftables"}]
    assert _settings.steps_of("netfilter", UNSET | {"netfilter": "disabled"})[0]["states"] == {"netfilter": "disabled"}


@pytest.mark.parametrize("typed", [[], "", None, [[]], ["seccomp", "seccomp"], "audit", "[seccomp", {"seccomp": 1}])
def test_bad_steps_are_refused(typed):
    with pytest.raises(Refusal, match="hotpath_steps"):
        _settings.steps_of(typed, UNSET)


def test_keeping_someone_elses_switch_does_not_forget_the_rest_of_the_step():
    leftover = {"states": {"seccomp": "original", "syscall_audit": "original"}, "applied_at": {}}
    with pytest.raises(Refusal, match="To keep it, put syscall_audit back"):
        _plan.require_ours(leftover, {"seccomp": {"earlier_state": "disabled", "applied_at": None}})


def test_settings_as_people_type_them():
    typed = {"pairs": "6", "min_gain_percent": "2.5%", "keep": "All"}
    assert _settings.tune_settings(typed) == {"pairs": 6, "min_gain_percent": 2.5, "keep": "all"}
    for change in ({"pairs": 1}, {"pairs": "many"}, {"min_gain_percent": "2,5"}, {"keep": False}):
        with pytest.raises(Refusal, match=f"hotpath_{next(iter(change))}"):
            _settings.tune_settings(typed | change)
    assert _settings.state_of("seccomp", "Disabled ") == "disabled"
    with pytest.raises(Refusal, match="bare off"):
        _settings.state_of("seccomp", False)


def test_gather_subset():
    assert choose(["Boot", "host"]) == ["boot", "host"]
    assert choose(["!boot"]) == [*SWITCHES, "host"]
    with pytest.raises(Refusal, match="'audit' is not"):
        choose(["audit"])


def test_a_rejected_step_stays_out_whatever_the_inventory_says():
    states = UNSET | {"netfilter": "disabled", "seccomp": "disabled"}
    assert _results.to_apply(states, {"version": 1, "rejected": ["netfilter"]}) == {"seccomp": "disabled"}
    assert list(_results.to_apply(states, None)) == ["seccomp", "netfilter"]


@given(st.integers(2, 9), st.integers(0, 17), st.sampled_from(["before", "after"]), st.booleans())
def test_no_two_samples_share_a_switch(pairs, taken, side, restarts):
    step = begin(api=plan("seccomp", {"restart": ["api"] * restarts}, pairs=pairs))["hosts"]["api"]["steps"][0]
    states = {"before": step["baseline"], "after": step["states"]}
    slots = _schedule.remaining(step | {"samples": [None] * taken}, side, profiled=True)
    assert len(slots) == max(2 * pairs - taken, 0)
    for slot in slots:
        assert slot["path"][-1] == states[slot["side"]]
        assert restarts or [states[side], *slot["path"]][-2] != slot["path"][-1]
        side = slot["side"]
    assert sorted(slot["side"] for slot in slots if slot["profile"]) == sorted({slot["side"] for slot in slots})


@pytest.mark.parametrize(
    ("steps", "preview", "cause"),
    [
        ("seccomp", {"reboot": True}, "hotpath_allow_reboot"),
        ("seccomp", {"restart": ["api"]}, "hotpath_allow_restart"),
        ("seccomp", {"recreate": ["web"]}, "seccomp_recreate_tasks"),
        ("seccomp", {"journalled": ["seccomp"]}, "already switched"),
        ("syscall_audit", {}, "hotpath_services"),
    ],
)
def test_what_a_step_would_lack_is_refused_in_the_plan(steps, preview, cause):
    with pytest.raises(Refusal, match=f"^api: .*{cause}"):
        begin(api=plan(steps, preview, allowed=False))


def test_the_plan_names_restarts_reboots_containers_and_time():
    stored = begin(
        a=plan("seccomp", {"restart": ["api"], "recreate": ["web"]}),
        b=plan("seccomp", {"reboot": True, "restart": ["api"], "recreate": ["web"]}),
        c=plan("seccomp", {"changes": []}),
    )
    *steps, time = _announcements.plan(stored)
    assert steps == [
        "a, seccomp: 16 samples, with up to 17 restarts of api and as many new containers for web",
        "b, seccomp: 16 samples, with up to 17 reboots and as many new containers for web",
        "c, seccomp: nothing to change",
    ]
    assert f"about {(2 * (18 * 12 + 16 * 5) + 17 * 90) / 60:.0f} min" in time


def test_each_step_stands_on_those_kept_and_the_total_is_measured():
    stored = begin(api=plan())
    assert tune(stored, both_pay) == {"api": {"seccomp", "netfilter"}}
    record = stored["hosts"]["api"]
    steps = [*record["steps"], record["total"]]
    assert [step["gain_percent"]["estimate"] for step in steps] == pytest.approx([20, 100 / 6, 40])
    assert [step["gain_percent"]["confidence"] for step in steps] == [0.975, 0.975, 0.95]
    assert len(record["total"]["samples"]) == 16
    first, second, total = _waterfall.waterfall(record["steps"], record["total"])["bars"]
    assert (second["start"], total["start"], total["end"]) == (first["end"], first["start"], second["end"])


def test_only_canaries_of_one_kind_are_pooled_and_the_decision_holds_what_all_kept():
    stored = begin(a=plan(), b=plan(), c=plan(machine={"cpu_model": "EPYC"}))
    tune(stored, lambda canary, switched: both_pay(canary, switched - {"netfilter"} if canary == "c" else switched))
    assert [record["steps"][0]["canaries"] for record in stored["hosts"].values()] == [["a", "b"], ["a", "b"], ["c"]]
    assert yaml.safe_load(_results.decision_text(stored)) == {
        "hotpath_decision": {
            "version": 1,
            "finished": True,
            "measured_on": [{"cpu_model": model, "kernel": "6.12.0-1-amd64"} for model in ("EPYC", "Xeon")],
            "rejected": ["netfilter"],
            "accepted": {"seccomp": ["x"]},
        },
        "seccomp_state": "disabled",
    }
    assert "  rejected:\n    - netfilter\n" in _results.decision_text(stored), "ansible-lint wants lists indented"
    with pytest.raises(Refusal, match="format version 2"):
        _results.readable({"version": 2}, "decision.yml")


@given(st.integers(0, 23))
def test_a_tuning_that_is_interrupted_anywhere_ends_like_one_that_is_not(taken):
    plans = {"a": plan(pairs=2), "b": plan(pairs=2)}
    whole, broken, switched = begin(**plans), begin(**plans), {"a": set(), "b": set()}
    tune(whole, both_pay)
    with pytest.raises(Interrupted):
        tune(broken, both_pay, switched, most_samples=taken)
    for canary, undo in _plan.leftovers(broken, {name: one["asked"] for name, one in plans.items()}).items():
        switched[canary] -= set(undo["states"])
    resumed = begin(copy.deepcopy(broken), **{name: in_force(one, *switched[name]) for name, one in plans.items()})
    assert tune(resumed, both_pay, switched, most_samples=24 - taken + 1) == {
        one: {"seccomp", "netfilter"} for one in plans
    }
    assert resumed["hosts"] == whole["hosts"]


def test_samples_of_another_set_up_are_not_resumed():
    earlier = begin(api=plan())
    with pytest.raises(Interrupted):
        tune(earlier, both_pay, most_samples=5)
    for changed, cause in ((plan(pairs=4), "the settings"), (plan(machine={"kernel": "7"}), "CPU or kernel of api")):
        stored, (remark,) = _plan.begin(earlier, {"api": changed}, "now")
        assert (stored["hosts"]["api"]["steps"][0]["samples"], cause in remark) == ([], True)
    with pytest.raises(Refusal, match="may have left seccomp switched on api"):
        _plan.leftovers(earlier, {"api": plan("netfilter")["asked"]})


def test_a_failure_stops_every_canary_and_its_undo_asks_for_the_containers():
    stored = begin(**dict.fromkeys("ab", plan("seccomp", {"recreate": ["web"]})))
    first, second = (_tuning.Tuning(stored, "seccomp", canary) for canary in "ab")
    undo = {"states": {"seccomp": "original"}, "repeat": {"reboot": False, "restart": [], "recreate": ["web"]}}
    undo["repeat"]["security_opts"] = {"web": ["no-new-privileges"]}
    assert first.turn()["undo"] == undo
    with pytest.raises(HotpathError, match="had not taken effect"):
        first.sample(figures(1000), {"seccomp": {"pending": {"recreate": ["web"]}}}, MACHINE, 0)
    first.failure("It broke.")
    assert (second.turn()["slots"], first.keep()["states"]) == ([], None)
    assert "It broke. This may still be switched: seccomp on a." in _tuning.ending(stored, "now")
    first.rested()
    assert "was undone" in _tuning.ending(stored, "now")
    assert (stored["finished"], stored["hosts"]["a"]["steps"][0]["verdict"]) == (None, "invalid")
