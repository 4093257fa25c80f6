"""What a move to the host's network would open, bypass or break is refused or carried over."""

import json

import pytest

from tests.support import managers
from tests.support.distribution import ROOT
from tests.support.firewall_trials import wait_until
from tests.support.real_host import succeeds
from tests.support.real_tuning import LOAD, SHORTEN_FIREWALL

API, HIDDEN = "http://192.0.2.1:8080/", "http://192.0.2.1:9090/"
PUBLISH = "--publish=8080:8080"
HOST = {"state": "host", "containers": "web"}
MOVE = {"container_network_state": "host", "container_network_containers": "web"}
REMOVAL = ["open_firewall", "lost_nat", "docker_networking"]
COMPOSE = """
services:
  shop:
    container_name: web
    hostname: till
    image: lab-api
    user: "33"
    cap_drop: [ALL]
    stop_grace_period: 1s
    command: [/usr/sbin/nginx, -c, /etc/nginx/api.conf]
    ports: ["8080:8080"]
"""
JAIL = """
[shop]
enabled = true
filter = nginx-http-auth
backend = polling
logpath = /run/shop.log
port = 8080
banaction = iptables-multiport
chain = DOCKER-USER
[sshd]
enabled = false
"""
TWO_PORTS = """
import socket, time
web = socket.create_server(("::", 8080), family=socket.AF_INET6, dualstack_ipv6=True)
tunnel = socket.socket(type=socket.SOCK_DGRAM)
tunnel.bind(("", 51820))
while True:
    with socket.socket(type=socket.SOCK_DGRAM) as question:
        question.bind(("", 0))
        time.sleep(0.05)
"""


@pytest.fixture(autouse=True)
def ordinary(api, docker):
    """The port is free, and the firewall short."""
    api.sh(f"cp /etc/iptables/rules.v4 /run/rules.v4; systemctl stop api; {SHORTEN_FIREWALL}")
    docker.restart()
    yield
    api.sh("""
        docker ps -aq | xargs -r docker rm -f; docker network prune -f
        cp /run/rules.v4 /etc/iptables/rules.v4; iptables-restore /run/rules.v4; systemctl start api
    """)


def await_listening(api, table="tcp6", port=9090):
    wait_until(lambda: f":{port:04X} " in api.sh(f"cat /proc/$(docker inspect -f {{{{.State.Pid}}}} web)/net/{table}"))


def serve(api, docker, *options):
    docker.run("web", *options)
    await_listening(api)


def objection(api, *accept):
    """Empty where the move would go ahead."""
    return api.module("container_network", "--check", **HOST, accept=accept).get("msg", "")


def words(done):
    return " ".join(done.stdout.replace('",\n', " ").replace('"', " ").split())


def test_a_port_on_loopback_opens_with_the_firewall_only_once_that_is_accepted(api, client, docker, tmp_path):
    ports = [PUBLISH, "--publish=127.0.0.1:9090:9090"]
    serve(api, docker, *ports)
    leave, named = docker.recreation(web=ports), "Port 9090/tcp of web, which was published only on 127.0.0.1"
    whole = MOVE | leave | {"netfilter_state": "disabled", "hotpath_accept": REMOVAL}
    before = api.sh("docker inspect -f {{.Id}} web")
    refused = api.play("apply", **whole)
    assert client.reaches(API, HIDDEN) == {API}
    assert (named in words(refused), "add exposed_ports" in words(refused)) == (True, True)
    assert (api.sh("docker inspect -f {{.Id}} web"), api.exists("/var/lib/hotpath")) == (before, False)
    assert named in words(api.play("inspect"))
    steps = {"hotpath_steps": ["container_network", "netfilter"]}
    assert named in words(api.play("tune", "--check", cwd=tmp_path, **LOAD | whole | steps))

    succeeds(api.play("apply", **MOVE, **leave))
    assert named in api.refusal("netfilter", state="disabled", accept=REMOVAL), "also in a later run"
    accepted = whole | {"hotpath_accept": [*REMOVAL, "exposed_ports"]}
    assert named in words(api.play("apply", "--check", "--diff", **accepted))
    succeeds(api.play("apply", **accepted))
    assert client.reaches(API, HIDDEN) == {API, HIDDEN}
    succeeds(api.play("restore", **leave))
    assert client.reaches(API, HIDDEN) == {API}


def native(family, hook, rule):
    return (
        f"nft 'add table {family} own; add chain {family} own c {{ type filter hook {hook} priority 0; }}; "
        f"add rule {family} own c {rule}'",
        f"nft delete table {family} own",
    )


def iptables(table, rule):
    return f"iptables -t {table} -I {rule}", f"iptables -t {table} -D {rule}"


def test_restrictions_on_a_container_are_found_in_every_table_and_hook(api, docker):
    serve(api, docker, PUBLISH)
    bypassed = [
        native("inet", "forward", "iifname docker0 ip daddr 192.0.2.2 drop"),
        native("ip", "postrouting", "oifname docker0 ip saddr 192.0.2.2 drop"),
        iptables("mangle", "FORWARD -s 192.0.2.2 -i eth0 -j DROP"),
        iptables("raw", "PREROUTING -s 172.17.0.0/16 -d 192.0.2.2 -j DROP"),
        iptables("filter", "INPUT -i docker0 -p tcp --dport 22 -j DROP"),
    ]
    kept = [
        iptables("raw", "PREROUTING -s 203.0.113.9 -j DROP"),
        iptables("filter", "INPUT -p tcp --syn --dport 23 -m comment --comment 'two\nlines' -j DROP"),
    ]
    found = {}
    for add, remove in (*bypassed, *kept):
        api.sh(add)
        try:
            message = objection(api)
            found[add] = "bypassed" if "add bypassed_rules" in message else message
        finally:
            api.sh(remove)
    assert found == {**{add: "bypassed" for add, _ in bypassed}, **{add: "" for add, _ in kept}}


def test_a_jail_that_has_banned_nobody_counts_until_it_guards_the_host(api, docker):
    serve(api, docker, PUBLISH)
    api.write("/run/shop.log", "")
    api.write("/etc/fail2ban/jail.d/shop.local", JAIL)
    try:
        managers.install(api, "fail2ban")
        api.sh("systemctl start fail2ban")
        assert "f2b" not in api.sh("iptables-save")
        assert "fail2ban's jail shop" in objection(api)
        api.sh("sed -i s/DOCKER-USER/INPUT/ /etc/fail2ban/jail.d/shop.local; systemctl restart fail2ban")
        assert objection(api) == ""
    finally:
        api.sh("systemctl stop fail2ban; dpkg --purge fail2ban; rm -rf /etc/fail2ban")


def test_a_port_that_only_an_unsaved_rule_closes_counts_until_that_is_saved(api, docker):
    serve(api, docker, PUBLISH)
    api.sh("sed -i 's/--dports 22,8080/&,9090/' /etc/iptables/rules.v4")
    assert "Port 9090/tcp of web, which was not published, becomes reachable at the next boot" in objection(api)
    api.sh("iptables-save > /etc/iptables/rules.v4")
    assert objection(api) == ""


def test_a_high_udp_port_is_named_and_a_passing_question_is_not(api):
    api.write("/run/two_ports.py", TWO_PORTS)
    mounts = "-v /usr:/usr:ro -v /usr/lib:/lib:ro -v /run/two_ports.py:/app.py:ro"
    api.sh(f"docker run -d --name web --cap-drop=ALL --user=33 {PUBLISH} {mounts} lab-api /usr/bin/python3 /app.py")
    await_listening(api, "udp", 51820)
    api.sh("iptables -I INPUT -p udp -j ACCEPT")
    message = objection(api)
    assert "Port 51820/udp of web, which was not published, becomes reachable" in message
    assert message.count("/udp") == 1


def test_a_container_that_was_cut_off_gets_no_way_out_unasked(api, docker):
    api.sh("docker network create --internal sealed")
    serve(api, docker, "--network=sealed")
    message = objection(api, "exposed_ports")
    assert ("internal network sealed" in message, "add bypassed_rules" in message) == (True, True)
    accepted = api.switch("container_network", "--check", **HOST, accept="exposed_ports,bypassed_rules")
    assert "internal network sealed" in " ".join(accepted["gives_up"])


def test_a_service_still_reaches_itself_by_its_names(api):
    def answering():
        ask = "docker exec web /usr/bin/busybox wget -q -T 3 -O /dev/null http://$name:8080/ && echo $name || true"
        return api.sh(f"for name in shop web till; do {ask}; done").split()

    api.sh("docker compose version || dpkg --install /var/cache/shelf/docker-compose/*.deb")
    api.write("/run/named/compose.yaml", COMPOSE)
    api.sh("cd /run/named; docker compose up --detach")
    await_listening(api)
    leave = {
        "hotpath_allow_restart": True,
        "hotpath_recreate_tasks": str(ROOT / "examples/recreate_compose.yml"),
        "compose_services": {"web": {"service": "shop", "options": ["--file=/run/named/compose.yaml"]}},
    }
    assert answering() == ["shop", "web", "till"]
    succeeds(api.play("apply", **MOVE, **leave))
    moved = api.sh("docker inspect -f {{.HostConfig.NetworkMode}} web"), answering()
    succeeds(api.play("restore", **leave))
    assert moved == ("host", ["shop", "web", "till"])
    assert not json.loads(api.sh("docker inspect -f '{{json .HostConfig.ExtraHosts}}' web"))
