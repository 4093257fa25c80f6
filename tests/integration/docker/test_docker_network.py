"""container_network with a real Docker, through the examples that we ship."""

import json

import pytest

from tests.integration.docker.shop import API, HIDDEN, HOST, MOVE, PUBLISH, UNCONFINE
from tests.support.distribution import ROOT
from tests.support.faults import kill_sweep
from tests.support.real_host import FINGERPRINT, fails, outcomes, succeeds
from tests.support.real_tuning import LOAD, stored

pytestmark = pytest.mark.usefixtures("ordinary")


OPEN = {"netfilter_state": "disabled", "hotpath_accept": ["open_firewall", "lost_nat", "docker_networking"]}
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
    docker.serve(PUBLISH, "--security-opt=no-new-privileges")
    leave, before = docker.recreation(web=[PUBLISH]) | HEALTH, state_of(api)
    fact = api.fact("container_network")
    assert (fact["costs_time"], fact["published"]) == (True, ["web"])
    assert "rules: web." in fails(api.play("apply", **OPEN, **leave))
    assert outcomes(api.play("apply", "--check", **MOVE, **UNCONFINE, **OPEN, **leave)) == {"would change": "api"}
    done = api.play("apply", **MOVE, **OPEN)
    assert (done.returncode, outcomes(done)) == (0, {"pending": "api"})
    assert (client.reaches(API, HIDDEN), api.exists("/var/lib/hotpath/netfilter.json")) == ({API}, False)

    began = api.sh("date +%s.%N")
    play(api, "apply", **MOVE, **UNCONFINE, **OPEN, **leave)
    assert (is_on_the_host(api), docker.may_unshare("web"), api.iptables_rules()) == (True, True, [])
    assert client.reaches(API, HIDDEN) == {API}, "our own rule closes the port that was not published"
    assert api.sh("date -d $(docker inspect -f {{.Created}} web) +%s") >= began.partition(".")[0]
    assert "changed=0" in play(api, "apply", **MOVE, **UNCONFINE, **OPEN, **leave)
    assert "hotpath.linux.restore" in api.refusal("container_network", state="original")

    assert outcomes(api.play("restore", "--check", **leave)) == {"would change": "api"}
    assert "docker.service" in fails(api.play("restore"))
    assert api.iptables_rules(), "the firewall does not wait"
    assert play(api, "restore", **leave).count("Replace web") == 1
    assert (is_on_the_host(api), docker.may_unshare("web"), client.reaches(API, HIDDEN)) == (False, False, {API})
    assert api.sh("docker inspect -f {{.HostConfig.SecurityOpt}} web") == "[no-new-privileges]"
    assert state_of(api) == before


def test_inspect_names_what_would_gain_and_its_advice_works(api, docker, tmp_path):
    def advice():
        play(api, "inspect", hotpath_inspect_file=str(tmp_path / "found.json"))
        found = json.loads((tmp_path / "found.json").read_text())["hosts"]["api"]
        return {name: one for name, one in found["gains"].items() if name in ("container_network", "netfilter")}

    docker.serve()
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


BACK, CONFINE = {"container_network_state": "original"}, {"seccomp_state": "original"}


@pytest.mark.parametrize(
    ("tool", "runs"),
    [
        ("docker run", [(UNCONFINE, (False, True)), (MOVE | CONFINE, (True, False)), (BACK, (False, False))]),
        (
            "compose",
            [(MOVE, (True, False)), (UNCONFINE, (True, True)), (BACK, (False, True)), (CONFINE, (False, False))],
        ),
    ],
    ids=["docker run", "compose"],
)
def test_a_later_run_for_one_switch_keeps_the_other(api, client, docker, tool, runs):
    if tool == "compose":
        docker.install_compose()
        api.write("/run/shop/compose.yaml", COMPOSE)
        api.write("/run/shop/compose.override.yaml", "services: {web: {environment: {STAGE: production}}}")
        api.sh("cd /run/shop; docker compose up --detach")
        docker.await_listening()
        leave = {
            "hotpath_allow_restart": True,
            "hotpath_recreate_tasks": str(ROOT / "examples/recreate_compose.yml"),
            "compose_services": {"web": {"service": "web", "options": ["--file=/run/shop/compose.yaml"]}},
        }
        assert "--file=/run/shop/compose.override.yaml" in fails(api.play("apply", **MOVE, **leave))
        leave["compose_services"]["web"]["options"] += ["-f", "/run/shop/compose.override.yaml"]
    else:
        docker.serve(PUBLISH, "--security-opt=no-new-privileges")
        leave = docker.recreation(web=[PUBLISH])
    made = "docker inspect -f '{{.HostConfig.NetworkMode}} {{.HostConfig.SecurityOpt}} {{.NetworkSettings.Ports}}' web"
    made += "; docker inspect web | grep -c STAGE || true"
    before = api.sh(made)
    for variables, expected in runs:
        began = api.sh("date +%s.%N")
        play(api, "apply", **variables, **leave)
        assert (is_on_the_host(api), docker.may_unshare("web")) == expected
        assert (client.reaches(API, HIDDEN), len(events_since(api, began, "start"))) == ({API}, 1)
    assert api.sh(made) == before


def test_a_container_that_has_gone_comes_back_as_every_switch_wants_it_and_with_its_own_profile(api, docker):
    api.write("/run/profile.json", '{"defaultAction": "SCMP_ACT_ALLOW"}')
    docker.serve(PUBLISH, "--security-opt=seccomp=/run/profile.json")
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
    docker.serve()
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
    docker.serve()
    fault = f"[Service]\nRestartSec={pause}\nExecStartPre=sh -c 'grep -qs none {docker.FILE} || exit 0; {attempt}'\n"
    api.write("/etc/systemd/system/docker.service.d/test.conf", fault)
    api.sh("systemctl daemon-reload")
    before = state_of(api)
    done = api.play("apply", **MOVE, **OPEN, **HEALTH, **docker.recreation(web=[PUBLISH]))
    assert (outcomes(done), "(container_network, netfilter)" in done.stdout) == ({"undone": "api"}, True)
    assert (is_on_the_host(api), client.reaches(API, HIDDEN), state_of(api)) == (False, {API}, before)


def test_a_failed_health_check_at_the_end_has_all_undone(api, client, docker):
    docker.serve()
    before, leave = state_of(api), docker.recreation(web=[PUBLISH])
    broken = {"hotpath_health_url": "http://127.0.0.1:8080/broken", "hotpath_health_retries": 0}
    done = api.play("apply", **MOVE, **OPEN, **broken, **leave, netfilter_health_url="")
    assert (outcomes(done), "(container_network, netfilter)" in done.stdout) == ({"undone": "api"}, True)
    assert (is_on_the_host(api), client.reaches(API, HIDDEN), state_of(api)) == (False, {API}, before)


def test_a_restore_whose_tasks_publish_nothing_is_not_done(api, docker):
    docker.serve()
    play(api, "apply", **MOVE, **docker.recreation(web=[PUBLISH]))
    assert "0.0.0.0:8080" in fails(api.play("restore", **docker.recreation(web=[])))
    play(api, "restore", **docker.recreation(web=[PUBLISH]))


def test_tasks_that_fail_both_ways_leave_the_journal_and_a_stopped_container_is_not_done(api, client, docker):
    docker.serve()
    leave, broken = docker.recreation(web=[PUBLISH]), docker.recreation(web=[PUBLISH])
    broken["containers_to_run"]["web"]["options"] = ["--no-such-option"]
    assert outcomes(api.play("apply", **MOVE, **broken)) == {"undone": "api"}
    assert client.reaches(API)
    api.switch("container_network", **HOST)
    api.sh("docker rm -f web")
    assert outcomes(api.play("apply", **MOVE, **broken)) == {"failed": "api"}
    assert api.exists("/var/lib/hotpath/container_network.json")
    api.sh(f"docker rm -f web; docker create --name web {PUBLISH} {' '.join(docker.OPTIONS)} lab-api /usr/bin/busybox")
    assert "not running" in fails(api.play("restore", container_network_containers="web", **leave))
    api.sh("docker rm -f web")
    play(api, "restore", container_network_containers="web", **leave)
    assert client.reaches(API)


def test_a_new_container_is_waited_for_and_one_that_does_not_listen_is_a_failure(api, docker):
    docker.serve()
    api.switch("container_network", **HOST)
    start = f"docker rm -f web; docker run -d --name web --network=host {' '.join(docker.OPTIONS)} lab-api"
    api.sh(f"{start} /usr/bin/busybox sh -c '/usr/bin/busybox sleep 8; exec {' '.join(docker.COMMAND)}'")
    assert "8080/tcp" in api.module("container_network", "--check", **HOST)["msg"]
    assert api.switch("container_network", **HOST)["after"]["containers"]["web"]["listens"] == ["8080/tcp", "9090/tcp"]
    api.sh(f"{start} /usr/bin/busybox sleep 600; systemctl start api")
    assert api.fact("container_network")["drifted"], "another program's socket does not count"
    api.sh("systemctl stop api; docker rm -f web")
    play(api, "restore", container_network_containers="web", **docker.recreation(web=[PUBLISH]))


def test_what_would_stop_working_is_refused(api, docker):
    def refusal(*options):
        api.sh("docker rm -f web")
        docker.serve(*options)
        return api.refusal("container_network", **HOST)

    assert "8081" in refusal("--publish=8081:8080")
    assert "net.core.somaxconn" in refusal(PUBLISH, "--sysctl=net.core.somaxconn=999")
    api.sh("docker rm -f web")
    docker.serve("--network=host", "--add-host=host.docker.internal:host-gateway")
    assert "host-gateway: web" in api.refusal("netfilter", state="disabled", accept=OPEN["hotpath_accept"])
    api.sh("docker network create shop")
    docker.run("db", "--network=shop")
    assert "shop with db" in refusal(PUBLISH, "--network=shop")
    docker.run("taker", "--publish=9090:9090")
    assert "9090/tcp" in refusal()
    api.sh("docker rm -f taker; iptables -I DOCKER-USER -s 203.0.113.0/24 -j DROP")
    assert "-A DOCKER-USER -s 203.0.113.0/24 -j DROP" in refusal()
    docker.run("linked", "--link=web")
    assert "linked" in api.refusal("container_network", **HOST)


NATIVE = "nft add table inet own; nft add set inet own ports '{ type inet_service; elements = { 22 }; }'"
NATIVE += "; nft -f - <<E\ntable inet own {\nchain in {\ntype filter hook input priority 0\niif lo accept\n"
NATIVE += "ct state established accept\ntcp dport @ports accept\nmeta l4proto tcp drop\n}\n}\nE"


def test_a_port_that_input_drops_is_refused_until_it_is_allowed(api, client, docker):
    docker.serve()
    for close, allow in [
        (f"iptables -I INPUT -p tcp --dport 22 -j ACCEPT; iptables -D {ALLOW}", f"iptables -A {ALLOW}"),
        ("iptables-nft -A INPUT ! -i lo -p tcp --dport 8080 -j DROP", "iptables-nft -F INPUT"),
        (NATIVE, "nft add element inet own ports { 8080 }"),
    ]:
        api.sh(close)
        try:
            assert client.reaches(API), "a published port bypasses INPUT"
            assert "INPUT" in api.refusal("container_network", **HOST)
        finally:
            api.sh(allow)
    leave = docker.recreation(web=[PUBLISH])
    play(api, "apply", **MOVE, **leave)
    assert (is_on_the_host(api), client.reaches(API, HIDDEN)) == (True, {API})
    play(api, "restore", **leave)


def tune(api, folder, steps, leave):
    """Returns the decision."""
    tuning = LOAD | OPEN | leave | {"hotpath_steps": steps, "hotpath_pairs": 2, "hotpath_keep": "all"}
    play(api, "tune", cwd=folder, container_network_containers="web", **tuning)
    hosts, decision = stored(folder)
    assert [(len(step["samples"]), step["kept"]) for step in hosts["api"]["steps"]] == [(4, True)] * len(steps)
    return decision


def test_tune_measures_the_whole_step_and_apply_takes_its_decision(api, client, docker, tmp_path):
    docker.serve()
    before, leave = state_of(api), docker.recreation(web=[PUBLISH]) | HEALTH
    decision = tune(api, tmp_path, [["container_network", "netfilter"]], leave)
    accepted = decision | {"hotpath_accept": OPEN["hotpath_accept"]}
    for playbook, variables in (("restore", {}), ("apply", accepted), ("restore", {})):
        play(api, playbook, **variables, **leave)
        assert is_on_the_host(api) == (api.iptables_rules() == []) == bool(variables)
        assert client.reaches(API, HIDDEN) == {API}
    assert state_of(api) == before


def test_tune_measures_the_firewall_on_top_of_the_move(api, client, docker, tmp_path):
    docker.serve()
    before, leave = state_of(api), docker.recreation(web=[PUBLISH]) | HEALTH
    decision = tune(api, tmp_path, ["container_network", "netfilter"], leave)
    assert (decision["container_network_state"], decision["netfilter_state"]) == ("host", "disabled")
    assert (is_on_the_host(api), api.iptables_rules(), client.reaches(API, HIDDEN)) == (True, [], {API})
    play(api, "restore", **leave)
    assert (is_on_the_host(api), state_of(api)) == (False, before)


def test_a_kill_at_every_step_loses_nothing(api, docker):
    docker.serve()
    kill_sweep(api, "container_network", HOST, "grep -q 8080/tcp /var/lib/hotpath/container_network.json")
