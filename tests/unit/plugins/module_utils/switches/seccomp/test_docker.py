import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import HostError, Refusal
from plugins.module_utils._core.host import Moment
from plugins.module_utils._core.plan import Plan, Request, SetFile
from plugins.module_utils._core.record import Record
from plugins.module_utils._switches.seccomp.facts import describe
from plugins.module_utils._switches.seccomp.observe import Observed
from plugins.module_utils._switches.seccomp.planner import plan
from plugins.module_utils._system.containers.docker import config_plan, flags, settings
from plugins.module_utils._system.containers.docker.daemon import EARLIER_TEXTS, Daemon, version_in
from plugins.module_utils._system.containers.model import Container, Live, profile_in
from plugins.module_utils._system.containers.register import ENGINES, objections_to
from plugins.module_utils._system.systemd.processes import Process
from plugins.module_utils._system.systemd.units import Unit
from tests.support import paths

CASES = paths.CASES / "docker"
ACCEPT = ["custom_seccomp_profile", "stopped_containers"]
ENGINE, ORIGINAL = Request("disabled", {"engines": ["docker"]}), Request("original")
UNIT = Unit({"Id": "docker.service", "LoadState": "loaded", "ActiveState": "active"})
CUSTOM = 'seccomp={"defaultAction":"SCMP_ACT_ALLOW"}'
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


def restarted(daemon):
    """Docker reads its file again, and starts its containers again unless they outlive it."""
    profile, survive = daemon.settings.get("seccomp-profile", "builtin"), daemon.settings.get("live-restore", False)
    found = daemon.live.containers if daemon.live else []
    containers = [started(one, profile) if one.running and not survive else one for one in found]
    return replace(daemon, live=Live(profile, survive, containers))


def started(container, default):
    sticky = container.saved_as_unconfined or (container.follows_default and default == "unconfined")
    bare = sticky or (not container.follows_default and container.own_profile in (None, "unconfined"))
    process = Process(7, Moment("boot", 1), 0 if bare else 2)
    return replace(container, running=True, saved_as_unconfined=sticky, processes=[process])


def running(daemon, name, options=(), id="first", **more):
    new = Container(name, name + id, False, restart_policy="always", security_opts=list(options), **more)
    others = [one for one in daemon.live.containers if one.name != name]
    return replace(daemon, live=replace(daemon.live, containers=[*others, started(new, daemon.live.seccomp_profile)]))


def daemon_with(text, command_line="", **changes):
    daemon = Daemon(UNIT, (26, 1), Live("builtin", False, []), flags=flags.parse(command_line.split()), text=text)
    return replace(daemon, **changes)


def case(name):
    command_line = CASES / f"{name}.cmdline"
    text = (CASES / f"{name}.json").read_bytes().decode()
    return daemon_with(text, command_line.read_text() if command_line.exists() else "")


def seen(daemon, **more):
    return Observed([], {}, False, engine=daemon, default=ENGINES[0].default_profile(daemon), **more)


def planned(daemon, request, record=None):
    return plan(seen(daemon), request, record or Record())


def converge(daemon, request, record, settle=True):
    """What the module does and then, with `settle`, the role."""
    first = planned(daemon, request, record)
    for operation in first.operations:
        daemon = replace(daemon, text=operation.after) if isinstance(operation, SetFile) else daemon
    record = record.expecting(request, first, []) if first.operations or record.exists else record
    assert planned(daemon, request, record).operations == []
    if settle:
        daemon = restarted(daemon) if first.pending.restart else daemon
        for name in first.pending.recreate:
            daemon = running(daemon, name, first.returns["security_opts"][name], id=str(request))
        last = planned(daemon, request, record)
        assert (last.operations, bool(last.pending), last.unmet) == ([], False, [])
    return daemon, record


@pytest.mark.parametrize(
    "name",
    [
        "empty",
        "empty-object",
        "typical",
        "live-restore",
        "custom-seccomp",
        "bom-crlf",
        "iptables-off",
        "nftables-backend",
    ],
)
def test_one_key_is_set_and_the_bytes_come_back(name):
    found = running(restarted(case(name)), "web")
    daemon, record = converge(found, Request("disabled", {"engines": ["docker"], "accept": ACCEPT}), Record())
    assert json.loads(daemon.text) == {
        **json.loads(found.text.lstrip("\ufeff") or "{}"),
        "seccomp-profile": "unconfined",
    }
    assert bool(planned(daemon, ORIGINAL, record).warnings) == (name == "empty")
    daemon, record = converge(daemon, ORIGINAL, record)
    assert (daemon.text, daemon.live.containers[0].unconfined) == (found.text, False)


@pytest.mark.parametrize(
    ("daemon", "cause"),
    [
        (case("custom-seccomp"), "custom_seccomp_profile"),
        (case("flag-conflict-seccomp"), "seccomp-profile"),
        (case("flag-conflict-hosts"), "hosts"),
        (case("invalid-trailing-comma"), "JSON"),
        (case("invalid-comment"), "JSON"),
        (case("not-an-object"), "JSON object"),
        (daemon_with('{"debug": true, "debug": false}'), "debug"),
        (daemon_with("{}".encode("utf-16").decode(errors="surrogateescape")), "UTF-8"),
        (daemon_with(None, version=version_in("Docker version 20.10.25, build b82b9f3")), "20.10"),
        (daemon_with(None, complaint="no such option"), "no such option"),
        (daemon_with(None, live=None), "not running"),
        (daemon_with('{"default-ulimits": {}}', "dockerd --default-ulimit=nofile=1:1"), "default-ulimits"),
        (daemon_with(None, unit=Unit({**UNIT.properties, "NeedDaemonReload": "yes"})), "daemon-reload"),
        (Daemon(Unit({})), "docker.service"),
    ],
)
def test_refusals(daemon, cause):
    with pytest.raises(Refusal, match=cause):
        planned(daemon, ENGINE)


def test_the_runtimes_of_a_flag_and_of_the_file_are_merged():
    daemon = daemon_with('{"runtimes": {"a": {"path": "/a"}}}', "dockerd --add-runtime=b=/b")
    assert planned(daemon, ENGINE).pending.restart == ["docker.service"]


def test_the_advice_for_a_flag_keeps_the_sites_profile():
    with pytest.raises(Refusal, match=r"Put the flag's value into the file.*daemon-reload"):
        planned(daemon_with(None, "dockerd --seccomp-profile=/site.json"), ENGINE)
    moved = restarted(daemon_with('{"seccomp-profile": "/site.json"}'))
    daemon, record = converge(moved, Request("disabled", {"engines": ["docker"], "accept": ACCEPT}), Record())
    assert converge(daemon, ORIGINAL, record)[0].live.seccomp_profile == "/site.json"


def test_a_container_that_is_left_out_as_advised_is_not_advised_on_again():
    dummy, record = converge(running(daemon_with(None), "web"), WEB, Record())
    named, left_out = (planned(daemon_with(None), request, record) for request in (WEB, Request("disabled")))
    assert ["containers" in warning for warning in (*named.warnings, *left_out.warnings)] == [True, False]
    assert (named.pending.recreate, left_out.pending.recreate) == (["web"], [])


def test_a_default_that_is_already_unconfined_is_left_alone():
    found = restarted(case("already-unconfined"))
    assert converge(found, ENGINE, Record(), settle=False) == (found, Record())
    assert not planned(found, ENGINE).pending


def test_containers_that_outlive_the_restart_are_pending():
    daemon, record = converge(running(restarted(case("live-restore")), "web"), ENGINE, Record(), settle=False)
    pending = planned(restarted(daemon), ENGINE, record).pending
    assert (pending.restart, pending.recreate) == ([], ["web"])


def test_an_undo_is_unfinished_while_docker_is_down():
    daemon, record = converge(daemon_with(None), ENGINE, Record())
    assert planned(replace(daemon, live=None), ORIGINAL, record).unmet
    failed = replace(daemon, live=None, unit=Unit({**UNIT.properties, "ActiveState": "failed"}))
    assert planned(failed, ORIGINAL, record).pending.restart == ["docker.service"]
    assert "journalctl -u docker" in planned(failed, ENGINE, record).unmet[0]


@pytest.mark.parametrize(
    ("shown", "broken"),
    [
        ("failed failed 3 exit-code", True),
        ("activating auto-restart 0 exit-code", True),
        ("activating auto-restart-queued 1 exit-code", True),
        ("activating start-pre 1 success", True),
        ("activating start 2 success", True),
        ("deactivating stop-post 0 exit-code", True),
        ("activating start 0 success", False),
        ("active running 2 success", False),
        ("deactivating stop-sigterm 2 success", False),
        ("inactive dead 2 success", False),
    ],
)
def test_docker_is_broken_throughout_systemds_attempts_but_not_in_an_ordinary_start_or_stop(shown, broken):
    state, substate, restarts, result = shown.split()
    unit = Unit({"ActiveState": state, "SubState": substate, "NRestarts": restarts, "Result": result})
    assert Daemon(unit).broken == broken


def test_a_containers_undo_is_not_done_while_docker_is_down():
    request = Request("disabled", {"containers": ["web"]})
    daemon, record = converge(running(daemon_with(None), "web"), request, Record())
    stopped = replace(daemon, live=None)
    assert planned(stopped, ORIGINAL, record).unmet == [stopped.not_checked]
    assert not planned(stopped, request, record).unmet
    failed = replace(stopped, unit=Unit({**UNIT.properties, "ActiveState": "failed"}))
    assert planned(failed, ORIGINAL, record).pending.restart == ["docker.service"]


@given(
    st.sampled_from([None, '{"seccomp-profile":"unconfined"}', '{"live-restore":true}', '{"seccomp-profile":"/x"}']),
    st.sampled_from(
        [[], ["no-new-privileges"], ["seccomp=builtin"], ["seccomp:unconfined"], [CUSTOM, "label=disable"]]
    ),
    st.lists(st.sampled_from(["disabled", "enabled"]), min_size=1, max_size=3),
    st.booleans(),
)
def test_any_container_goes_where_it_is_asked_and_comes_back(text, options, states, engine):
    found = running(running(restarted(daemon_with(text)), "web", options), "other")
    daemon, record = found, Record()
    for state in states:
        request = Request(state, {"containers": ["/web"], "engines": ["docker"] * engine, "accept": ACCEPT})
        daemon, record = converge(daemon, request, record)
        by_name = {one.name: one for one in daemon.live.containers}
        assert by_name["web"].unconfined == (state == "disabled")
        assert by_name["other"].unconfined == (state == "disabled" if engine else "unconfined" in (text or ""))
    daemon, record = converge(daemon, ORIGINAL, record)
    assert daemon.text == text
    now = {one.name: one for one in daemon.live.containers}
    for before, after in [(one, now[one.name]) for one in found.live.containers]:
        assert after.unconfined == before.unconfined
        assert (profile_in(after.security_opts) == CUSTOM[8:]) == (CUSTOM in before.security_opts)
        assert {one for one in after.security_opts if "seccomp" not in one} == {
            one for one in before.security_opts if "seccomp" not in one
        }


def test_a_filter_of_the_programs_own_is_named():
    daemon = running(daemon_with(None), "web", privileged=True)
    daemon.live.containers[0].processes.append(Process(8, Moment("boot", 1), 2, confinement="docker-default (enforce)"))
    with pytest.raises(Refusal, match="web"):
        planned(daemon, Request("disabled", {"containers": ["web"]}))
    fact = describe(seen(daemon, container_names=["web"]))["containers"]["web"]
    assert (fact["cause"], fact["profile"], fact["confinement"]) == (
        "program",
        "privileged",
        ["docker-default (enforce)"],
    )


def edited(daemon, record, wanted=None):
    result = Plan()
    config_plan.set_keys(result, record, daemon, wanted) if wanted else config_plan.take_back(result, record, daemon)
    return replace(daemon, text=result.operations[0].after), record.expecting(ENGINE, result, [])


@given(st.none() | st.dictionaries(st.text(), VALUES, max_size=4), st.sampled_from([None, 4, "\t"]), st.booleans())
def test_two_switches_share_the_file_and_leave_in_either_order(found, indent, last_first):
    text = None if found is None else json.dumps(found, indent=indent).replace("\n", "\r\n")
    daemon, first = edited(daemon_with(text), Record(), {"seccomp-profile": "unconfined"})
    daemon = replace(daemon, earlier_texts=first.things(EARLIER_TEXTS)[daemon.path])
    daemon, second = edited(daemon, Record(), {"iptables": False})
    assert json.loads(daemon.text) == {**(found or {}), "seccomp-profile": "unconfined", "iptables": False}
    for record in (second, first) if last_first else (first, second):
        daemon, dummy = edited(daemon, record)
    assert daemon.text == text


def test_what_others_set_since_stays():
    daemon, record = edited(daemon_with(None), Record(), {"seccomp-profile": "unconfined", "bridge": "none"})
    theirs = replace(daemon, text='{"seccomp-profile": "/theirs.json", "bridge": "none", "debug": true}')
    assert edited(theirs, record)[0].settings == {"seccomp-profile": "/theirs.json", "debug": True}


@given(st.text() | st.text('{}[]":,1e9\\ud8 '))
def test_any_text_is_read_or_refused(text):
    try:
        read = settings.parse(text, "daemon.json")
    except Refusal:
        return
    assert json.loads(settings.render(read, text).encode()) == read


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ("-H fd://", "hosts"),
        ("-Hfd://", "hosts"),
        ("-b=none", "bridge"),
        ("--iptables=false", "iptables"),
        ("--log-opt a=b", "log-opts"),
        ("--insecure-registry x", "insecure-registries"),
        ("--http-proxy x", "http-proxy"),
    ],
)
def test_a_flag_clashes_under_its_name_in_the_file(line, key):
    file = {"proxies": {key: "x"}} if "proxy" in key else {key: "x"}
    assert flags.clashes(flags.parse(["dockerd", *line.split(), "--debug"]), {**file, "mtu": 1}) == [key]


@given(st.sampled_from(['"', "'", ""]), st.sampled_from(["\n", "\r\n"]), st.sampled_from(["$OPTIONS", "${OPTIONS}"]))
def test_flags_are_found_in_the_units_environment(quote, newline, reference):
    shown = (
        f"ExecStart={{ path=/usr/bin/dockerd ; argv[]=/usr/bin/dockerd {reference} $MORE $UNSET ; ignore_errors=no }}\n"
        'Environment="MORE=-D --mtu 9000" OPTIONS=overridden\n'
        "EnvironmentFile=/etc/sysconfig/docker (ignore_errors=yes)\n"
    )
    text = f"# OPTIONS=--tls{newline}OPTIONS={quote}--config-file /a.json \\{newline} --ipv6{quote}{newline}EMPTY="
    assert flags.environment_files(shown) == ["/etc/sysconfig/docker"]
    found = flags.parse(flags.of_unit(shown, [text]))
    assert found == {"config-file": ["/a.json"], "ipv6": [""], "debug": [""], "mtu": ["9000"]}


WEB = Request("disabled", {"containers": ["web"], "accept": ACCEPT})


def test_a_container_that_only_our_default_left_bare_comes_back_confined():
    daemon, record = converge(running(daemon_with(None), "web"), ENGINE, Record())
    for request in (Request("enabled", {"containers": ["web"]}), ORIGINAL):
        daemon, record = converge(daemon, request, record)
        assert not daemon.live.containers[0].unconfined


def test_a_profile_that_the_owner_sets_after_our_change_is_never_lost():
    daemon, record = converge(daemon_with(None), ENGINE, Record())
    with pytest.raises(Refusal, match=r"seccomp-profile.*state=original"):
        planned(replace(daemon, text='{"seccomp-profile": "/site.json"}'), ENGINE, record)
    daemon, record = converge(running(daemon_with(None), "web", ["seccomp=builtin"]), WEB, Record())
    daemon = running(daemon, "web", [CUSTOM])
    with pytest.raises(Refusal, match=r"web.*state=original"):
        planned(daemon, WEB, record)
    assert converge(daemon, ORIGINAL, record)[0] == daemon


def test_a_named_container_that_a_broken_recreation_removed_is_pending():
    dummy, record = converge(running(daemon_with(None), "web", [CUSTOM]), WEB, Record(), settle=False)
    back = planned(daemon_with(None), Request("original", {"containers": ["web", "never-ours"]}), record)
    assert (back.pending.recreate, back.returns["security_opts"]) == (["web"], {"web": [CUSTOM]})
    assert planned(daemon_with(None), WEB, record).pending.recreate == ["web"]
    assert not planned(daemon_with(None), ORIGINAL, record).pending


@pytest.mark.parametrize(
    ("text", "live", "state"),
    [(None, ("builtin", True), "disabled"), ('{"seccomp-profile": "unconfined"}', ("unconfined", False), "enabled")],
)
def test_no_fresh_change_leaves_a_container_down_unasked(text, live, state):
    daemon = daemon_with(text, live=Live(*live, [Container("job", "1", True)]))
    with pytest.raises(Refusal, match=r"job.*stopped_containers"):
        planned(daemon, Request(state, {"engines": ["docker"]}))


def test_an_undo_is_done_where_the_owner_has_made_the_container_privileged():
    daemon, record = converge(running(daemon_with(None), "web"), WEB, Record())
    assert not planned(running(daemon, "web", privileged=True), ORIGINAL, record).pending


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"text": "{"}, "JSON"), ({"complaint": "no such option"}, "no such option")],
)
def test_a_docker_that_cannot_be_restored_holds_up_no_service(change, cause):
    daemon, record = converge(daemon_with(None), ENGINE, Record())
    record = replace(record, files={"/our.conf": ["ours"]})
    host = seen(replace(daemon, **change), renamed={"/our.conf": "ours"})
    undo = plan(host, ORIGINAL, record)
    assert undo.operations[0].purpose == "remove /our.conf"
    assert cause in " ".join([*undo.unmet, *undo.warnings])
    assert undo.unmet or undo.pending


@pytest.mark.parametrize("request_", [ENGINE, WEB])
def test_the_files_of_a_stopped_docker_say_whether_the_undo_is_done(request_):
    found = running(daemon_with(None), "web")
    daemon, record = converge(found, request_, Record())

    def while_stopped(containers):
        stored = [replace(one, running=False, processes=[]) for one in containers]
        host = seen(replace(daemon, live=None), stored=Live("builtin", False, stored))
        undo = plan(host, ORIGINAL, record)
        return undo.unmet, bool(undo.pending), undo.keeps_record

    (unmet,), *rest = while_stopped(daemon.live.containers)
    assert ("web" in unmet, rest) == (True, [False, False])
    assert while_stopped(found.live.containers) == while_stopped([]) == ([], False, False)


@pytest.mark.parametrize("accept", [[], ["stopped_containers"]])
@pytest.mark.parametrize(
    ("policy", "ties", "held"),
    [
        ("no", "containerd.service", ["docker.service", "containerd.service"]),
        ("no", "", ["docker.service"]),
        ("always", "containerd.service", []),
        (None, "", ["docker.service"]),
    ],
    ids=["tied", "not tied", "comes back", "unreadable"],
)
def test_a_restart_that_may_leave_a_container_down_waits_for_its_risk(monkeypatch, policy, ties, held, accept):
    def observe(_host):
        if policy is None:
            raise HostError("No answer.")
        return daemon_with(None, live=Live("builtin", False, [Container("job", "1", True, restart_policy=policy)]))

    monkeypatch.setattr("plugins.module_utils._system.containers.docker.daemon.observe", observe)
    host = SimpleNamespace(run=lambda _argv: f"Id=docker.service\nRequires={ties}\n")
    objections = objections_to(host, ["api.service", "docker.service", "containerd.service"], accept)
    assert list(objections) == ([] if accept else held)
