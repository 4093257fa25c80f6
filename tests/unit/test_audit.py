from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._audit import rules
from plugins.module_utils._audit.observe import BACKUP, COMPILED, DROP_IN, Observed, describe
from plugins.module_utils._audit.planner import ADD, DELETE, plan
from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._core.host import Moment
from plugins.module_utils._core.plan import Request, SetFile
from plugins.module_utils._core.record import Record
from plugins.module_utils._systemd.processes import Process
from plugins.module_utils._systemd.services import Service
from plugins.module_utils._systemd.units import Unit

WATCH, EXECVE, NEVER = "-w /etc/passwd -p wa", "-a always,exit -S execve", "-a never,task"
ACCEPTED, ORIGINAL = Request("disabled", {"accept": ["silenced_audit_rules"]}), Request("original")


def api(started):
    return [Service(Unit({"Id": "api.service", "LoadState": "loaded"}), [Process(7, Moment("boot", started), 0)])]


def observed(live=(), stored=(), backup=None, **changes):
    files = {DROP_IN: None, COMPILED: "".join(f"{line}\n" for line in ["-D", *stored]), BACKUP: backup}
    return replace(Observed(1, list(live), list(stored), files, api(10), "boot"), **changes)


def converge(host, request, record):
    steps = plan(host, request, record)
    live = [NEVER] * (ADD in steps.steps) + [
        one for one in host.live_rules if (one, DELETE in steps.steps) != (NEVER, True)
    ]
    files = {**host.files, **{step.path: step.after for step in steps.steps if isinstance(step, SetFile)}}
    if steps.steps:
        record = replace(
            record.expecting(request, steps, []), began_at=Moment("boot", 19), applied_at=Moment(host.boot_id, 20)
        )
    return replace(host, live_rules=live, files=files), record


def rebooted(host):
    """As augenrules leaves things."""
    lines = [*rules.parse(host.files[DROP_IN] or ""), *host.boot_rules]
    compiled = "".join(f"{line}\n" for line in ["-D", *lines])
    changed = {COMPILED: compiled, BACKUP: host.files[COMPILED]} if compiled != host.files[COMPILED] else {}
    live = [NEVER if rules.is_never_task(line) else line for line in lines]
    return replace(host, live_rules=live, files={**host.files, **changed}, boot_id="next boot")


@given(
    st.lists(st.sampled_from([WATCH, EXECVE, NEVER])),
    st.sampled_from(["\n", "\r\n", "\n\n# -w /x\n-e 1\n"]),
    st.booleans(),
)
def test_rules_read_the_same_however_they_are_saved(lines, separator, tabs):
    assert rules.parse(separator.join("  " + line.replace(" ", "\t" if tabs else " ") for line in lines)) == lines


@pytest.mark.parametrize(
    ("live", "everyone"),
    [
        (["-a task,never"], True),
        ([f"{NEVER} -F uid=1"], False),
        (["-a always,task -F uid=1", NEVER], False),
        ([], False),
    ],
)
def test_only_an_unconditional_first_rule_exempts_everyone(live, everyone):
    assert rules.exempts_everyone(live) is everyone


@given(
    st.lists(st.sampled_from([WATCH, EXECVE, "-a task,never"]), unique=True),
    st.lists(st.sampled_from([NEVER, "-w /added/at/run/time"]), unique=True),
    st.sampled_from([None, "older\n"]),
    st.booleans(),
)
def test_any_host_converges_and_comes_back(stored, added, backup, reboot):
    live = list(dict.fromkeys([rule.replace("task,never", "never,task") for rule in stored] + added))
    found = observed(live, stored, backup)
    host, record = converge(found, ACCEPTED, Record())
    host = rebooted(host) if reboot else host
    assert host.live_rules.count(NEVER) == 1
    assert plan(host, ACCEPTED, record).steps == []
    host, record = converge(host, ORIGINAL, record)
    assert host.files == found.files
    assert host.live_rules == (rebooted(found).live_rules if reboot else live)
    assert plan(host, ORIGINAL, record).steps == []


def test_a_service_is_pending_until_its_processes_are_younger_than_the_rule():
    assert plan(observed(), ACCEPTED, Record()).pending.restart == ["api.service"]
    host, record = converge(observed(), ACCEPTED, Record())
    assert plan(host, ACCEPTED, record).pending.restart == ["api.service"]
    assert plan(replace(host, services=api(21)), ACCEPTED, record).pending.restart == []
    assert plan(replace(host, services=api(21)), ORIGINAL, record).pending.restart == ["api.service"]
    assert plan(host, ORIGINAL, record).pending.restart == [], "it never ran under the rule"


def test_rules_that_fall_silent_are_listed():
    losses = plan(observed([WATCH, "-a always,exclude -F msgtype=CWD"]), ACCEPTED, Record()).gives_up
    assert [loss.endswith(WATCH) for loss in losses] == [False, True]


@pytest.mark.parametrize(
    ("host", "state", "cause"),
    [
        (observed([WATCH]), "disabled", "add silenced_audit_rules"),
        (observed(enabled=2), "disabled", "locked"),
        (observed(stored=[WATCH], boot_rules=[]), "disabled", "augenrules would erase"),
        (observed(live_rules=None), "disabled", "journald"),
        (observed(enabled=None), "disabled", "does not tell"),
        (observed([NEVER], [NEVER]), "enabled", "switched off by something else"),
    ],
)
def test_refusals(host, state, cause):
    with pytest.raises(Refusal, match=cause):
        plan(host, Request(state), Record())


def test_rules_locked_since_our_change_need_a_reboot_to_go():
    host, record = converge(observed(), ACCEPTED, Record())
    undo = plan(replace(host, enabled=2), ORIGINAL, record)
    assert undo.pending.reboot
    assert DELETE not in undo.steps


def test_a_host_that_does_not_audit_has_nothing_to_gain_and_an_unreadable_one_is_unknown():
    quiet = observed(enabled=0, live_rules=None)
    assert plan(quiet, ACCEPTED, Record()).steps == []
    assert describe(quiet)["costs_time"] is False
    assert describe(replace(quiet, enabled=None))["costs_time"] is None
