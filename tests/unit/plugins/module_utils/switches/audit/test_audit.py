import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from plugins.module_utils._core import journal
from plugins.module_utils._core.host import Moment
from plugins.module_utils._core.plan import Note, Request, SetFile
from plugins.module_utils._core.record import Record
from plugins.module_utils._switches.audit import needs, rules, stored
from plugins.module_utils._switches.audit.facts import describe
from plugins.module_utils._switches.audit.kernel import Abilities, KernelStatus
from plugins.module_utils._switches.audit.needs import Need
from plugins.module_utils._switches.audit.observe import JOURNALD_DROP_IN, Observed, is_off
from plugins.module_utils._switches.audit.planner import plan
from plugins.module_utils._switches.audit.rule_plan import APPEND, DELETE, PREPEND
from plugins.module_utils._switches.audit.stored import BACKUP, COMPILED, DIRECTORY, DROP_IN
from plugins.module_utils._system.boot.state import Boot
from plugins.module_utils._system.systemd.services import Service
from plugins.module_utils._system.systemd.units import Unit
from tests.support import paths
from tests.support.refusals import refused

CASES = paths.CASES / "audit"
WATCH, EXECVE, NEVER = "-w /etc/passwd -p wa", "-a always,exit -S execve", "-a never,task"
ACCEPTED = Request("disabled", {"accept": ["silenced_audit_rules", "locked_audit_rules"]})
DISABLED, ENABLED, ORIGINAL = Request("disabled"), Request("enabled"), Request("original")
NO_PREPEND, NO_DELETE = Abilities(prepends=False), Abilities(prepends=False, deletes=False)


def with_live(host, live):
    return replace(host, live_rules=live, status=replace(host.status, rule_count=len(live)))


def concatenated(host):
    """The lines that augenrules takes from the files."""
    files = {**host.rule_files, DROP_IN: host.files[DROP_IN] or ""}
    lines = "".join(files[path] for path in stored.in_order(files)).split("\n")
    return [line for line in lines if line.strip() and not line.lstrip().startswith("#")]


def booted(host, boot_id):
    """As augenrules and the kernel leave things."""
    text = "\n".join(concatenated(host))
    compiled = "".join(f"{line}\n" for line in ["-D", *rules.parse(text)])
    changed = {COMPILED: compiled, BACKUP: host.files[COMPILED]} if compiled != host.files[COMPILED] else {}
    live = [NEVER if rules.is_never_task(rule) else rule for rule in stored.in_kernel_order(text)]
    host = replace(host, status=KernelStatus(2 if stored.locks(text) else 1, 9), files={**host.files, **changed})
    return replace(with_live(host, live), boot_id=boot_id, thread_starts={"api.service": [Moment(boot_id, 10)]})


def host_with(*lines, files=None, **changes):
    files = {f"{DIRECTORY}/{name}": text for name, text in (files or {"a.rules": "\n".join(lines)}).items()}
    api = Service(Unit({"Id": "api.service", "LoadState": "loaded"}), [])
    ours = dict.fromkeys([DROP_IN, COMPILED, BACKUP, JOURNALD_DROP_IN])
    return replace(booted(Observed(KernelStatus(1), "", [], files, ours, services=[api]), "boot"), **changes)


def case(name, **changes):
    folder = CASES / name / "rules.d" if name == "hand-written-main" else CASES / name
    chosen = stored.paths_among(path.name for path in folder.iterdir())
    return host_with(files={Path(path).name: (folder / Path(path).name).read_text() for path in chosen}, **changes)


def threads(host, *starts):
    return replace(host, thread_starts={"api.service": [Moment(host.boot_id, start) for start in starts]})


def converge(host, request, record):
    planned = plan(host, request, record)
    assert host.abilities.prepends or PREPEND not in planned.operations
    assert host.abilities.deletes or DELETE not in planned.operations
    for operation in planned.operations:
        if isinstance(operation, SetFile):
            kind = "files" if operation.path in host.files else "rule_files"
            host = replace(host, **{kind: {**getattr(host, kind), operation.path: operation.after}})
        elif operation == DELETE:
            host = with_live(host, [rule for rule in host.live_rules if rule != NEVER])
        elif not isinstance(operation, Note):
            host = with_live(host, {PREPEND: [NEVER, *host.live_rules], APPEND: [*host.live_rules, NEVER]}[operation])
    if planned.operations or record.exists:
        record = replace(record.expecting(request, planned, []), began_at=record.began_at or Moment(host.boot_id, 19))
        record = replace(record, applied_at=record.applied_at or Moment(host.boot_id, 20))
    assert plan(host, request, record).operations == []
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
    st.sampled_from(["0.rules", "a.rules"]),
    st.sampled_from([Abilities(), NO_PREPEND, NO_DELETE]),
)
@example(["-a task,never", "-a always,task -F uid=1"], [], [(ENABLED, False)], "a.rules", NO_PREPEND)
def test_any_host_converges_and_comes_back(lines, added, history, name, abilities):
    found = host_with(files={name: "\n".join(lines)}, abilities=abilities)
    found = with_live(found, list(dict.fromkeys([*found.live_rules, *added])))
    host, record = found, Record()
    for number, (request, reboot) in enumerate(history):
        host, record = converge(host, request, record)
        if reboot or plan(host, request, record).pending.reboot:
            host = booted(host, f"boot {number}")
        assert host.live_rules.count(NEVER) == (request is ACCEPTED)
        assert describe(host)["load_failure"] is None
        settled = plan(host, request, record)
        assert (settled.operations, settled.unmet, settled.pending.reboot) == ([], [], False)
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
        (host_with(status=KernelStatus(0), auditd_has_run=False), "never enabled", "never_enabled", False),
        (host_with(status=KernelStatus(0), boot=Boot("", ["audit=OFF"])), "audit=0", "never_enabled", False),
        (host_with(status=KernelStatus(0)), "on, no rules, paused by -e 0", "all", True),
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
    host, dummy = converge(case("debian-default"), DISABLED, Record())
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
        with refused(missing):
            plan(found, Request("disabled", {"accept": [accepted]}), Record())
    planned = plan(found, ACCEPTED, Record())
    assert [operation.path for operation in planned.operations] == [DROP_IN]
    assert (sum(bool(re.search(": -[aw] ", loss)) for loss in planned.gives_up), planned.pending.reboot) == (5, True)
    host, record = converge(found, ACCEPTED, Record())
    assert describe(booted(host, "next"))["summary"] == "never,task, locked"
    unloaded = plan(replace(host, boot_id="next"), ACCEPTED, record)
    assert (len(unloaded.unmet), unloaded.pending.reboot) == (1, False)


def test_an_undo_that_a_boot_has_not_finished_keeps_its_journal():
    host, record = converge(case("cis-immutable"), ACCEPTED, Record())
    host, record = converge(booted(host, "next"), Request("original"), record)
    planned = plan(replace(host, boot_id="last"), Request("original"), record)
    assert (len(planned.unmet), planned.keeps_record, planned.pending.reboot) == (1, True, False)


def test_the_lock_at_boot_follows_version_order_and_the_kernel_says_what_holds_now():
    fact = describe(case("immutable-overridden", status=KernelStatus(2)))
    assert (fact["locked"], fact["locked_at_boot"]) == (True, False)


def test_our_rule_goes_before_an_earlier_task_rule_or_the_user_is_told():
    host, dummy = converge(case("always-task-first"), ACCEPTED, Record())
    assert describe(host)["hook"] == describe(booted(host, "next"))["hook"] == "none"
    host, record = converge(host_with("-A always,task -F uid=1"), ACCEPTED, Record())
    (warning,) = plan(host, ACCEPTED, record).warnings
    assert "always,task" in warning
    assert (describe(host)["hook"], describe(booted(host, "next"))["hook"]) == ("none", "some")


def test_a_rule_that_stops_the_load_is_named_with_those_after_it():
    host = case("rule-that-fails", missing={Need("directory", "/opt/missing-example/conf")})
    (warning,) = plan(with_live(host, []), ACCEPTED, Record()).warnings
    assert re.search("'-w /opt/missing-example.*-a always,exit", warning)
    carrying_on = replace(host, rule_files={**host.rule_files, f"{DIRECTORY}/0.rules": "-i\n"})
    assert describe(carrying_on)["load_failure"] is None
    assert "'-a task,never'" in describe(host_with("-A never,task", "-a task,never"))["load_failure"]


def test_an_unknown_system_call_is_named_and_keeps_the_lock_from_loading():
    fact = describe(case("unknown-syscall", missing={Need("system call", "stime", "b64")}))
    assert re.search(r" -S stime .*50-site.rules.* stime .*-e 2", fact["load_failure"])
    assert not fact["locked_at_boot"]


def test_an_unknown_user_before_ours_is_named_and_keeps_ours_from_loading(host):
    found = case("unknown-user-before-ours")
    found = replace(found, missing=needs.missing(host, rules.parse(stored.joined(found.rule_files))))
    assert re.search(f"user nosuchuser.*{NEVER}", plan(found, ACCEPTED, Record()).warnings[0])
    assert not describe(converge(found, ACCEPTED, Record())[0])["never_task_at_boot"]


@pytest.mark.parametrize(
    ("rule", "named"),
    [
        ("-a always,exit -F auid>=1000 -F auid!=unset -F auid!=-1 -C uid!=euid -S all -S 59 -k uid=x", []),
        ("-a never,exit -F euid!=ann -F obj_gid=staff -F subj_user=x", ["user ann", "group staff"]),
        ("-a exit,always -S open -F arch=b32 -S stime,5", ["system call open", "system call stime for arch=b32"]),
        ("-a always,io_uring -S openat", []),
        ("-a always,exit -F dir=/a/b -F exe=/c/d -F path=/e/f", ["directory /a/b", "directory /c", "directory /e"]),
        ("-w /my\\ files/x/ -p wa", ["directory /my files"]),
        ("-w / -p wa", ["directory /"]),
    ],
)
def test_what_a_rule_needs_of_the_host(rule, named):
    assert list(map(str, needs.of(rule))) == named


@given(st.lists(st.sampled_from(["-a", "-w", "-F", "-S", "uid=", "path=/", "arch=", ",", "\\", "\0"]) | st.text()))
def test_any_file_can_be_described(words):
    assert describe(host_with(" ".join(words))).keys() == describe(host_with()).keys()


def test_our_file_leaves_a_rule_without_its_newline_as_it_is():
    host, dummy = converge(case("no-final-newline-before-ours"), ACCEPTED, Record())
    assert concatenated(host) == ["-w /etc/hosts -p wa -k names", NEVER]


@given(
    st.dictionaries(
        st.sampled_from(["0.rules", "00-a.rules", "00-z.rules", "9.rules", "10.rules"]),
        st.tuples(st.lists(st.sampled_from(["-w /{}", "# note", ""]), unique=True), st.sampled_from(["", "\n"])),
    )
)
def test_a_missing_newline_is_named_exactly_where_it_changes_a_rule_and_never_through_us(shapes):
    files = {name: "\n".join(lines).format(name) + end for name, (lines, end) in shapes.items()}
    found = host_with(files=files)
    meant = rules.parse(stored.joined(found.rule_files))
    assert (describe(found)["load_failure"] is None) == (concatenated(found) == meant)
    host, dummy = converge(found, ACCEPTED, Record())
    assert {NEVER, *set(meant).intersection(concatenated(found))} <= set(concatenated(host))


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({path.name: path.read_text() for path in (CASES / "glued-already").iterdir()}, "10-a.rules"),
        ({"1 a.rules": "# the end", "2.rules": f"{WATCH}\n"}, "1 a.rules"),
        ({"1.rules": f"# mine\r{WATCH}\r{EXECVE}\r"}, "1.rules"),
    ],
)
def test_the_advice_on_line_ends_mends_them(files, named, tmp_path):
    found = host_with(files=files)
    (warning,) = plan(found, ACCEPTED, Record()).warnings
    assert named in warning
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode())
    command = re.search(r": ((echo|sed) .*?\.rules'?)\.", warning)[1]
    subprocess.run(command.replace(DIRECTORY, str(tmp_path)), shell=True, check=True)
    mended = {f"{DIRECTORY}/{path.name}": path.read_bytes().decode() for path in tmp_path.iterdir()}
    mended = replace(found, rule_files=mended)
    assert plan(mended, ACCEPTED, Record()).warnings == []
    assert concatenated(mended) == re.findall(r"-[wa] [^\r\n]+", "\n".join(files[name] for name in sorted(files)))


def test_a_byte_order_mark_is_named():
    assert "\\ufeff" in describe(host_with("\ufeff# mine", WATCH))["load_failure"]


def test_an_auditctl_that_cannot_prepend_appends_and_says_what_that_leaves():
    planned = plan(case("always-task-first", abilities=NO_PREPEND), ACCEPTED, Record())
    assert (planned.operations[-1], "always,task" in planned.warnings[0]) == (APPEND, True)
    assert "-A always,task" in describe(host_with("-A always,task", abilities=NO_PREPEND))["load_failure"]
    assert describe(host_with("-A always,task"))["load_failure"] is None


def test_an_auditctl_that_cannot_delete_gets_no_live_rule_that_would_have_to_stay():
    planned = plan(host_with(abilities=NO_DELETE), DISABLED, Record())
    assert ([operation.path for operation in planned.operations], planned.pending.reboot) == ([DROP_IN], True)


def switched_with_prepend(found):
    """As the release that stored -A left a host, after a boot. The journal is from a real run of it."""
    record = journal.decode((CASES.parent / "formats/1/journals/syscall_audit.json").read_text(), "journal")
    originals = {path: found.files[path] for path in record.things("files")}
    record = replace(record, found={**record.found, "files": originals})
    return booted(replace(found, files={**found.files, DROP_IN: record.files[DROP_IN][0]}), "second"), record


@pytest.mark.parametrize("name", ["debian-default", "cis-immutable", "no-final-newline-before-ours"])
@pytest.mark.parametrize("applies", [False, True])
def test_a_file_with_prepend_is_replaced_without_a_restart_or_a_question_and_undone(name, applies):
    found = case(name)
    host, record = switched_with_prepend(found)
    if applies:
        planned = plan(host, DISABLED, record)
        assert ([operation.path for operation in planned.operations], bool(planned.pending)) == ([DROP_IN], False)
        host, record = converge(host, DISABLED, record)
        assert (NEVER in concatenated(host), "-A" in host.files[DROP_IN]) == (True, False)
        host = booted(host, "third")
    assert converge(host, ORIGINAL, record)[0].files == found.files


def test_a_host_whose_rules_stopped_at_our_prepend_is_told_to_load_them():
    host, record = switched_with_prepend(host_with(WATCH, abilities=NO_PREPEND))
    assert re.search(f"syscall_audit.*{WATCH}", describe(host)["load_failure"])
    for request in (ACCEPTED, ORIGINAL):
        assert "augenrules --load" in plan(with_live(host, []), request, record).warnings[0]


def test_the_same_rule_in_a_later_file_of_theirs_stays_in_the_main_file():
    host, record = converge(host_with(), DISABLED, Record())
    host = booted(replace(host, rule_files={f"{DIRECTORY}/a.rules": f"{WATCH}\n{NEVER}\n"}), "second")
    assert converge(host, ORIGINAL, record)[0].files[COMPILED] == f"-D\n{WATCH}\n{NEVER}\n"


def test_a_hand_written_file_is_refused():
    host = case("hand-written-main")
    host.files[COMPILED] = (CASES / "hand-written-main/audit.rules").read_text()
    with refused(naming=[COMPILED, "-w /etc/passwd"]):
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
    return host_with(status=KernelStatus(1), live_rules=None, **{**alone, **changes})


def test_journald_is_held_back_across_a_reboot_in_both_directions():
    assert describe(journald_only())["summary"] == "on, no rules, by journald"
    host, record = converge(journald_only(), DISABLED, Record())
    assert plan(host, DISABLED, record).pending.reboot
    assert not plan(host, ORIGINAL, record).pending, "it never booted without auditing"
    assert JOURNALD_DROP_IN in plan(replace(host, boot_id="next"), DISABLED, record).unmet[0]
    quiet = replace(host, status=KernelStatus(0), boot_id="next")
    assert not plan(quiet, DISABLED, record).pending
    host, record = converge(quiet, ORIGINAL, record)
    assert (host.files[JOURNALD_DROP_IN], plan(host, ORIGINAL, record).pending.reboot) == (None, True)


@pytest.mark.parametrize(
    ("host", "request_", "risk", "named"),
    [
        (host_with(WATCH), DISABLED, "silenced_audit_rules", WATCH),
        (host_with(WATCH, live_rules=None), DISABLED, None, "auditctl"),
        (journald_only(systemd_version=245), DISABLED, None, "246"),
        (host_with(status=None), DISABLED, None, "container"),
        (host_with(status=KernelStatus(0), boot=Boot("zipl", ["audit=0"], None, "It is zipl.")), ENABLED, None, "zipl"),
    ],
)
def test_refusals(host, request_, risk, named):
    with refused(risk, [named]):
        plan(host, request_, Record())


def test_a_host_that_never_audited_is_left_alone():
    planned = plan(host_with(WATCH, status=KernelStatus(0), auditd_has_run=False), DISABLED, Record())
    assert (planned.operations, len(planned.warnings), bool(planned.pending)) == ([], 1, False)


@pytest.mark.parametrize(("text", "request_"), [("-D\n-b 16384\n", ACCEPTED), (f"{NEVER}\n", ENABLED)])
def test_what_stands_in_the_main_file_alone_is_never_erased(text, request_):
    host = host_with()
    host.files[COMPILED] = text
    with refused(naming=[COMPILED, text.splitlines()[-1]]):
        plan(host, request_, Record())


def test_a_rule_that_waits_for_the_next_boot_is_listed_too():
    losses = plan(with_live(host_with(WATCH, EXECVE, "-e 2"), [WATCH]), ACCEPTED, Record()).gives_up
    assert [loss.partition(": ")[2] for loss in losses[1:]] == [WATCH, EXECVE]


@pytest.mark.parametrize(("version", "last"), [(246, "Audit="), (258, "Audit=keep")])
def test_journald_gets_a_setting_that_each_release_reads(version, last):
    (operation,) = plan(journald_only(systemd_version=version), DISABLED, Record()).operations
    assert operation.after.splitlines()[-2:] == ["Audit=no", last]


def test_tidying_after_the_reboot_asks_for_no_restart():
    host, record = converge(host_with(WATCH, "-e 2"), ACCEPTED, Record())
    host, record = converge(booted(host, "second"), ORIGINAL, record)
    host = replace(booted(host, "third"), files={**host.files, BACKUP: f"{NEVER}\n"})
    tidying = plan(host, ORIGINAL, record)
    assert ([operation.path for operation in tidying.operations], bool(tidying.pending)) == ([BACKUP], False)
    host, record = converge(host, ORIGINAL, record)
    assert not plan(host, ORIGINAL, record).pending
