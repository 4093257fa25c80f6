import os
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._core.host import Moment
from plugins.module_utils._core.plan import Request
from plugins.module_utils._core.record import Record
from plugins.module_utils._switches.seccomp import observe
from plugins.module_utils._switches.seccomp.directives import DIRECTIVES, in_force, shown_from_text, unprintable
from plugins.module_utils._switches.seccomp.facts import describe
from plugins.module_utils._switches.seccomp.observe import Observed, drop_in_path
from plugins.module_utils._switches.seccomp.planner import plan
from plugins.module_utils._system.systemd.processes import Process, confinement_of, thread_starts
from plugins.module_utils._system.systemd.services import Service
from plugins.module_utils._system.systemd.units import RELOAD, UNIT_DIRECTORY, Unit, service_name

DISABLED, ORIGINAL = Request("disabled"), Request("original")


def observed(directives, modes, drop_in=None, started=10, **properties):
    shown = {one.name: "yes" if one in directives else one.shown_off[0] for one in DIRECTIVES}
    unit = Unit({"Id": "api.service", "LoadState": "loaded", **shown, **properties})
    processes = [Process(pid, Moment("boot", started), mode) for pid, mode in enumerate(modes)]
    return Observed([Service(unit, processes)], {"api.service": {drop_in_path(unit): drop_in}}, False)


@given(st.text() | st.text("a./@-\\ \n"))
def test_no_name_leads_out_of_the_services_own_folder(typed):
    try:
        name = service_name(typed)
    except Refusal:
        return
    assert os.path.normpath(drop_in_path(Unit({"Id": name}))).split("/")[:-2] == UNIT_DIRECTORY.split("/")
    assert service_name(name) == name
    assert not name.startswith("-")
    assert name.split() == [name]


@pytest.mark.parametrize("typed", ["api@", "api.socket", "--now", "a/b", "api*", ""])
def test_what_is_no_service_is_refused(typed):
    with pytest.raises(Refusal, match="not the name of a systemd service"):
        service_name(typed)


@given(st.text(), st.integers(0, 2**40))
def test_the_start_time_is_found_whatever_the_program_is_called(name, ticks):
    files = {"/proc/7/task/8/stat": f"8 ({name}) S {'0 ' * 18}{ticks} 1 2\n"}
    (start,) = thread_starts(SimpleNamespace(names_in={"/proc/7/task": ["8"]}.get, read=files.get), 7, "boot")
    assert start.seconds_since_boot == ticks / os.sysconf("SC_CLK_TCK")


def test_an_empty_value_is_a_filter_only_for_address_families():
    shown = {"SystemCallFilter": "~", "SystemCallArchitectures": "", "RestrictAddressFamilies": ""}
    assert [one.name for one in in_force(shown)] == ["RestrictAddressFamilies"]


@given(st.sets(st.sampled_from(DIRECTIVES), min_size=1), st.integers(0, 3))
def test_exactly_the_directives_in_force_are_cleared_and_come_back(directives, processes):
    first = plan(observed(directives, [2] * processes), DISABLED, Record())
    write, reload = first.operations
    assert reload == RELOAD
    assert {line.partition("=")[0] for line in write.after.splitlines()[2:]} == {one.name for one in directives}
    assert first.pending.restart == ["api.service"] * bool(processes)
    record = replace(Record().expecting(DISABLED, first, []), applied_at=Moment("boot", 20))

    restarted = observed([], [0] * processes, write.after, started=30)
    again = plan(restarted, DISABLED, record)
    assert (again.operations, bool(again.pending), again.unmet, again.gives_up) == ([], False, [], first.gives_up)
    undo = plan(restarted, ORIGINAL, record)
    assert (undo.operations[0].after, undo.pending) == (None, first.pending)


def test_one_old_worker_keeps_the_restart_pending_and_a_missed_reload_is_made_up():
    first = plan(observed(DIRECTIVES, [2]), DISABLED, Record())
    record = Record().expecting(DISABLED, first, [])
    assert plan(observed([], [0, 2], first.operations[0].after), DISABLED, record).pending.restart == ["api.service"]
    interrupted = observed(DIRECTIVES, [2], first.operations[0].after, NeedDaemonReload="yes")
    assert plan(interrupted, DISABLED, record).operations == [RELOAD]


def test_a_filter_that_no_drop_in_removes_is_refused():
    with pytest.raises(Refusal, match="PID 1"):
        plan(replace(observed(DIRECTIVES, [2]), init_is_filtered=True), DISABLED, Record())
    with pytest.raises(Refusal, match="its unit does not ask for"):
        plan(observed([], [2]), DISABLED, Record())


def restored():
    record = Record().expecting(ORIGINAL, plan(observed(DIRECTIVES, [2]), DISABLED, Record()), [])
    return replace(record, began_at=Moment("boot", 20), applied_at=Moment("boot", 40))


@pytest.mark.parametrize(("failed_at", "pending"), [(10, False), (30, True), (50, False)])
def test_a_failed_service_is_started_only_if_it_failed_under_our_change(failed_at, pending):
    host = observed(DIRECTIVES, [])
    host.services[0] = replace(host.services[0], failed_at=Moment("boot", failed_at))
    assert bool(plan(host, ORIGINAL, restored()).pending) is pending


def test_a_service_on_its_way_back_is_not_weakened_unnamed():
    host = observed(DIRECTIVES, [0], started=30)
    host.services[0] = replace(host.services[0], named=False)
    with pytest.raises(Refusal, match=r"restore of api\.service is unfinished"):
        plan(host, DISABLED, restored())


@given(st.lists(st.text("z~-.0aZ", min_size=1)))
def test_our_drop_in_sorts_after_all_others_and_stays_where_it_is(stems):
    theirs = [f"/run/systemd/system/service.d/{stem}.conf" for stem in stems]
    ours = drop_in_path(Unit({"Id": "api.service", "DropInPaths": " ".join(theirs)}))
    assert max([*theirs, ours], key=os.path.basename) == ours
    assert drop_in_path(Unit({"Id": "api.service", "DropInPaths": " ".join([*theirs, ours])})) == ours


@pytest.mark.parametrize(
    ("label", "confines"),
    [
        ("docker-default (enforce)", True),
        ("system_u:system_r:httpd_t:s0", True),
        ("unconfined", False),
        ("runc (unconfined)", False),
        ("system_u:system_r:unconfined_service_t:s0", False),
        ("kernel", False),
    ],
)
def test_apparmor_and_selinux_labels(label, confines):
    assert confinement_of(f"{label}\n\0") == (label if confines else None)


@pytest.mark.parametrize(
    ("host", "cause"),
    [
        (observed(DIRECTIVES, [2]), "directives"),
        (observed(DIRECTIVES, [2], DynamicUser="yes"), "DynamicUser"),
        (observed([], [0, 2]), "program"),
        (replace(observed([], [2]), init_is_filtered=True), "PID 1"),
        (observed(DIRECTIVES, [0]), None),
    ],
)
def test_the_fact_names_the_cause(host, cause):
    assert describe(host)["services"]["api.service"]["cause"] == cause


@given(st.lists(st.sampled_from(["", " ", "AF_INET", "~AF_PACKET"])), st.sampled_from(["\n", "\r\n"]))
def test_a_directive_that_old_systemd_cannot_print_is_read_from_the_units_text(values, newline):
    (hidden,) = unprintable({"RestrictAddressFamilies": "[unprintable]", "SystemCallFilter": "~"})
    text = newline.join([*(f" RestrictAddressFamilies ={one}" for one in values), "#RestrictAddressFamilies=AF_UNIX"])
    assert bool(in_force({hidden.name: shown_from_text(hidden, text)})) == bool(values and values[-1].strip())


def switched():
    first = plan(observed(DIRECTIVES, [2]), DISABLED, Record())
    record = replace(Record().expecting(DISABLED, first, []), began_at=Moment("boot", 19))
    return first.operations[0].after, replace(record, applied_at=Moment("boot", 20))


def after_undo(host, record):
    """The journal as the lifecycle leaves it."""
    record = record.expecting(ORIGINAL, plan(host, ORIGINAL, record), [])
    return replace(record, applied_at=record.applied_at or Moment("boot", 40))


@pytest.mark.parametrize("applied_in", ["boot", "an earlier boot"])
def test_a_service_whose_drop_in_someone_has_deleted_is_restarted_all_the_same(applied_in):
    record = replace(switched()[1], began_at=Moment(applied_in, 19), applied_at=Moment(applied_in, 20))
    host = observed(DIRECTIVES, [0], started=30)
    record = after_undo(host, record)
    rest = plan(host, ORIGINAL, record)
    assert (rest.operations, rest.pending.restart, rest.unmet) == ([], ["api.service"], [])
    done = plan(observed(DIRECTIVES, [2], started=50), ORIGINAL, record)
    assert (done.operations, bool(done.pending), done.unmet) == ([], False, [])


def test_an_undo_is_done_where_the_owner_has_taken_the_filter_out_of_the_unit():
    text, record = switched()
    record = after_undo(observed([], [0], text, started=30), record)
    rest = plan(observed([], [0], started=30), ORIGINAL, record)
    assert (bool(rest.pending), rest.unmet) == (False, [])
    assert "no longer gives it a seccomp filter" in rest.warnings[0]


def test_a_service_that_got_some_other_filter_meanwhile_still_needs_the_cleared_ones():
    text, record = switched()
    record = after_undo(observed(DIRECTIVES[:1], [2], text, started=30), record)
    assert plan(observed(DIRECTIVES, [2], started=30), ORIGINAL, record).pending.restart == ["api.service"]


def test_a_new_worker_of_a_service_that_never_restarted_has_inherited_its_filters():
    text, record = switched()
    host = observed([], [2], text)
    host.services[0].processes.append(Process(9, Moment("boot", 30), 2))
    assert not plan(host, ORIGINAL, record).pending


@pytest.mark.parametrize(
    ("programs", "start", "launches"),
    [
        (["docker"], "/usr/bin/docker", True),
        (["bash", "docker", "docker-compose"], "/opt/start.sh", True),
        ([], "/usr/bin/podman", True),
        (["api", "docker"], "/usr/bin/api", False),
        (["dockerd"], "/usr/sbin/dockerd", False),
        ([], "/usr/bin/api", False),
    ],
)
def test_a_unit_that_only_starts_containers_is_neither_unfiltered_nor_done(programs, start, launches):
    found = observed([], [0] * len(programs), ExecStart=f"{{ path={start} ; argv[]={start} run }}")
    (service,) = found.services
    named = [replace(one, program=name) for one, name in zip(service.processes, programs)]  # noqa: B905 (Python 3.8)
    assert observe._only_launches(replace(service, processes=named)) == launches
    found = replace(found, launchers=["api.service"])
    assert (describe(found)["costs_time"], describe(found)["services"]["api.service"]["filtered"]) == (None, None)
    with pytest.raises(Refusal, match="seccomp_containers"):
        plan(found, DISABLED, Record())
