"""container_forwarding with a real Docker, and real packets."""

import contextlib
import json

import pytest

from tests.lab.ordinary import UP, UP_BEHIND_THE_HOST
from tests.support import managers, stacks
from tests.support.faults import kill_sweep
from tests.support.firewall_trials import wait_until
from tests.support.real_host import fails, outcomes
from tests.support.real_tuning import LOAD, stored
from tests.support.stacks import FRONT, calls, play, state_of

NAME, FILTER, PROXY = "container_forwarding", "no_bridge_filter", "no_userland_proxy"
SYSCTL = "/proc/sys/net/bridge/bridge-nf-call-iptables"
RUN = "docker run -d --restart always --cap-drop ALL -u 33 --stop-timeout 1"
IDLE = "lab-api /usr/bin/busybox sleep 9999"


def direct(*features, **more):
    return {f"{NAME}_state": "direct", f"{NAME}_features": features, "hotpath_allow_restart": True, **more}


def is_filtered(api):
    """Whether a rule sees a packet from the app to the database."""
    rule = "DOCKER-USER -p tcp --dport 5432 -j REJECT"
    api.sh(f"iptables -I {rule}")
    try:
        ask = "/usr/bin/busybox sh -c 'echo ? | /usr/bin/busybox nc -w 2 database 5432'"
        return "400" not in api.infra.run(f"docker exec shop-app-1 {ask}").stdout
    finally:
        api.sh(f"iptables -D {rule}")


def kernel_of(api):
    return api.sh(
        f"cat {SYSCTL}; grep -l 1 /proc/sys/net/ipv4/conf/*/route_localnet || true; pgrep -c docker-proxy || true"
    )


@contextlib.contextmanager
def no_request_fails(client):
    service = "systemd-run --quiet --unit load -p KillSignal=SIGINT -p StandardOutput=truncate:/run/load"
    client.sh(f"{service} wrk -t1 -c8 -d900 {FRONT}")
    yield
    printed = client.sh("systemctl stop load; cat /run/load")
    assert ("requests in" in printed, "Non-2xx" in printed, "Socket errors" in printed) == (True, False, False), printed


def test_the_filter_goes_and_returns_under_traffic_and_stays_off_through_a_restart_and_a_boot(api, client, tmp_path):
    stacks.start()
    gain = stacks.inspected(api, tmp_path)[1]["gains"][NAME]
    assert (gain["options"], gain["accept"], is_filtered(api)) == ({"features": [FILTER]}, [], True)
    # A connection whose tracking had fallen behind would hang here once the filter is back.
    api.sh("iptables -I DOCKER-USER -m conntrack --ctstate INVALID -j DROP")
    before, containers = state_of(api), api.sh("docker inspect -f '{{.Id}} {{.State.Pid}}' $(docker ps -q)")
    with no_request_fails(client):
        play(api, "apply", **direct(FILTER))
        assert (is_filtered(api), "changed=0" in play(api, "apply", **direct(FILTER))) == (False, True)
        play(api, "restore")
        assert (is_filtered(api), state_of(api)) == (True, before)
        assert api.sh("iptables -vxnL DOCKER-USER | awk '/INVALID/ {print $1}'") == "0"
    assert api.sh("docker inspect -f '{{.Id}} {{.State.Pid}}' $(docker ps -q)") == containers

    play(api, "apply", **direct(FILTER))
    for interrupt in (
        lambda: api.sh(f"echo 1 > {SYSCTL}; systemctl restart docker"),
        lambda: (api.sh(f"echo 1 > {SYSCTL}"), stacks.reboot(api)),
    ):
        interrupt()
        wait_until(lambda: client.reaches(FRONT))
        assert (is_filtered(api), api.fact(NAME)["drifted"]) == (False, False)
    api.sh("iptables -I DOCKER-USER -p tcp --dport 5432 -j DROP")
    assert "--dport 5432" in api.fact(NAME)["problems"][0], "a rule that is not in force is drift"
    api.sh("iptables -D DOCKER-USER 1; docker network create -o com.docker.network.bridge.enable_icc=false apart")
    api.sh("systemctl restart docker")
    assert (api.sh(f"cat {SYSCTL}"), api.fact(NAME)["drifted"]) == ("1", True), "Docker has the last word"
    play(api, "restore")
    assert state_of(api) == before


def test_whatever_needs_the_filter_is_refused_and_a_rule_for_outsiders_is_not(api):
    stacks.start()
    native = "nft add table ip own; nft add chain ip own last '{ type filter hook forward priority 10; }'"
    for make, undo, cause in [
        ("iptables -I DOCKER-USER -p tcp --dport 5432 -j DROP", "iptables -D DOCKER-USER 1", "--dport 5432"),
        ("iptables -t mangle -A FORWARD -d 172.18.0.0/24 -j DROP", "iptables -t mangle -F", "-t mangle"),
        ("iptables-nft -t raw -A PREROUTING -p udp -j DROP", "iptables-nft -t raw -F", "-t raw"),
        (
            "iptables -t nat -A PREROUTING -d 192.0.2.9 -j DNAT --to 172.18.0.2",
            "iptables -t nat -D PREROUTING 2",
            "DNAT",
        ),
        (f"{native}; nft add rule ip own last tcp dport 3000 reject", "nft delete table ip own", "ip own last"),
        (
            "docker network create -o com.docker.network.bridge.enable_icc=false apart",
            "docker network rm apart",
            "apart",
        ),
        ("ip link add cni0 type bridge; ip link add pod master cni0 type veth", "ip link del pod", "cni0"),
    ]:
        api.sh(make)
        assert cause in api.refusal(NAME, state="direct", features=FILTER)
        api.sh(undo)
    api.sh("iptables -I DOCKER-USER -s 203.0.113.0/24 -j DROP; iptables -I DOCKER-USER -i eth0 -p udp -j DROP")
    assert api.switch(NAME, "--check", state="direct", features=FILTER)["changed"]


@pytest.mark.parametrize("manager", [managers.ufw, managers.firewalld], ids=["ufw", "firewalld"])
def test_both_features_work_behind_a_firewall_manager(api, client, manager):
    stacks.start(UP_BEHIND_THE_HOST)
    api.sh(f"systemctl stop docker docker.socket; {managers.BARE}")
    manager(api)
    api.sh("systemctl start docker")
    for playbook, variables in (("apply", direct(FILTER, PROXY)), ("restore", {"hotpath_allow_restart": True})):
        play(api, playbook, **variables, hotpath_health_url="http://127.0.0.1:8080/")
        client.sh(f"curl -sf -X PUT -d socks {FRONT}orders/1")


SPOOF = """
    ip rule | grep -q dport && exit
    for port in 3000 7000; do ip rule add priority 1 ipproto tcp dport $port table 100; done
    ip rule add priority 2 table local; ip rule del priority 0
    ip route add 127.0.0.1/32 via {gateway} src $(ip -4 -br address show eth0 | grep -oP '[0-9.]+(?=/)') table 100
    for key in route_localnet accept_local; do sysctl -qw net.ipv4.conf.all.$key=1; done
"""


def test_without_the_proxy_loopback_stays_private_through_a_boot_and_all_comes_back(api, client, tmp_path):
    stacks.start(stacks.NO_FIREWALL + UP_BEHIND_THE_HOST)
    gain = stacks.inspected(api, tmp_path)[1]["gains"][NAME]
    assert (gain["options"], gain["accept"]) == ({}, []), "both features apply"
    before = state_of(api), kernel_of(api)
    api.sh(f"{RUN} --name spy {IDLE}; systemd-run --quiet --unit private busybox httpd -f -p 127.0.0.1:7000 -h /etc")
    visits = ["http://127.0.0.1:3000/", "http://127.0.0.1:7000/group"]

    def reached_by_neighbours():
        """Each sends its packets for 127.0.0.1 to the host: one on the network, and one in a container."""
        spy = "nsenter -n -t $(docker inspect -f {{.State.Pid}} spy)"
        api.infra.run(f"{spy} sh -c %s", SPOOF.format(gateway="172.17.0.1"))
        client.infra.run(SPOOF.format(gateway="192.0.2.1"))
        return client.reaches(*visits) | api.reaches(*visits, prefix=spy)

    done = api.play("apply", **direct(PROXY) | {"hotpath_allow_restart": False})
    assert (outcomes(done), kernel_of(api)) == ({"pending": "api"}, before[1])
    api.sh(f"docker run -d --name job --cap-drop ALL --stop-timeout 1 {IDLE}")
    assert "stopped_containers" in fails(api.play("apply", **direct(PROXY)))
    api.sh("docker rm -f job")
    play(api, "apply", **direct(PROXY, FILTER))
    assert (api.sh("pgrep -c docker-proxy || true"), api.reaches(*visits), client.reaches(FRONT)) == (
        "0",
        {*visits},
        {FRONT},
    )
    assert reached_by_neighbours() == set()
    api.sh("nft flush chain inet hotpath_container_forwarding guard")
    assert reached_by_neighbours() == {*visits}, "it is our rule that keeps them out"

    stacks.reboot(api)
    wait_until(lambda: client.reaches(FRONT))
    fact = api.fact(NAME)
    assert (fact["proxies"], fact["bridge_filter"], fact["drifted"], reached_by_neighbours()) == (
        0,
        False,
        False,
        set(),
    )
    assert "docker.service" in fails(api.play("restore"))
    assert (is_filtered(api), reached_by_neighbours()) == (True, set())
    play(api, "restore", hotpath_allow_restart=True)
    wait_until(lambda: client.reaches(FRONT))
    assert (state_of(api), kernel_of(api)) == before


def test_with_live_restore_the_proxy_goes_and_returns_under_the_same_containers(api, client):
    stacks.start(
        f"""echo '{{"live-restore": true}}' > /etc/docker/daemon.json; systemctl restart docker; {UP_BEHIND_THE_HOST}"""
    )
    before, pids = (state_of(api), kernel_of(api)), api.sh("docker inspect -f {{.State.Pid}} $(docker ps -q)")
    health = {"hotpath_health_url": "http://127.0.0.1:8080/", "hotpath_allow_restart": True}
    play(api, "apply", **direct(PROXY) | health)
    assert (api.sh("pgrep -c docker-proxy || true"), client.reaches(FRONT)) == ("0", {FRONT})
    play(api, "restore", **health)
    assert ((state_of(api), kernel_of(api)), api.sh("docker inspect -f {{.State.Pid}} $(docker ps -q)")) == (
        before,
        pids,
    )


def test_features_that_conflict_are_candidates_and_each_caller_keeps_its_way(api, client, tmp_path):
    stacks.start(f"""
        cd /srv/shop; echo 'services: {{app: {{ports: ["127.0.0.1:3000:3000"]}}}}' > compose.override.yaml; {UP}
    """)
    assert "{name: no_bridge_filter" in api.refusal(NAME, state="direct", accept="lost_ipv6")
    printed, found = stacks.inspected(api, tmp_path)
    assert found["gains"][NAME]["candidates"] == [{"features": [FILTER]}, {"features": [PROXY]}]
    steps = [{"name": one, f"{NAME}_features": [one]} for one in (FILTER, PROXY)]
    assert all(f"- {json.dumps(step)}".replace('"', "") in printed for step in steps)

    assert "lost_ipv6" in api.refusal(NAME, state="direct", features=PROXY)
    for feature in (FILTER, PROXY, FILTER):
        play(api, "apply", **direct(feature), hotpath_accept="lost_ipv6", hotpath_health_url="http://127.0.0.1:8080/")
        assert (calls(api, "shop-app-1", FRONT), is_filtered(api)) == (True, feature == PROXY)
        assert bool(client.reaches("http://[2001:db8::1]:8080/")) == (feature == FILTER)
    api.sh(f"{RUN} --name outsider {IDLE}")
    assert "outsider to port 8080 of shop-proxy-1" in api.refusal(
        NAME, state="direct", features=PROXY, accept="lost_ipv6"
    )


@pytest.mark.parametrize(
    ("up", "feature", "is_alternated"), [(UP, FILTER, True), (UP_BEHIND_THE_HOST, PROXY, False)], ids=[FILTER, PROXY]
)
def test_tune_keeps_a_gain(api, tmp_path, up, feature, is_alternated):
    stacks.start(up)
    before = state_of(api), kernel_of(api)
    tuning = {"hotpath_steps": NAME, "hotpath_objective": "cpu", "benchmark_duration": 3, **direct(feature)}
    print(play(api, "tune", cwd=tmp_path, **LOAD | tuning, hotpath_health_url="http://127.0.0.1:8080/")[-3000:])
    hosts, decision = stored(tmp_path)
    (step,) = hosts["api"]["steps"]
    assert (step["verdict"], decision[f"{NAME}_features"]) == ("faster", [feature])
    assert (step["alternation"] and step["alternation"]["problem"]) == ("" if is_alternated else None)
    play(api, "restore", hotpath_allow_restart=True)
    assert (state_of(api), kernel_of(api)) == before


def test_a_kill_at_every_step_of_the_proxys_change_loses_nothing(api):
    """With one network, since Docker writes the rules of several in any order."""
    stacks.start(f"{RUN} -p 127.0.0.1:3000:3000 {IDLE}; systemctl restart docker")
    switched = "grep -q userland-proxy /etc/docker/daemon.json && nft list table inet hotpath_container_forwarding"
    kill_sweep(api, NAME, {"state": "direct", "features": [PROXY]}, switched, ends_after_restart=True)
