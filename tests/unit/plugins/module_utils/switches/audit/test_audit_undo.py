"""An undo ends when every process is audited as it would have been without us."""

import errno
import os
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.host import Moment
from plugins.module_utils._core.lifecycle import Lifecycle
from plugins.module_utils._core.plan import Note, Pending, Request
from plugins.module_utils._core.record import Record
from plugins.module_utils._switches import survey
from plugins.module_utils._switches.audit.kernel import KernelStatus
from plugins.module_utils._switches.audit.observe import JOURNALD_DROP_IN
from plugins.module_utils._switches.audit.planner import plan
from plugins.module_utils._switches.audit.stored import DIRECTORY, DROP_IN
from plugins.module_utils._switches.audit.switch import SWITCH
from plugins.module_utils._system.systemd.processes import owner_of, thread_starts
from plugins.module_utils._system.systemd.services import Service
from plugins.module_utils._system.systemd.units import Unit
from tests.unit.plugins.module_utils.switches.audit.test_audit import (
    ACCEPTED,
    DISABLED,
    ENABLED,
    NEVER,
    ORIGINAL,
    booted,
    converge,
    host_with,
    journald_only,
    threads,
    with_live,
)

# The switch goes on at 20, and its undo ends at 40.
BEFORE, MEANWHILE, AFTER = 10, 30, 50
CONTAINER = "the container 0123456789ab"


def running(host, api=AFTER, **others):
    starts = {
        "api.service": api,
        **{CONTAINER if name == "web" else f"{name}.service": at for name, at in others.items()},
    }
    return replace(threads(host, api), all_threads={name: [Moment(host.boot_id, at)] for name, at in starts.items()})


def undone(host, record, request=ORIGINAL):
    host, record = converge(host, request, record)
    return host, replace(record, applied_at=Moment(host.boot_id, 40))


def restored():
    return undone(*converge(host_with(), DISABLED, Record()))


def test_what_nobody_named_and_started_under_the_rule_is_named_and_waits_for_a_reboot():
    host, record = restored()
    rest = plan(running(host, MEANWHILE, cron=BEFORE, db=MEANWHILE, web=MEANWHILE, new=AFTER), ORIGINAL, record)
    assert (rest.pending.reboot, rest.pending.restart) == (True, ["api.service"])
    assert f": db.service, {CONTAINER}." in rest.warnings[0]
    assert not plan(running(booted(host, "next"), 5, db=5), ORIGINAL, record).pending
    assert not plan(running(host, cron=BEFORE, db=AFTER), ORIGINAL, record).pending


def test_a_service_that_is_listed_as_advised_is_restarted_in_place_of_a_reboot():
    host, record = restored()
    rest = plan(running(host, db=MEANWHILE), Request("original", {"services": ["db", "typo"]}), record)
    assert (rest.pending.reboot, rest.pending.restart) == (False, ["db.service"])


def test_after_a_boot_under_the_rule_every_process_is_exempt():
    host, record = converge(host_with(), DISABLED, Record())
    host, record = undone(booted(host, "second"), record)
    assert plan(running(host, cron=BEFORE), ORIGINAL, record).pending.reboot


def test_a_tuning_needs_no_reboot_and_leaves_what_is_unaudited_in_the_journal():
    host, record = restored()
    tuning = Request("original", tuning="one")
    rest = plan(running(host, db=MEANWHILE), tuning, record)
    assert (bool(rest.pending), rest.keeps_record, "db.service" in rest.departures[0]) == (False, True, True)
    assert not plan(running(host, db=BEFORE), tuning, record).keeps_record


@pytest.mark.parametrize(("tuning", "is_undone"), [("one", True), (None, False)])
def test_what_a_tuning_has_left_unaudited_is_no_obstacle_to_the_next(tuning, is_undone):
    host, record = restored()
    record = replace(record, request=Request("original", tuning=tuning))
    lifecycle = Lifecycle(replace(SWITCH, observe=lambda *_: running(host, db=MEANWHILE)), None, None)
    assert survey.is_undone(lifecycle, lifecycle.propose(DISABLED, record)) is is_undone


def test_a_rule_that_never_loaded_has_exempted_nothing():
    host, record = undone(*converge(host_with("-e 2"), ACCEPTED, Record()))
    assert not plan(running(host, db=MEANWHILE), ORIGINAL, record).pending


def test_lifting_the_hosts_own_rule_is_not_done_while_a_process_is_exempt():
    host, record = converge(host_with(NEVER), ENABLED, Record())
    assert plan(running(host, cron=BEFORE), ENABLED, record).pending.reboot
    host, record = undone(host, record)
    assert not plan(running(host, cron=MEANWHILE), ORIGINAL, record).pending


def test_a_rule_that_someone_removed_by_hand_leaves_the_service_to_restart():
    host, record = converge(host_with(), DISABLED, Record())
    host = threads(with_live(replace(host, files={**host.files, DROP_IN: None}), []), MEANWHILE)
    first = plan(host, ORIGINAL, record)
    assert ([type(one) for one in first.operations], first.pending.restart) == ([Note], ["api.service"])
    assert not plan(threads(host, AFTER), ORIGINAL, undone(host, record)[1]).pending


def test_a_drop_in_for_journald_that_someone_removed_leaves_the_reboot_to_do():
    host, record = converge(journald_only(), DISABLED, Record())
    quiet = replace(host, status=KernelStatus(0), boot_id="next", files={**host.files, JOURNALD_DROP_IN: None})
    assert plan(quiet, ORIGINAL, record).pending.reboot


@pytest.mark.parametrize(("request_", "before", "after"), [(DISABLED, [], [NEVER]), (ENABLED, [NEVER], [])])
def test_the_owners_own_rule_follows_what_they_have_made_of_their_files(request_, before, after):
    host, record = converge(host_with(*before), request_, Record())
    host, record = undone(replace(host, rule_files={f"{DIRECTORY}/a.rules": "\n".join(after)}), record)
    assert (host.live_rules, plan(host, ORIGINAL, record).unmet) == (after, [])


def test_an_undo_is_done_where_the_owner_has_removed_auditd_and_rebooted():
    host, record = converge(host_with(), DISABLED, Record())
    host = replace(booted(host, "next"), status=KernelStatus(1), live_rules=None, auditd_has_run=False)
    assert converge(host, ORIGINAL, record)[0].files[DROP_IN] is None


def launching(host, unit, container, command="/usr/bin/docker compose up -d"):
    shop = Service(Unit({"Id": "shop.service", "LoadState": "loaded", "ExecStart": command}), [])
    return replace(
        host,
        services=[shop],
        thread_starts={"shop.service": []},
        launched_at={"shop.service": [Moment("boot", unit)]},
        all_threads={CONTAINER: [Moment("boot", container)]},
    )


def test_a_unit_that_only_starts_containers_is_restarted_in_both_directions():
    found = launching(host_with(), BEFORE, BEFORE)
    host, record = converge(found, DISABLED, Record())
    assert plan(host, DISABLED, record).pending.restart == ["shop.service"]
    host = launching(host, MEANWHILE, MEANWHILE)
    arrived = plan(host, DISABLED, record)
    assert (bool(arrived.pending), arrived.unmet) == (False, [])
    host, record = undone(host, record)
    assert plan(host, ORIGINAL, record).pending == Pending(restart=["shop.service"]), "and no reboot"
    assert plan(launching(host, AFTER, MEANWHILE), ORIGINAL, record).pending.reboot
    assert not plan(launching(host, AFTER, AFTER), ORIGINAL, record).pending


def test_a_restart_that_reaches_no_container_is_no_success():
    host, record = converge(launching(host_with(), BEFORE, BEFORE), DISABLED, Record())
    assert "shop.service" in plan(launching(host, MEANWHILE, BEFORE), DISABLED, record).unmet[0]
    assert not plan(launching(host, MEANWHILE, BEFORE, "/bin/true"), DISABLED, record).unmet


@given(st.sampled_from(["0::{}\n", "4:cpu,cpuacct:/system.slice/a-longer-name.service\n1:name=systemd:{}\n0::/\n"]))
@pytest.mark.parametrize(
    ("path", "owner"),
    [
        ("/system.slice/db.service/workers", "db.service"),
        ("/system.slice/system-api.slice/api@1.service", "api@1.service"),
        (f"/system.slice/docker-0123456789ab{'c' * 52}.scope/init.scope", CONTAINER),
        (f"/docker/0123456789ab{'c' * 52}", CONTAINER),
        ("/user.slice/user-1000.slice/session-4.scope", "session-4.scope"),
        ("/user.slice/user-1000.slice/user@1000.service/init.scope", None),
        ("/user.slice/user-1000.slice/user@1000.service/app.slice/sync.service", "user@1000.service"),
        ("/user.slice/user-1001.slice/user@1001.service/init.scope", "user@1001.service"),
        ("/system.slice/hotpath-netfilter-1.service", None),
        ("/init.scope", "systemd"),
        ("/", "processes outside units"),
    ],
)
def test_a_process_is_named_by_what_would_end_it(path, owner, layout):
    assert owner_of(layout.format(path), "1000") == owner


def test_a_process_that_ends_while_its_threads_are_listed_has_none(host, monkeypatch):
    def ended(folder):
        raise OSError(errno.ESRCH, os.strerror(errno.ESRCH), folder)

    with monkeypatch.context() as patched:
        patched.setattr(os, "listdir", ended)
        assert thread_starts(host, 1, "boot") == []
