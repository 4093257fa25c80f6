"""What the report tells a security reviewer."""

import json
from dataclasses import replace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._nft.compiler import compile_rules
from plugins.module_utils._switches.register import SWITCHES
from plugins.module_utils._system.netfilter import dump
from plugins.plugin_utils._change.policy import Interruptions
from plugins.plugin_utils._report import controls
from plugins.plugin_utils._report.files import texts_of
from plugins.plugin_utils._report.groups import groups
from plugins.plugin_utils._report.page import ledger
from plugins.plugin_utils._report.page.content import page
from plugins.plugin_utils._tune.log import history
from plugins.plugin_utils._tune.log.model import Gain, Step
from tests.support.reports import dozen_parts, loss
from tests.support.tunings import Tuning, canary, figures, sampling, simulate_figures
from tests.unit.model_host import Effect, ModelHost


@pytest.fixture(scope="module")
def tuning():
    return dozen_parts()


@pytest.fixture(scope="module")
def free_meltdown():
    return dozen_parts({"meltdown": 1})


def review_of(switch, state, options, sentences):
    return controls.review(Step(switch, {switch: state}, {switch: options}, [], sentences, Interruptions()))


def checks(switch, state, sentences=(), **options):
    found = review_of(switch, state, {"accept": [], **options}, sentences)
    return {one.check: one.outcome for one in found.controls}


def test_each_switch_has_its_review():
    assert set(controls.REVIEWS) == set(SWITCHES)
    assert all(one.daily_work for one in controls.REVIEWS.values())


@pytest.mark.parametrize("file", controls.FILES, ids=lambda one: one.parent.name)
def test_a_review_names_only_keys_states_and_options_that_exist(file):
    """A misspelt one would make a remark apply always, or never."""
    ((name, typed),) = yaml.safe_load(file.read_text()).items()
    for kind, remarks in typed.items():
        for written, read in zip(remarks, getattr(controls.REVIEWS[name], kind), strict=True):
            assert written.items() <= vars(read).items()
            assert read.state in ("", *SWITCHES[name].states)
            assert {read.option, read.unless_option} <= {"", *SWITCHES[name].options}


def test_only_the_checks_that_apply_are_named():
    unseen = {"grub2_mitigation_argument": "wrongly passes"}
    assert checks("cpu_mitigations", "disabled", [loss("tsa")]) == unseen
    for change, outcome in [("/boot/loader/entries/a.conf", "fails"), ("/etc/default/grub.d/a.cfg", "wrongly passes")]:
        found = checks("cpu_mitigations", "disabled", [f"write {change}", loss("meltdown")])
        assert found == {"grub2_pti_argument": outcome, **unseen}
    assert checks("seccomp", "disabled", services=["api"], containers=[]) == {}
    assert checks("seccomp", "disabled", engines=["docker"]) == {"Docker Bench 5.22": "wrongly passes"}
    assert checks("seccomp", "disabled", engines=["docker"], containers=["api"]) == {"Docker Bench 5.22": "fails"}
    assert checks("syscall_audit", "disabled", ["journald gets no audit records at all."]) == {}
    assert checks("netfilter", "disabled", ["stop firewalld"]) == {"service_firewalld_enabled": "fails"}
    assert checks("netfilter", "iptables_nft", ["empty the filter table of iptables-legacy"]) == {}


def test_each_part_is_an_entry_and_only_what_was_taken_is_reviewed(tuning, free_meltdown):
    (group,) = page(tuning.standing)["groups"]
    fates = {entry["name"]: (entry["fate"], entry["protection"], len(entry["cves"])) for entry in group["entries"]}
    assert len(fates) == 14
    assert fates["meltdown"] == ("given up", "Memory isolation", 1)
    assert fates["tsa"] == ("stays on", "Memory isolation", 2)
    assert (fates["locality"], fates["reno"]) == (("set", "", 0), ("not set", "", 0))
    assert "grub2_pti_argument" in [control.check for control in group["controls"]]
    (cheaper,) = page(free_meltdown.standing)["groups"]
    assert "grub2_pti_argument" not in [control.check for control in cheaper["controls"]]
    assert group["undo"].endswith("-e hotpath_hosts=api -e hotpath_allow_reboot=true -e hotpath_allow_restart=true")


@given(st.floats(0.1, 900), st.integers(1, 100_000))
def test_the_servers_that_are_left_carry_the_same_load_and_one_fewer_would_not(percent, servers):
    saved = ledger.servers_saved(Gain(percent, percent, percent), "throughput", servers)[0]
    capacity = 1 + percent / 100
    assert (servers - saved - 1) * capacity < servers <= (servers - saved) * capacity + 1e-6


def shown(tuning, **more):
    (group,) = page(tuning.standing, **more)["groups"]
    return group


def test_the_ledger_and_the_prices_agree_on_what_is_a_protection():
    parts = ("no_packet_sockets", "reno")
    host = ModelHost(network_path=Effect(parts=parts, losses={part: f"A loss ({part})." for part in parts}))
    tuning = Tuning(api=sampling("network_path", host, hotpath_price_each="network_path")).run(lambda *_: 1000)
    fates = {"no_packet_sockets": "stays on", "reno": "not set"}
    assert {one["name"]: one["fate"] for one in shown(tuning)["entries"]} == fates
    (row,) = groups(tuning.standing)[0].rows
    assert {part: fate for part, *dummy, fate in row.price_rows()} == fates


def test_the_same_switch_in_another_state_is_a_change():
    then, now = (Tuning(api=canary("netfilter", netfilter_state=state)).run() for state in ("nftables", "disabled"))
    (row,) = shown(now, before=then.standing)["earlier"]["rows"]
    assert (row["has_changed"], row["cells"][2::2]) == (True, ["set (nftables)", "given up (disabled)"])


def test_what_an_interruption_may_have_left_off_counts_as_given_up():
    group = shown(Tuning(api=canary("netfilter", netfilter_state="disabled")).killed_while_on("netfilter"))
    assert [(one["is_taken"], one["protection"], one["fate"]) for one in group["entries"]] == [
        (True, "The firewall", "may be off")
    ]
    assert "hotpath.linux.restore" in group["undo"]


def test_a_rejected_candidate_does_not_keep_on_what_another_has_given_up():
    steps = ["netfilter", {"name": "more", "netfilter_block_modules": True}]
    tuning = Tuning(api=canary(steps, netfilter_state="disabled")).run()
    assert [one["fate"] for one in shown(tuning)["entries"]] == ["given up", "not kept"]


def test_a_sysctl_of_the_users_is_never_said_to_cost_no_protection():
    tuning = Tuning(api=canary("network_path", network_path_sysctls={"net.ipv4.tcp_syncookies": 0})).run()
    assert [one["is_own"] for one in shown(tuning)["entries"]] == [True]


@pytest.mark.parametrize(
    ("rule", "ports", "protections"),
    [
        ("-m conntrack --ctstate ESTABLISHED -j ACCEPT", [], []),
        ("-m conntrack --ctstate ESTABLISHED -j ACCEPT", [80], ["Connection tracking"]),
        ("-m recent --set --name a\n-A INPUT -m recent --rcheck --name a -j DROP", [80], ["Exact rate limits"]),
        ("-m hashlimit --hashlimit-upto 5/sec --hashlimit-mode srcip --hashlimit-name a", [], ["Exact rate limits"]),
    ],
)
def test_a_translation_loses_only_what_the_compiler_says(rule, ports, protections):
    compiled = compile_rules({"ip": dump.parse(f"*filter\n:INPUT DROP [0:0]\n-A INPUT {rule}\nCOMMIT\n", "")}, ports)
    found = review_of("netfilter", "nftables", {}, compiled.approximations + compiled.gives_up)
    assert [one.text for one in found.protections] == protections


def test_servers_by_the_other_objectives():
    assert ledger.servers_saved(Gain(25, 10, 30), "cpu", 100) == [25, 10, 30]
    assert ledger.servers_saved(Gain(25, 10, 30), "latency", 100) is None


def test_no_servers_are_promised_for_a_step_that_gains_nothing():
    kept = Tuning(api=canary("seccomp", hotpath_keep="all")).run(lambda *_: 1000)
    assert page(kept.standing)["groups"][0]["saved"] == [0, 0, 0]


def test_the_report_compares_with_the_last_finished_tuning_before_it(tuning, free_meltdown, tmp_path):
    folder = tmp_path / "hotpath-results"
    for year, stored in (
        ("2024", tuning.stored),
        ("2025", free_meltdown.stored),
        ("2027", tuning.stored),
    ):
        (folder / year).mkdir(parents=True)
        (folder / year / "results.json").write_text(json.dumps(stored).replace("2026-01-01", f"{year}-01-01"))
    (folder / "2025-unreadable").mkdir()
    (folder / "2025-unreadable/results.json").write_text("{")
    (group,) = page(tuning.standing, before=history.before(folder, tuning.standing))["groups"]
    assert [row["cells"][::2] for row in group["earlier"]["rows"] if row["has_changed"]] == [
        ["meltdown", "stays on", "given up (disabled, CVEs: 1)"]
    ]
    assert "2025-01-01" in texts_of(tuning.standing, folder, 100)["report.html"]


@pytest.mark.parametrize(("rate_by_cpu_time", "is_qualified"), [(2000, False), (1900, False), (1250, True)])
def test_a_gain_that_the_saved_cpu_time_does_not_explain_is_qualified(rate_by_cpu_time, is_qualified):
    after = replace(figures(2000), server_cpu=figures(rate_by_cpu_time).server_cpu)
    planned = Tuning(api=sampling("seccomp", hotpath_profile=False)).plan()
    (group,) = groups(simulate_figures(planned, lambda name, on, now: after if on else figures(1000)))
    assert (bool(group.cpu_caveat), group.cpu_caveat in group.notes) == (is_qualified, is_qualified)
