"""Nothing is lost with a container that is recreated: by the examples, by copies of the released ones, or in a kill."""

import json
import re

import pytest

from tests.integration.docker.shop import API, MOVE, PUBLISH, UNCONFINE
from tests.support.distribution import ROOT
from tests.support.real_host import fails, outcomes, succeeds
from tests.support.real_tuning import LOAD, stored

SECRET = "correct-horse"


COMPOSE = """
services:
  web:
    container_name: web
    image: shop:1
    command: [/usr/sbin/nginx, -c, /etc/nginx/api.conf]
    user: "33"
    cap_drop: [ALL]
    security_opt: [no-new-privileges, systempaths=unconfined]
    restart: always
    stop_grace_period: 1s
    environment: {DB_PASSWORD: "${DB_PASSWORD}", PRICE: 5$$}
    ulimits: {nofile: 900}
    tmpfs: [/scratch]
    ports: ["8080:8080"]
    networks: {front: {aliases: [shop]}, back: {}}
networks: {front: {}, back: {}}
"""


def tasks(path):
    return {"hotpath_allow_restart": True, "hotpath_recreate_tasks": str(ROOT / path)}


RUN, COMPOSED = tasks("examples/recreate_container.yml"), tasks("examples/recreate_compose.yml")
OLD_RUN, OLD_COMPOSED = (tasks(f"tests/cases/recreation/released_{tool}.yml") for tool in ("container", "compose"))


@pytest.fixture(autouse=True)
def shop(api, docker, ordinary):
    """The image shop:1 has a VOLUME."""
    docker.install_compose()
    api.sh(
        "docker create --name base lab-api none; docker commit -c 'VOLUME /var/lib/nginx' base shop:1; docker rm base"
    )
    yield
    left = api.sh("docker ps -a --format {{.Names}} | grep hotpath || true; ls /var/lib/hotpath.* 2>/dev/null || true")
    api.sh("""
        docker ps -aq | xargs -r docker rm -f; docker volume prune -af
        docker rmi -f shop:1 $(docker images -q hotpath-saved); docker image prune -f
        rm -rf /run/shop /var/lib/hotpath.recreating-docker
    """)
    assert left == ""


def refused(api, playbook, *flags, **variables):
    return fails(api.play(playbook, *flags, **variables))


def inside(api, script):
    return api.sh(f"docker exec web /usr/bin/busybox sh -c '{script}'")


def started(api, docker):
    docker.await_listening()
    inside(api, "echo 42 > /var/lib/nginx/orders")


def serve(api, docker, *options):
    """Returns the variable that describes it."""
    options = [*docker.OPTIONS, *options]
    api.sh(" ".join(["docker run -d --name web", PUBLISH, *options, "shop:1", *docker.COMMAND]))
    started(api, docker)
    return described(docker, options)


def described(docker, options, **changes):
    web = {"options": options, "network": [PUBLISH], "image": "shop:1", "command": docker.COMMAND}
    return {"containers_to_run": {"web": web | changes}}


def compose_up(api, text=COMPOSE):
    api.write("/run/shop/compose.yaml", text)
    api.write("/run/shop/prod.env", f"DB_PASSWORD={SECRET}\n")
    api.sh("docker compose -p prod -f /run/shop/compose.yaml --env-file /run/shop/prod.env up --detach")


def service(*options, name="web"):
    return {"compose_services": {name: {"service": "web", "options": ["--file=/run/shop/compose.yaml", *options]}}}


def inspected(api):
    return json.loads(api.sh("docker container inspect web"))[0]


def essence(api):
    """What no switch may change."""
    one = inspected(api)
    limits = {
        key: one["HostConfig"].get(key) for key in ("Ulimits", "RestartPolicy", "MaskedPaths", "Tmpfs", "CapDrop")
    }
    mounts = sorted((mount["Destination"], mount["Source"]) for mount in one["Mounts"])
    project = one["Config"]["Labels"].get("com.docker.compose.project")
    orders = inside(api, "/usr/bin/busybox cat /var/lib/nginx/orders || true")
    return one["Image"], sorted(one["Config"]["Env"] or []), limits, mounts, project, orders


def connections(api):
    one = inspected(api)
    networks = one["NetworkSettings"]["Networks"]
    aliases = {name: set(networks[name]["Aliases"] or []) - {one["Id"][:12]} for name in networks}
    return aliases, one["NetworkSettings"]["Ports"], one["HostConfig"]["ExtraHosts"] or []


def test_volumes_image_and_limits_carry_over_and_the_environment_shows_nowhere(api, client, docker):
    api.write("/run/shop/app.conf", "x")
    options = [f"--env=DB_PASSWORD={SECRET}", "-e", f"KEY={SECRET}2", "--ulimit=nofile=900", "--volume=/extra"]
    options += ["--mount=type=volume,dst=/more", "--volume=/run/shop/app.conf:/etc/app.conf:ro", "--tmpfs=/scratch"]
    leave = RUN | serve(api, docker, *options)
    inside(api, "/usr/bin/busybox mkdir -p /var/log/nginx/empty/too; echo > /run/lock")
    before, since = (essence(api), connections(api)), api.sh("date +%s")
    # The tag moves on, and every call of the client is noted.
    api.sh("docker tag lab-api shop:1")
    api.write("/usr/local/sbin/docker", '#!/bin/sh\necho "$@" >> /run/shop/calls; exec /usr/bin/docker "$@"\n')
    api.sh("chmod +x /usr/local/sbin/docker")
    try:
        printed = succeeds(api.play("apply", "-vvv", **MOVE, **UNCONFINE, **leave))
    finally:
        api.sh("rm /usr/local/sbin/docker")
    assert (essence(api), inspected(api)["HostConfig"]["NetworkMode"]) == (before[0], "host")
    traces = api.sh(f"cat /run/shop/calls /var/lib/hotpath/*; journalctl --since @{since} -o verbose")
    # The test's own -e is the only place.
    assert [line for line in (printed + traces).splitlines() if SECRET in line and "extra_vars" not in line] == []
    succeeds(api.play("restore", **leave))
    assert ((essence(api), connections(api)), client.reaches(API)) == (before, {API})


def test_files_in_the_writable_layer_need_their_risk_both_ways(api, docker):
    leave = RUN | serve(api, docker)
    inside(api, "echo 1 > /var/log/nginx/upload.jpg")
    first = inspected(api)["Id"]
    for flags in (["--check"], []):
        printed = refused(api, "apply", *flags, **UNCONFINE, **leave)
        assert all(part in printed for part in ("/var/log/nginx/upload.jpg", "container_files"))
    assert (inspected(api)["Id"], api.exists("/var/lib/hotpath")) == (first, False)
    succeeds(api.play("apply", **UNCONFINE, **leave, hotpath_accept="container_files"))

    inside(api, "echo 1 > /var/log/nginx/later.jpg")
    second = inspected(api)["Id"]
    assert "/var/log/nginx/later.jpg" in refused(api, "restore", **leave)
    assert (inspected(api)["Id"], api.exists("/var/lib/hotpath/seccomp.json")) == (second, True)
    api.sh("docker cp web:/var/log/nginx/later.jpg /run/later.jpg")
    succeeds(api.play("restore", **leave, hotpath_accept="container_files"))
    assert not docker.may_unshare("web")


def test_the_line_that_a_stock_nginx_adds_to_its_site_is_no_loss_and_any_other_is(api, docker):
    site = "/etc/nginx/conf.d/default.conf"
    api.write(f"/run/shop/root{site}", "server {\n    listen       80;\n}\n")
    checksum = api.sh(f"md5sum < /run/shop/root{site}").split()[0]
    api.write("/run/shop/root/var/lib/dpkg/status", f"Package: nginx\nConffiles:\n {site} {checksum}\n")
    api.sh("""
        chmod -R a+rwX /run/shop/root; docker create --name base lab-api none; docker cp /run/shop/root/. base:/
        docker commit -c 'VOLUME /var/lib/nginx' base shop:1; docker rm base
    """)
    leave = RUN | serve(api, docker)
    inside(api, f'printf "server {{\\n    listen       80;\\n    listen  [::]:80;\\n}}\\n" > {site}')
    assert site in api.sh("docker diff web")
    succeeds(api.play("apply", "--check", **UNCONFINE, **leave))
    inside(api, f"echo gzip on >> {site}")
    assert site in refused(api, "apply", "--check", **UNCONFINE, **leave)


def test_a_file_that_is_written_on_stopping_brings_the_old_container_back(api, docker):
    script = "trap 'echo 1 > /var/log/nginx/dump; exit' TERM; while :; do /usr/bin/busybox sleep 0.1; done"
    api.sh(f'docker run -d --name web {" ".join(docker.OPTIONS)} shop:1 /usr/bin/busybox sh -c "{script}"')
    first = inspected(api)["Id"]
    assert "/var/log/nginx/dump" in refused(api, "apply", **UNCONFINE, **RUN)
    now = inspected(api)
    assert (now["Id"], now["State"]["Running"]) == (first, True)
    assert now["HostConfig"]["RestartPolicy"]["Name"] == "unless-stopped"


def test_a_description_that_would_make_another_container_stops_nothing(api, docker):
    serve(api, docker, "--ulimit=nofile=900", f"--env=DB_PASSWORD={SECRET}")
    state = inspected(api)["State"]
    assert "shop:2" in refused(api, "apply", **UNCONFINE, **RUN, **described(docker, [], image="shop:2"))
    assert inspected(api)["State"] == state
    printed = refused(api, "apply", **MOVE, **RUN, **described(docker, docker.OPTIONS, network=[]))
    assert all(part in printed for part in ("environment (DB_PASSWORD)", "(Ulimits)", "port 8080/tcp"))
    assert (inspected(api)["State"], SECRET in printed) == (state, False)

    before = essence(api), connections(api)
    api.sh("docker rmi -f shop:1")
    succeeds(api.play("apply", **MOVE, **RUN))
    succeeds(api.play("restore", **RUN))
    assert (essence(api), connections(api)) == before


def test_the_old_container_itself_returns_when_the_health_check_fails(api, client, docker):
    leave, first = RUN | serve(api, docker), inspected(api)["Id"]
    broken = {"hotpath_health_url": "http://127.0.0.1:8080/broken", "hotpath_health_retries": 0}
    assert outcomes(api.play("apply", **MOVE, **UNCONFINE, **broken, **leave)) == {"undone": "api"}
    assert (inspected(api)["Id"], client.reaches(API)) == (first, {API})


def after_the_example(tmp_path, *steps):
    (tmp_path / "tasks.yml").write_text(json.dumps([{"include_tasks": RUN["hotpath_recreate_tasks"]}, *steps]))
    return tasks(tmp_path / "tasks.yml")


@pytest.mark.parametrize("options", [[], ["--restart=no", "--rm"]], ids=["lasting", "with --rm"])
def test_what_a_new_container_wrote_is_saved_when_it_gives_way(api, client, docker, tmp_path, options):
    serve(api, docker, f"--env=DB_PASSWORD={SECRET}", *options)
    upload = {"command": "docker exec web /usr/bin/busybox sh -c 'echo 7 > /var/log/nginx/upload.jpg'"}
    printed = refused(api, "apply", **UNCONFINE, **after_the_example(tmp_path, upload, {"fail": {}}))
    assert (docker.may_unshare("web"), client.reaches(API)) == (False, {API})
    image = re.search(r"hotpath-saved:\w+-web", printed)[0]
    api.sh(f"docker create --name saved {image}; docker cp saved:/var/log/nginx/upload.jpg /run/upload.jpg")
    assert (api.sh("cat /run/upload.jpg"), SECRET in api.sh(f"docker image inspect {image}")) == ("7", False)


def test_a_pruned_spare_is_not_reported_as_a_return_of_the_old_container(api, docker, tmp_path):
    serve(api, docker)
    printed = refused(
        api, "apply", **UNCONFINE, **after_the_example(tmp_path, {"command": "docker container prune -f"})
    )
    assert ("could not be put back" in printed, "as it was before" in printed) == (True, False)
    succeeds(api.play("restore", **RUN))
    assert not docker.may_unshare("web")


def test_sidecars_and_new_defaults_of_the_daemon_stop_nothing(api, docker):
    serve(api, docker, "--ipc=shareable")
    state = inspected(api)["State"]
    for namespace in ("pid", "ipc"):
        api.sh(f"docker create --name {namespace} --{namespace}=container:web lab-api none")
    assert "ipc, pid" in refused(api, "apply", **UNCONFINE, **RUN)
    assert inspected(api)["State"] == state

    api.sh("docker rm pid ipc")
    api.write(docker.FILE, '{"log-opts": {"max-size": "1m"}}')
    docker.restart()
    state = inspected(api)["State"]
    assert "(LogConfig)" in refused(api, "apply", **UNCONFINE, **RUN)
    assert inspected(api)["State"] == state
    api.sh("docker rm -f web")
    serve(api, docker, "--entrypoint=", "--hostname=shop", "--dns=192.0.2.1", "--health-cmd=true", "--label=a=b")
    succeeds(api.play("apply", **UNCONFINE, **RUN))
    succeeds(api.play("restore", **RUN))


def test_the_ports_that_its_owner_gave_it_meanwhile_outlast_a_stale_description(api, docker):
    leave = RUN | serve(api, docker)
    succeeds(api.play("apply", **MOVE, **UNCONFINE, **leave))
    api.sh("docker rm -f web")
    options = " ".join([*docker.OPTIONS, "--security-opt=seccomp=unconfined", "--publish=127.0.0.1:9090:8080"])
    api.sh(f"docker run -d --name web {options} shop:1 {' '.join(docker.COMMAND)}")
    succeeds(api.play("restore", **leave))
    assert (api.sh("docker port web"), docker.may_unshare("web")) == ("8080/tcp -> 127.0.0.1:9090", False)


def test_compose_keeps_its_project_variables_and_image(api, client, docker):
    compose_up(api)
    started(api, docker)
    before, state = (essence(api), connections(api)), inspected(api)["State"]
    assert "--project-name=prod" in refused(api, "apply", **MOVE, **COMPOSED, **service())
    assert "(DB_PASSWORD)" in refused(api, "apply", **MOVE, **COMPOSED, **service("--project-name=prod"))
    assert inspected(api)["State"] == state

    leave = COMPOSED | service("--project-name=prod", "--env-file=/run/shop/prod.env")
    api.sh("docker tag lab-api shop:1")
    assert SECRET not in succeeds(api.play("apply", "-v", **MOVE, **UNCONFINE, **leave))
    assert (essence(api), docker.may_unshare("web")) == (before[0], True)
    succeeds(api.play("apply", container_network_state="original", **COMPOSED))
    assert (essence(api), connections(api)) == before

    succeeds(api.play("apply", **MOVE, **COMPOSED))
    api.sh("docker network prune -f")
    assert "Describe it" in refused(api, "restore", **COMPOSED)
    succeeds(api.play("restore", **leave))
    assert ((essence(api), connections(api)), client.reaches(API)) == (before, {API})


@pytest.mark.parametrize("options", [[], ["--restart=no", "--rm"]], ids=["lasting", "with --rm"])
def test_a_copy_of_the_released_example_loses_no_volume(api, client, docker, options):
    leave = serve(api, docker, *options)
    before = essence(api)
    done = api.play("apply", **UNCONFINE, **OLD_RUN, **leave)
    assert (outcomes(done), "(/var/lib/nginx)" in fails(done)) == ({"undone": "api"}, True)
    assert (essence(api), docker.may_unshare("web"), client.reaches(API)) == (before, False, {API})
    succeeds(api.play("apply", **UNCONFINE, **RUN, **leave))
    succeeds(api.play("restore", **RUN, **leave))
    assert essence(api) == before


def test_a_copy_of_the_released_compose_example_loses_no_variable_and_leaves_no_second_project(api, docker):
    compose_up(api)
    started(api, docker)
    before = essence(api), connections(api)
    printed = refused(api, "apply", **UNCONFINE, **OLD_COMPOSED, **service("--project-name=prod"))
    assert all(part in printed for part in ("environment (DB_PASSWORD)", "MaskedPaths"))
    assert (essence(api), connections(api)) == before

    api.sh("docker rm -f web")
    compose_up(api, COMPOSE.replace("container_name: web", "").replace('ports: ["8080:8080"]', ""))
    variables = UNCONFINE | {"seccomp_containers": "prod-web-1"} | OLD_COMPOSED | service(name="prod-web-1")
    assert "--project-name=prod" in refused(api, "apply", **variables)
    assert api.sh("docker ps --format {{.Names}}") == "prod-web-1"


def killing(tmp_path, *steps):
    """Tasks after which the controller is gone."""
    # A lookup runs in a worker, whose parent is this test's ansible-playbook.
    script = "set -- $(ps -o ppid= -p $PPID); grep -q ansible-playbook /proc/$1/cmdline && kill -9 $1 $PPID"
    kill = {"debug": {"msg": f"{{{{ lookup('pipe', '{script}') }}}}"}}
    (tmp_path / "killing.yml").write_text(json.dumps([*steps, kill]))
    return tasks(tmp_path / "killing.yml")


def test_the_next_run_ends_what_a_killed_one_has_left(api, client, docker, tmp_path):
    leave = serve(api, docker)
    before, first = essence(api), inspected(api)["Id"]
    example, released = ({"include_tasks": one["hotpath_recreate_tasks"]} for one in (RUN, OLD_RUN))

    refused(api, "apply", **MOVE, **leave, **killing(tmp_path, example, {"command": "docker stop web"}))
    docker.restart()
    assert api.sh("docker ps -q") == "", "neither the old one nor its spare starts by itself"
    succeeds(api.play("restore", **RUN, **leave))
    assert (inspected(api)["Id"], essence(api), client.reaches(API)) == (first, before, {API})

    refused(api, "apply", **UNCONFINE, **leave, **killing(tmp_path, example))
    succeeds(api.play("restore", **RUN, **leave))
    assert (essence(api), docker.may_unshare("web")) == (before, False)

    refused(api, "apply", **UNCONFINE, **leave, **killing(tmp_path, released))
    assert "'docker rm --force web'" in refused(api, "restore", **RUN, **leave)
    api.sh("docker rm --force web")
    succeeds(api.play("restore", **RUN, **leave))
    assert (essence(api), docker.may_unshare("web"), client.reaches(API)) == (before, False, {API})


def test_tune_keeps_the_volume_through_every_sample_and_stores_no_environment(api, docker, tmp_path):
    leave = RUN | serve(api, docker, f"--env=DB_PASSWORD={SECRET}")
    before = essence(api)
    tuning = LOAD | {
        "hotpath_steps": "seccomp",
        "seccomp_containers": "web",
        "hotpath_pairs": 2,
        "hotpath_keep": "none",
    }
    assert "hotpath_recreate_tasks" in refused(api, "tune", cwd=tmp_path, **tuning)
    began = api.sh("date +%s.%N")
    succeeds(api.play("tune", cwd=tmp_path, **tuning, **leave))
    (step,) = stored(tmp_path)[0]["api"]["steps"]
    assert sorted(sample["side"] for sample in step["samples"]) == ["after", "after", "before", "before"]
    made = api.sh(f"docker events --since {began} --until $(date +%s.%N) --filter event=start --format x")
    assert len(made.split()) >= 4, "both sides get a new container"
    assert (essence(api), docker.may_unshare("web")) == (before, False)
    assert [path for path in tmp_path.rglob("*") if path.is_file() and SECRET in path.read_text()] == []
