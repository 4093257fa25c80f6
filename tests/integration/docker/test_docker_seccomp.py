import json

import pytest

from tests.support.faults import kill_sweep
from tests.support.real_host import fails, outcomes, succeeds

ENGINE = {"state": "disabled", "engines": "docker"}
OVERRIDE = "/etc/systemd/system/docker.service.d/test.conf"


def play(api, playbook, **variables):
    return succeeds(api.play(playbook, **variables))


def test_a_forbidden_call_fails_then_succeeds_then_fails_in_a_named_container(api, docker):
    docker.run("web", "--security-opt=no-new-privileges")
    docker.run("other")
    leave, before = docker.recreation(web=[]), api.snapshot()
    assert not docker.may_unshare("web")
    fact = api.fact("seccomp", containers="web")["containers"]
    assert (list(fact), fact["web"]["cause"], fact["web"]["profile"]) == (["web"], "profile", "default")
    assert [process["mode"] for process in fact["web"]["processes"]] == [2, 2], "the master and its worker"

    asked = api.switch("seccomp", state="disabled", containers="web")
    assert asked["pending"] == {"reboot": False, "restart": [], "recreate": ["web"]}
    assert asked["security_opts"] == {"web": ["no-new-privileges", "seccomp=unconfined"]}
    assert outcomes(api.play("apply", seccomp_state="disabled")) == {"pending": "api"}
    assert not docker.may_unshare("web")

    play(api, "apply", seccomp_state="disabled", **leave)
    assert (docker.may_unshare("web"), docker.may_unshare("other")) == (True, False)
    assert "changed=0" in play(api, "apply", seccomp_state="disabled", seccomp_containers="web", **leave)

    play(api, "restore", **leave)
    assert not docker.may_unshare("web")
    assert api.sh("docker inspect -f {{.HostConfig.SecurityOpt}} web") == "[no-new-privileges]"
    assert api.snapshot() == before


def test_the_default_goes_and_comes_back_and_what_it_touched_is_pending(api, docker):
    docker.install("typical")
    docker.restart()
    for name, *options in (["web"], ["job"], ["idle"], ["own", "--security-opt=seccomp=builtin"]):
        docker.run(name, *options)
    api.sh("docker stop idle")
    before, settings = api.snapshot(), json.loads(api.sh(f"cat {docker.FILE}"))

    play(api, "apply", seccomp_state="disabled", seccomp_engines="Docker", hotpath_allow_restart=True)
    assert json.loads(api.sh(f"cat {docker.FILE}")) == {**settings, "seccomp-profile": "unconfined"}
    assert [docker.may_unshare(name) for name in ("web", "job", "own")] == [True, True, False]

    api.sh("docker stop job")
    assert "job, web" in fails(api.play("restore", hotpath_allow_restart=True))
    assert docker.may_unshare("web"), "a restart does not bring the filter back"
    assert api.fact("seccomp")["pending"]["recreate"] == ["job", "web"]

    play(api, "restore", **docker.recreation(web=[], job=[]))
    assert api.sh("docker inspect -f {{.State.Running}} job; docker start job").split() == ["false", "job"]
    assert [docker.may_unshare(name) for name in ("web", "job")] == [False, False]
    assert api.snapshot() == before


def test_a_live_restored_container_is_pending_until_it_is_replaced(api, docker):
    docker.install("live-restore")
    docker.restart()
    docker.run("web", "--restart=no")
    api.switch("seccomp", **ENGINE)
    docker.restart()
    assert api.switch("seccomp", **ENGINE)["pending"] == {"reboot": False, "restart": [], "recreate": ["web"]}
    assert not docker.may_unshare("web")
    api.switch("seccomp", state="original")
    docker.restart()
    assert not any(api.switch("seccomp", state="original")["pending"].values())


def test_a_daemon_that_does_not_come_back_gets_its_file_back(api, docker):
    docker.run("web")
    api.write(OVERRIDE, f"[Service]\nExecStartPre=sh -c '! grep -qs unconfined {docker.FILE}'\n")
    api.sh("systemctl daemon-reload")
    before = api.snapshot()
    done = api.play("apply", seccomp_state="disabled", seccomp_engines=["docker"], hotpath_allow_restart=True)
    assert (done.returncode != 0, outcomes(done)) == (True, {"undone": "api"})
    assert (api.sh("systemctl is-active docker"), docker.may_unshare("web")) == ("active", False)
    assert api.snapshot() == before


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("flag-conflict-hosts", ": hosts "),
        ("invalid-comment", "JSON"),
        ("custom-seccomp", "custom_seccomp_profile"),
    ],
)
def test_a_file_that_is_not_safe_to_change_is_refused(api, docker, case, cause):
    docker.install(case)
    assert cause in api.refusal("seccomp", **ENGINE)


def test_what_only_the_next_start_would_trip_over_is_refused(api, docker):
    api.write(docker.FILE, '{"no-such-key": 1}')
    assert "no-such-key" in api.refusal("seccomp", **ENGINE)
    api.sh(f"rm {docker.FILE}")
    api.write("/run/docker-flags", '# Flags\nDOCKER_OPTS="--debug \\\n  --seccomp-profile builtin"\n')
    api.write(OVERRIDE, "[Service]\nEnvironmentFile=/run/docker-flags\n")
    api.sh("systemctl daemon-reload")
    assert "seccomp-profile" in api.refusal("seccomp", **ENGINE)


def test_bad_names_and_containers_that_would_stay_down_are_refused(api, docker):
    docker.run("once", "--restart=no")
    assert "down: once" in api.refusal("seccomp", **ENGINE)
    assert "'Once'" in api.refusal("seccomp", state="disabled", containers="Once")
    done = api.play("apply", seccomp_state="disabled", seccomp_containers="once", hotpath_recreate_tasks="missing.yml")
    assert "neither beside the playbook nor" in done.stdout


def test_a_live_restore_flag_counts_only_while_the_next_start_has_it_too(api, docker):
    api.write(OVERRIDE, "[Service]\nEnvironmentFile=/run/docker-flags\n")
    api.write("/run/docker-flags", "DOCKER_OPTS=--live-restore\n")
    api.sh("systemctl daemon-reload")
    docker.restart()
    docker.run("once", "--restart=no")
    api.switch("seccomp", "--check", **ENGINE)
    api.write("/run/docker-flags", "DOCKER_OPTS=\n")
    assert "down: once" in api.refusal("seccomp", **ENGINE)


def test_an_undo_is_not_done_while_docker_is_stopped(api, docker):
    docker.run("web")
    both = {"seccomp_containers": "web", "seccomp_services": "api"}
    play(api, "apply", seccomp_state="disabled", **both, **docker.recreation(web=[]))
    api.sh("systemctl stop docker.service")
    assert "recreated: web" in fails(api.play("restore", **docker.recreation(web=[])))
    assert api.sh("grep Seccomp: /proc/$(systemctl show --value -p MainPID api)/status").endswith("2")
    api.sh("systemctl start docker.service")
    play(api, "restore", **docker.recreation(web=[]))
    assert not docker.may_unshare("web")


def test_an_undo_spares_a_container_and_is_done_beside_a_stopped_docker_that_holds_nothing_of_ours(api, docker):
    docker.run("own", "--security-opt=seccomp=builtin")
    play(api, "apply", seccomp_state="disabled", seccomp_engines="docker", hotpath_allow_restart=True)
    docker.run("once", "--restart=no", "--rm")
    assert "down: once" in fails(api.play("restore", hotpath_allow_restart=True))
    api.sh("docker rm -f once; systemctl stop docker.service")
    play(api, "restore", hotpath_allow_restart=True)
    assert (api.sh("systemctl is-active docker || true"), api.exists(docker.FILE)) == ("inactive", False)


def test_docker_named_as_a_service_has_the_same_guard(api, docker):
    api.write(OVERRIDE, "[Service]\nRestrictRealtime=yes\n")
    api.sh("systemctl daemon-reload")
    docker.restart()
    docker.run("once", "--restart=no", "--rm")
    before = api.snapshot()
    assert "down: once" in fails(
        api.play("apply", seccomp_state="disabled", seccomp_services="docker", hotpath_allow_restart=True)
    )
    assert (api.sh("docker ps --format {{.Names}}"), api.snapshot()) == ("once", before)


def test_looking_does_not_wake_a_stopped_daemon(api, docker):
    api.sh("systemctl stop docker.service; systemctl is-active docker.socket")
    fact = api.fact("seccomp", engines="docker", containers="web")
    assert (fact["engines"]["docker"]["running"], fact["containers"]["web"]["exists"]) == (False, None)
    assert "not running" in api.refusal("seccomp", **ENGINE)
    assert api.sh("systemctl is-active docker || true") == "inactive"


def test_enabled_lifts_what_others_did_and_original_puts_it_back(api, docker):
    docker.install("already-unconfined")
    docker.restart()
    docker.run("web", "--security-opt=seccomp=unconfined")
    docker.run("job")
    before, leave = api.snapshot(), docker.recreation(web=[], job=[])
    untouched = api.switch("seccomp", **ENGINE)
    assert (untouched["changed"], any(untouched["pending"].values())) == (False, False)

    play(api, "apply", seccomp_state="enabled", seccomp_engines="docker", seccomp_containers="web", **leave)
    assert [docker.may_unshare(name) for name in ("web", "job")] == [False, False]
    play(api, "restore", **leave)
    assert [docker.may_unshare(name) for name in ("web", "job")] == [True, True]
    assert api.snapshot() == before


def test_a_kill_at_every_step_loses_nothing(api, docker):
    docker.install("typical")
    docker.restart()
    valid = f"dockerd --validate --config-file {docker.FILE}"
    kill_sweep(api, "seccomp", ENGINE, "docker info | grep 'Profile: unconfined'", valid)
