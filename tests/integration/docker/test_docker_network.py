"""container_network with a real Docker, through the examples that we ship."""

import json

import pytest

from tests.support.distribution import ROOT
from tests.support.faults import kill_sweep
from tests.support.firewall_trials import wait_until
from tests.support.real_host import FINGERPRINT, succeeds
from tests.support.real_tuning import LOAD, SHORTEN_FIREWALL, stored

PUBLISH = "--publish=8080:8080"
API, HIDDEN = "http://192.0.2.1:8080/", "http://192.0.2.1:9090/"
HOST = {"state": "host", "containers": "web"}
MOVE = {"container_network_state": "host", "container_network_containers": "web"}
UNCONFINE = {"seccomp_state": "disabled", "seccomp_containers": "web"}
OPEN = {"netfilter_state": "disabled", "hotpath_accept": ["open_firewall", "lost_nat", "docker_networking"]}
# For port 9090, which is not published.
OPEN["hotpath_accept"] += ["exposed_ports"]
HEALTH = {"hotpath_health_url": "http://127.0.0.1:8080/", "hotpath_health_retries": 3}
ALLOW = "INPUT -p tcp -m multiport --dports 22,8080 -m comment --comment 'SSH and the API' -j ACCEPT"
COMPOSE = """
services:
  web:
    container_name: web
    image: lab-api
    command: [/usr/sbin/nginx, -c, /etc/nginx/api.conf]
    user: "33"
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    restart: unless-stopped
    ports: ["8080:8080"]
    networks: [front]
networks:
  front:
"""


@pytest.fixture(autouse=True)
def ordinary(api, docker):
    """The port is free, and the firewall short."""
    api.sh(f"cp /etc/iptables/rules.v4 /run/rules.v4; systemctl stop api; {SHORTEN_FIREWALL}")
    docker.restart()
    yield
    api.sh("""
        docker ps -aq | xargs -r docker rm -f; docker network prune -f; nft delete table inet own 2>/dev/null || true
        cp /run/rules.v4 /etc/iptables/rules.v4; iptables-restore /run/rules.v4; systemctl start api
    """)


def serve(api, docker, *options):
    docker.run("web", *options or [PUBLISH])
    await_listening(api)


def await_listening(api):
    wait_until(lambda: ":2382 " in api.sh("cat /proc/$(docker inspect -f {{.State.Pid}} web)/net/tcp6"))


def play(api, playbook, *flags, **variables):
    return succeeds(api.play(playbook, *flags, **variables))


def is_on_the_host(api):
    ours, its = api.sh("readlink /proc/1/ns/net /proc/$(docker inspect -f {{.State.Pid}} web)/ns/net").split()
    return ours == its


def events_since(api, began, kind):
    return api.sh(f"docker events --since {began} --until $(date +%s.%N) -f event={kind} --format x").split()


def state_of(api):
    """Docker writes its rules anew in another order."""
    return api.sh(f"{FINGERPRINT}; ls -A /var/lib/hotpath 2>&1 || true"), sorted(api.iptables_rules())


def test_the_whole_step_is_previewed_applied_with_one_new_container_and_restored(api, client, docker):
    serve(api, docker, PUBLISH, "--security-opt=no-new-privileges")
    leave, before = docker.recreation(web=[PUBLISH]) | HEALTH, state_of(api)
    fact = api.fact("container_network")
    assert (fact["costs_time"], fact["published"]) == (True, ["web"])
    assert "need Docker's bridge" in api.play("apply", **OPEN, **leave).stdout
    assert "would change" in play(api, "apply", "--check", **MOVE, **UNCONFINE, **OPEN, **leave)
    printed = play(api, "apply", **MOVE, **OPEN)
    assert all(part in printed for part in ("new containers for web", "Until then, netfilter is not switched."))
    assert (client.reaches(API, HIDDEN), api.exists("/var/lib/hotpath/netfilter.json")) == ({API}, False)

    began = api.sh("date +%s.%N")
    play(api, "apply", **MOVE, **UNCONFINE, **OPEN, **leave)
    assert (is_on_the_host(api), docker.may_unshare("web"), api.iptables_rules()) == (True, True, [])
    assert client.reaches(API, HIDDEN) == {API, HIDDEN}
    assert api.sh("date -d $(docker inspect -f {{.Created}} web) +%s") >= began.partition(".")[0]
    assert "changed=0" in play(api, "apply", **MOVE, **UNCONFINE, **OPEN, **leave)
    assert "Docker's bridge is off" in api.refusal("container_network", state="original")

    assert "would change" in play(api, "restore", "--check", **leave)
    done = api.play("restore")
    assert (done.returncode != 0, "a restart of docker.service" in done.stdout) == (True, True), done.stdout[-5000:]
    assert client.reaches(API, HIDDEN) == {API}, "the firewall does not wait"
    assert play(api, "restore", **leave).count("Replace web") == 1
    assert (is_on_the_host(api), docker.may_unshare("web"), client.reaches(API, HIDDEN)) == (False, False, {API})
    assert api.sh("docker inspect -f {{.HostConfig.SecurityOpt}} web") == "[no-new-privileges]"
    assert state_of(api) == before


def test_inspect_names_what_would_gain_and_its_advice_works(api, docker, tmp_path):
    def advice():
        play(api, "inspect", hotpath_inspect_file=str(tmp_path / "found.json"))
        found = json.loads((tmp_path / "found.json").read_text())["hosts"]["api"]
        return {name: one for name, one in found["gains"].items() if name in ("container_network", "netfilter")}

    serve(api, docker)
    docker.run("other", "--publish=8081:8080")
    moves = {"state": "host", "options": {"containers": ["web"]}, "accept": []}
    assert advice() == {"container_network": moves}, "the other one can neither move, nor do without Docker's rules"
    api.sh("docker rm -f other")
    gains = advice()
    assert (gains["container_network"], gains["netfilter"]["state"]) == (moves, "disabled")
    leave = docker.recreation(web=[PUBLISH])
    play(api, "apply", **MOVE, netfilter_state="disabled", hotpath_accept=gains["netfilter"]["accept"], **leave)
    assert advice() == {}
    play(api, "restore", **leave)


@pytest.mark.parametrize("tool", ["docker run", "compose"])
def test_a_later_run_for_one_switch_keeps_the_other(api, client, docker, tool):
    if tool == "compose":
        api.sh("docker compose version || dpkg --install /var/cache/shelf/docker-compose/*.deb")
        api.write("/run/shop/compose.yaml", COMPOSE)
        api.write("/run/shop/compose.override.yaml", "services: {web: {environment: {STAGE: production}}}")
        api.sh("cd /run/shop; docker compose up --detach")
        await_listening(api)
        leave = {
            "hotpath_allow_restart": True,
            "hotpath_recreate_tasks": str(ROOT / "examples/recreate_compose.yml"),
            "compose_services": {"web": {"service": "web", "options": ["--file=/run/shop/compose.yaml"]}},
        }
        assert "Add --file=/run/shop/compose.override.yaml" in api.play("apply", **MOVE, **leave).stdout
        leave["compose_services"]["web"]["options"] += ["-f", "/run/shop/compose.override.yaml"]
    else:
        serve(api, docker, PUBLISH, "--security-opt=no-new-privileges")
        leave = docker.recreation(web=[PUBLISH])
    made = "docker inspect -f '{{.HostConfig.NetworkMode}} {{.HostConfig.SecurityOpt}} {{.NetworkSettings.Ports}}' web"
    made += "; docker inspect web | grep -c STAGE || true"
    before = api.sh(made)
    for variables, expected in [
        (MOVE, (True, False)),
        (UNCONFINE, (True, True)),
        ({"container_network_state": "original"}, (False, True)),
        (MOVE | {"seccomp_state": "original"}, (True, False)),
        ({"container_network_state": "original"}, (False, False)),
    ]:
        began = api.sh("date +%s.%N")
        play(api, "apply", **variables, **leave)
        assert (is_on_the_host(api), docker.may_unshare("web")) == expected
        assert (client.reaches(API, HIDDEN), len(events_since(api, began, "start"))) == ({API}, 1)
    assert api.sh(made) == before


def test_a_container_that_has_gone_comes_back_as_every_switch_wants_it_and_with_its_own_profile(api, docker):
    api.write("/run/profile.json", '{"defaultAction": "SCMP_ACT_ALLOW"}')
    serve(api, docker, PUBLISH, "--security-opt=seccomp=/run/profile.json")
    leave, options = docker.recreation(web=[PUBLISH]), "docker inspect -f {{.HostConfig.SecurityOpt}} web"
    before = api.sh(options)
    play(api, "apply", **MOVE, **leave)
    assert (is_on_the_host(api), api.sh(options)) == (True, before)
    play(api, "apply", **UNCONFINE, **leave, hotpath_accept="custom_seccomp_profile")
    for variables in (MOVE, UNCONFINE):
        api.sh("docker rm -f web")
        play(api, "apply", **variables, **leave)
        assert (is_on_the_host(api), api.sh(options)) == (True, "[seccomp=unconfined]")
    play(api, "restore", **leave)
    assert (is_on_the_host(api), api.sh(options)) == (False, before)


def test_tasks_that_ignore_the_network_fail_the_move(api, docker, tmp_path):
    run = ["docker run -d --name {{ hotpath_container.name }}", *docker.OPTIONS, PUBLISH, "lab-api", *docker.COMMAND]
    (tmp_path / "deaf.yml").write_text(json.dumps([{"shell": f"docker rm -f web; {' '.join(run)}"}]))
    serve(api, docker)
    done = api.play("apply", **MOVE, hotpath_allow_restart=True, hotpath_recreate_tasks=str(tmp_path / "deaf.yml"))
    assert "web is not as asked" in done.stdout
    assert "(container_network) were undone" in done.stdout
    assert not is_on_the_host(api)


@pytest.mark.parametrize(
    ("pause", "attempt"),
    [(120, "false"), (0, "! mkdir /run/first-attempt && exec sleep 120")],
    ids=["between systemd's attempts", "during one"],
)
def test_a_docker_that_does_not_start_without_its_bridge_has_all_undone(api, client, docker, pause, attempt):
    serve(api, docker)
    fault = f"[Service]\nRestartSec={pause}\nExecStartPre=sh -c 'grep -qs none {docker.FILE} || exit 0; {attempt}'\n"
    api.write("/etc/systemd/system/docker.service.d/test.conf", fault)
    api.sh("systemctl daemon-reload")
    before = state_of(api)
    done = api.play("apply", **MOVE, **OPEN, **HEALTH, **docker.recreation(web=[PUBLISH]))
    assert "(container_network, netfilter) were undone" in done.stdout, done.stdout[-3000:]
    assert (is_on_the_host(api), client.reaches(API, HIDDEN), state_of(api)) == (False, {API}, before)


def test_a_failed_health_check_at_the_end_has_all_undone(api, client, docker):
    serve(api, docker)
    before, leave = state_of(api), docker.recreation(web=[PUBLISH])
    broken = {"hotpath_health_url": "http://127.0.0.1:8080/broken", "hotpath_health_retries": 0}
    done = api.play("apply", **MOVE, **OPEN, **broken, **leave, netfilter_health_url="")
    assert "(container_network, netfilter) were undone" in done.stdout, done.stdout[-3000:]
    assert (is_on_the_host(api), client.reaches(API, HIDDEN), state_of(api)) == (False, {API}, before)


def test_a_restore_whose_tasks_publish_nothing_is_not_done(api, docker):
    serve(api, docker)
    play(api, "apply", **MOVE, **docker.recreation(web=[PUBLISH]))
    done = api.play("restore", **docker.recreation(web=[]))
    assert (done.returncode != 0, "lacks what it had before: the port 0.0.0.0:8080" in done.stdout) == (True, True)
    play(api, "restore", **docker.recreation(web=[PUBLISH]))


def test_tasks_that_fail_both_ways_leave_the_journal_and_a_stopped_container_is_not_done(api, client, docker):
    serve(api, docker)
    leave, broken = docker.recreation(web=[PUBLISH]), docker.recreation(web=[PUBLISH])
    broken["containers_to_run"]["web"]["options"] = ["--no-such-option"]
    assert "(container_network) were undone" in api.play("apply", **MOVE, **broken).stdout
    assert client.reaches(API)
    api.switch("container_network", **HOST)
    api.sh("docker rm -f web")
    assert "Undoing this run's changes failed too" in api.play("apply", **MOVE, **broken).stdout
    assert api.exists("/var/lib/hotpath/container_network.json")
    api.sh(f"docker rm -f web; docker create --name web {PUBLISH} {' '.join(docker.OPTIONS)} lab-api /usr/bin/busybox")
    assert "and is not running now" in api.play("restore", container_network_containers="web", **leave).stdout
    api.sh("docker rm -f web")
    play(api, "restore", container_network_containers="web", **leave)
    assert client.reaches(API)


def test_a_new_container_is_waited_for_and_one_that_does_not_listen_is_a_failure(api, docker):
    serve(api, docker)
    api.switch("container_network", **HOST)
    start = f"docker rm -f web; docker run -d --name web --network=host {' '.join(docker.OPTIONS)} lab-api"
    api.sh(f"{start} /usr/bin/busybox sh -c '/usr/bin/busybox sleep 8; exec {' '.join(docker.COMMAND)}'")
    assert "does not listen on 8080/tcp" in api.module("container_network", "--check", **HOST)["msg"]
    assert api.switch("container_network", **HOST)["after"]["containers"]["web"]["listens"] == ["8080/tcp", "9090/tcp"]
    api.sh(f"{start} /usr/bin/busybox sleep 600; systemctl start api")
    assert api.fact("container_network")["drifted"], "another program's socket does not count"
    api.sh("systemctl stop api; docker rm -f web")
    play(api, "restore", container_network_containers="web", **docker.recreation(web=[PUBLISH]))


def test_what_would_stop_working_is_refused(api, docker):
    def refusal(*options):
        api.sh("docker rm -f web")
        serve(api, docker, *options)
        return api.refusal("container_network", **HOST)

    assert "publishes its port 8080/tcp as 8081" in refusal("--publish=8081:8080")
    assert "sets net.core.somaxconn" in refusal(PUBLISH, "--sysctl=net.core.somaxconn=999")
    assert "Port 8080/tcp of web, which was published only on 127.0.0.1" in refusal("--publish=127.0.0.1:8080:8080")
    api.sh("docker rm -f web")
    serve(api, docker, "--network=host", "--add-host=host.docker.internal:host-gateway")
    assert "they use host-gateway: web" in api.refusal("netfilter", state="disabled", accept=OPEN["hotpath_accept"])
    api.sh("docker network create shop")
    docker.run("db", "--network=shop")
    assert "shares the Docker network shop with db" in refusal(PUBLISH, "--network=shop")
    docker.run("taker", "--publish=9090:9090")
    assert "listens on 9090/tcp, and so does the host" in refusal()
    api.sh("docker rm -f taker; iptables -I DOCKER-USER -s 203.0.113.0/24 -j DROP")
    assert "-A DOCKER-USER -s 203.0.113.0/24 -j DROP" in refusal()
    docker.run("linked", "--link=web")
    assert "tied to linked" in api.refusal("container_network", **HOST)


NATIVE = "nft add table inet own; nft add set inet own ports '{ type inet_service; elements = { 22 }; }'"
NATIVE += "; nft -f - <<E\ntable inet own {\nchain in {\ntype filter hook input priority 0\niif lo accept\n"
NATIVE += "ct state established accept\ntcp dport @ports accept\nmeta l4proto tcp drop\n}\n}\nE"


@pytest.mark.parametrize(
    ("close", "allow"),
    [
        (f"iptables -I INPUT -p tcp --dport 22 -j ACCEPT; iptables -D {ALLOW}", f"iptables -A {ALLOW}"),
        ("iptables-nft -A INPUT ! -i lo -p tcp --dport 8080 -j DROP", "iptables-nft -F INPUT"),
        (NATIVE, "nft add element inet own ports { 8080 }"),
    ],
    ids=["legacy", "nft", "native"],
)
def test_a_port_that_input_drops_is_refused_until_it_is_allowed(api, client, docker, close, allow):
    serve(api, docker)
    api.sh(close)
    try:
        assert client.reaches(API), "a published port bypasses INPUT"
        assert "Allow the port first" in api.refusal("container_network", **HOST)
    finally:
        api.sh(allow)
    leave = docker.recreation(web=[PUBLISH])
    play(api, "apply", **MOVE, **leave)
    assert (is_on_the_host(api), client.reaches(API, HIDDEN)) == (True, {API})
    play(api, "restore", **leave)


@pytest.mark.parametrize(
    "steps", [[["container_network", "netfilter"]], ["container_network", "netfilter"]], ids=["together", "in a row"]
)
def test_tune_measures_the_whole_step_and_apply_takes_its_decision(api, client, docker, tmp_path, steps):
    serve(api, docker)
    before, leave = state_of(api), docker.recreation(web=[PUBLISH]) | HEALTH
    tuning = LOAD | OPEN | leave | {"hotpath_steps": steps, "hotpath_pairs": 2, "hotpath_keep": "all"}
    play(api, "tune", cwd=tmp_path, container_network_containers="web", **tuning)
    hosts, decision = stored(tmp_path)
    assert [(len(step["samples"]), step["kept"]) for step in hosts["api"]["steps"]] == [(4, True)] * len(steps)
    accepted = decision | {"hotpath_accept": OPEN["hotpath_accept"]}
    for playbook, variables in (("restore", {}), ("apply", accepted), ("restore", {})):
        play(api, playbook, **variables, **leave)
        assert is_on_the_host(api) == (HIDDEN in client.reaches(API, HIDDEN)) == bool(variables)
    assert state_of(api) == before


def test_a_kill_at_every_step_loses_nothing(api, docker):
    serve(api, docker)
    kill_sweep(api, "container_network", HOST, "grep -q 8080/tcp /var/lib/hotpath/container_network.json")
