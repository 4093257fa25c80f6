from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._audit import rules, stored
from plugins.module_utils._audit.facts import describe
from plugins.module_utils._audit.kernel import Status
from plugins.module_utils._audit.observe import JOURNALD_DROP_IN, Observed, is_off
from plugins.module_utils._audit.planner import plan
from plugins.module_utils._audit.rule_plan import ADD, APPEND, DELETE
from plugins.module_utils._audit.stored import BACKUP, COMPILED, DIRECTORY, DROP_IN
from plugins.module_utils._boot.state import Boot
from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._core.host import Moment
from plugins.module_utils._core.plan import Request, SetFile
from plugins.module_utils._core.record import Record
from plugins.module_utils._systemd.services import Service
from plugins.module_utils._systemd.units import Unit

CASES = Path(__file__).parents[1] / "cases/audit"
WATCH, EXECVE, NEVER = "-w /etc/passwd -p wa", "-a always,exit -S execve", "-a never,task"
ACCEPTED = Request("disabled", {"accept": ["silenced_audit_rules", "locked_audit_rules"]})
DISABLED, ENABLED, ORIGINAL = Request("disabled"), Request("enabled"), Request("original")


def with_live(host, live):
    return replace(host, live_rules=live, status=replace(host.status, rule_count=len(live)))


def booted(host, boot_id):
    """As augenrules and the kernel leave things."""
    text = host.stored_text
    compiled = "".join(f"{line}\n" for line in ["-D", *rules.parse(text)])
    changed = {COMPILED: compiled, BACKUP: host.files[COMPILED]} if compiled != host.files[COMPILED] else {}
    live = [NEVER if rules.is_never_task(rule) else rule for rule in stored.in_kernel_order(text)]
    host = replace(host, status=Status(2 if stored.locks(text) else 1, 9), files={**host.files, **changed})
    return replace(with_live(host, live), boot_id=boot_id, thread_starts={"api.service": [Moment(boot_id, 10)]})


def host_with(*lines, files=None, **changes):
    files = {f"{DIRECTORY}/{name}": text for name, text in (files or {"a.rules": "\n".join(lines)}).items()}
    api = Service(Unit({"Id": "api.service", "LoadState": "loaded"}), [])
    ours = dict.fromkeys([DROP_IN, COMPILED, BACKUP, JOURNALD_DROP_IN])
    return replace(booted(Observed(Status(1), "", [], files, ours, services=[api]), "boot"), **changes)


def case(name, **changes):
    folder = CASES / name / "rules.d" if name == "hand-written-main" else CASES / name
    chosen = stored.paths_among(path.name for path in folder.iterdir())
    return host_with(files={Path(path).name: (folder / Path(path).name).read_text() for path in chosen}, **changes)


def threads(host, *starts):
    return replace(host, thread_starts={"api.service": [Moment(host.boot_id, start) for start in starts]})


def converge(host, request, record):
    planned = plan(host, request, record)
    for step in planned.steps:
        if isinstance(step, SetFile):
            kind = "files" if step.path in host.files else "rule_files"
            host = replace(host, **{kind: {**getattr(host, kind), step.path: step.after}})
        elif step == DELETE:
            host = with_live(host, [rule for rule in host.live_rules if rule != NEVER])
        else:
            host = with_live(host, {ADD: [NEVER, *host.live_rules], APPEND: [*host.live_rules, NEVER]}[step])
    if planned.steps or record.exists:
        record = replace(record.expecting(request, planned, []), began_at=record.began_at or Moment(host.boot_id, 19))
        record = replace(record, applied_at=record.applied_at or Moment(host.boot_id, 20))
    assert plan(host, request, record).steps == []
    return host, record


@given(
    st.lists(st.sampled_from([WATCH, EXECVE, NEVER])),
    st.sampled_from(["\n", "\r\n", "\n\n# -w /x\n-e 1\n"]),
    st.booleans(),
)
def test_rules_read_the_same_however_they_are_saved(lines, separator, tabs):
    text = separator.join("  " + line.replace(" ", "\t" if tabs else " ") for line in lines)
    assert rules.parse(text) == lines
    assert rules.parse(stored.lifted(text)) == [line for line in lines if line != NEVER]
    assert stored.unlifted(stored.lifted(text)) == text


@given(
    st.lists(st.sampled_from([WATCH, EXECVE, "-a task,never", "-a always,task -F uid=1", "-e 2"]), unique=True),
    st.lists(st.sampled_from([NEVER, "-w /added/at/run/time"]), unique=True),
    st.lists(st.tuples(st.sampled_from([ACCEPTED, ENABLED]), st.booleans()), min_size=1, max_size=3),
)
def test_any_host_converges_and_comes_back(lines, added, history):
    found = host_with(*lines)
    found = with_live(found, list(dict.fromkeys([*found.live_rules, *added])))
    host, record = found, Record()
    for number, (request, reboot) in enumerate(history):
        host, record = converge(host, request, record)
        if reboot or plan(host, request, record).pending.reboot:
            host = booted(host, f"boot {number}")
        assert host.live_rules.count(NEVER) == (request is ACCEPTED)
        assert stored.first_failure(host.stored_text, []) is None
        settled = plan(host, request, record)
        assert (settled.steps, settled.unmet, settled.pending.reboot) == ([], [], False)
    host, record = converge(host, ORIGINAL, record)
    assert (host.files, host.rule_files) == (found.files, found.rule_files)
    if plan(host, ORIGINAL, record).pending.reboot:
        host = booted(host, "last boot")
    wanted = found if host.boot_id == "boot" else booted(found, "")
    assert sorted(host.live_rules) == sorted(wanted.live_rules)
    assert rules.exempts_everyone(host.live_rules) == rules.exempts_everyone(wanted.live_rules)


@pytest.mark.parametrize(
    ("host", "summary", "hook", "costs_time"),
    [
        (host_with(status=Status(0), auditd_has_run=False), "never enabled", "never_enabled", False),
        (host_with(status=Status(0), boot=Boot("", ["audit=OFF"])), "audit=0", "never_enabled", False),
        (host_with(status=Status(0)), "on, no rules, paused by -e 0", "all", True),
        (host_with(), "on, no rules", "all", True),
        (host_with(WATCH, EXECVE), "on, 2 rules", "all", True),
        (host_with(NEVER), "never,task", "none", False),
        (with_live(host_with(), ["-a task,never"]), "never,task", "none", False),
        (host_with(f"{NEVER} -F uid=1"), "partly off", "some", True),
        (host_with("-a always,task -F uid=1", NEVER), "partly off", "some", True),
        (host_with(WATCH, "-e 2"), "on, 1 rule, locked", "all", True),
        (host_with(WATCH, live_rules=None), "on, rules unreadable", "unknown", None),
        (host_with(status=None), "unknown", "unknown", None),
    ],
)
def test_facts_tell_the_conditions_apart(host, summary, hook, costs_time):
    fact = describe(host)
    assert (fact["summary"], fact["hook"], fact["costs_time"]) == (summary, hook, costs_time)
    assert set(fact) == set(describe(host_with()))


@pytest.mark.parametrize(
    ("line", "off"), [("audit=0", True), ('audit="off"', True), ("audit=no", False), ("-- audit=0", False)]
)
def test_only_two_values_switch_auditing_off(line, off):
    assert is_off(line.split()) is off


def test_debians_default_keeps_our_rule():
    host, _ = converge(case("debian-default"), DISABLED, Record())
    assert describe(booted(host, "next"))["hook"] == "none"


def test_fedoras_default_gets_no_second_copy_and_is_lifted_only_by_enabled():
    found = case("fedora-default")
    assert converge(found, DISABLED, Record()) == (found, Record())
    host, record = converge(found, ENABLED, Record())
    lifted = plan(host, ENABLED, record)
    assert (describe(booted(host, "next"))["hook"], lifted.keeps_record) == ("all", True)
    assert lifted.pending.restart == ["api.service"]


def test_compliance_rules_are_listed_stay_locked_and_take_a_reboot():
    found = case("cis-immutable")
    for accepted, missing in (ACCEPTED.options["accept"], reversed(ACCEPTED.options["accept"])):
        with pytest.raises(Refusal, match=f"add {missing}"):
            plan(found, Request("disabled", {"accept": [accepted]}), Record())
    planned = plan(found, ACCEPTED, Record())
    assert [step.path for step in planned.steps] == [DROP_IN]
    assert (sum("falls silent" in loss for loss in planned.gives_up), planned.pending.reboot) == (5, True)
    host, record = converge(found, ACCEPTED, Record())
    assert describe(booted(host, "next"))["summary"] == "never,task, locked"
    assert "has rebooted, yet" in plan(replace(host, boot_id="next"), ACCEPTED, record).unmet[0]


def test_the_lock_at_boot_follows_version_order_and_the_kernel_says_what_holds_now():
    fact = describe(case("immutable-overridden", status=Status(2)))
    assert (fact["locked"], fact["locked_at_boot"]) == (True, False)


def test_our_rule_goes_before_an_earlier_task_rule_or_the_user_is_told():
    host, _ = converge(case("always-task-first"), ACCEPTED, Record())
    assert describe(host)["hook"] == describe(booted(host, "next"))["hook"] == "none"
    host, record = converge(host_with("-A always,task -F uid=1"), ACCEPTED, Record())
    assert "only partly off after a boot" in plan(host, ACCEPTED, record).warnings[0]


def test_a_rule_that_stops_the_load_is_named_with_those_after_it():
    host = case("rule-that-fails", missing_directories=["/opt/missing-example/conf"])
    assert "/opt/missing-example/conf" in stored.watched_directories(host.stored_text)
    (warning,) = plan(with_live(host, []), ACCEPTED, Record()).warnings
    assert "stops at '-w /opt/missing-example" in warning
    assert "not loaded: -a always,exit" in warning
    assert stored.first_failure(f"-i\n{host.stored_text}", host.missing_directories) is None
    assert stored.first_failure("-A never,task\n-a task,never", []) == "-a task,never"


def test_a_hand_written_file_is_refused():
    host = case("hand-written-main")
    host.files[COMPILED] = (CASES / "hand-written-main/audit.rules").read_text()
    with pytest.raises(Refusal, match="augenrules would erase them: -w /etc/passwd"):
        plan(host, ACCEPTED, Record())


def test_a_service_is_pending_until_its_threads_are_younger_than_the_change():
    assert plan(host_with(), ACCEPTED, Record()).pending.restart == ["api.service"]
    host, record = converge(host_with(), ACCEPTED, Record())
    assert plan(threads(host, 10, 21), ACCEPTED, record).pending.restart == ["api.service"]
    assert plan(threads(host, 21), ACCEPTED, record).pending.restart == []
    assert plan(threads(host, 10, 21), ORIGINAL, record).pending.restart == ["api.service"]
    assert plan(threads(host, 10), ORIGINAL, record).pending.restart == [], "it never ran under the rule"


def test_only_rules_that_fall_silent_are_listed():
    losses = plan(host_with(WATCH, "-a always,exclude -F msgtype=CWD"), ACCEPTED, Record()).gives_up
    assert [loss.endswith(WATCH) for loss in losses] == [False, True]


def journald_only(**changes):
    alone = {"auditd_has_run": False, "loads_rules_at_boot": False, "journald_listens": True, "systemd_version": 257}
    return host_with(status=Status(1), live_rules=None, **{**alone, **changes})


def test_journald_is_held_back_across_a_reboot_in_both_directions():
    assert describe(journald_only())["summary"] == "on, no rules, by journald"
    host, record = converge(journald_only(), DISABLED, Record())
    assert plan(host, DISABLED, record).pending.reboot
    assert not plan(host, ORIGINAL, record).pending, "it never booted without auditing"
    assert "in spite of" in plan(replace(host, boot_id="next"), DISABLED, record).unmet[0]
    quiet = replace(host, status=Status(0), boot_id="next")
    assert not plan(quiet, DISABLED, record).pending
    host, record = converge(quiet, ORIGINAL, record)
    assert (host.files[JOURNALD_DROP_IN], plan(host, ORIGINAL, record).pending.reboot) == (None, True)


@pytest.mark.parametrize(
    ("host", "request_", "cause"),
    [
        (host_with(WATCH), DISABLED, "add silenced_audit_rules"),
        (host_with(WATCH, live_rules=None), DISABLED, "auditctl is missing"),
        (journald_only(systemd_version=245), DISABLED, "before systemd 246"),
        (host_with(status=None), DISABLED, "does not tell"),
        (host_with(status=Status(0), boot=Boot("zipl", ["audit=0"], None, "It is zipl.")), ENABLED, "It is zipl"),
    ],
)
def test_refusals(host, request_, cause):
    with pytest.raises(Refusal, match=cause):
        plan(host, request_, Record())


def test_a_host_that_never_audited_is_left_alone():
    planned = plan(host_with(WATCH, status=Status(0), auditd_has_run=False), DISABLED, Record())
    assert (planned.steps, "nothing to gain" in planned.warnings[0]) == ([], True)


@pytest.mark.parametrize(("text", "request_"), [("-D\n-b 16384\n", ACCEPTED), (f"{NEVER}\n", ENABLED)])
def test_what_stands_in_the_main_file_alone_is_never_erased(text, request_):
    host = host_with()
    host.files[COMPILED] = text
    with pytest.raises(Refusal, match=f"would erase them: {text.splitlines()[-1]}"):
        plan(host, request_, Record())


def test_a_rule_that_waits_for_the_next_boot_is_listed_too():
    losses = plan(with_live(host_with(WATCH, EXECVE, "-e 2"), [WATCH]), ACCEPTED, Record()).gives_up
    assert [loss.partition(": ")[2] for loss in losses[1:]] == [WATCH, EXECVE]


@pytest.mark.parametrize(("version", "last"), [(246, "Audit="), (258, "Audit=keep")])
def test_journald_gets_a_setting_that_each_release_reads(version, last):
    (step,) = plan(journald_only(systemd_version=version), DISABLED, Record()).steps
    assert step.after.splitlines()[-2:] == ["Audit=no", last]


def test_tidying_after_the_reboot_asks_for_no_restart():
    host, record = converge(host_with(WATCH, "-e 2"), ACCEPTED, Record())
    host, record = converge(booted(host, "second"), ORIGINAL, record)
    host = replace(booted(host, "third"), files={**host.files, BACKUP: f"{rules.OUR_RULE}\n"})
    tidying = plan(host, ORIGINAL, record)
    assert ([step.path for step in tidying.steps], bool(tidying.pending)) == ([BACKUP], False)
    host, record = converge(host, ORIGINAL, record)
    assert not plan(host, ORIGINAL, record).pending
