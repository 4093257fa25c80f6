"""What a move to the host's network would open, bypass or break is refused or carried over."""

import json

import pytest

from tests.integration.docker.shop import API, HIDDEN, HOST, MOVE, PUBLISH
from tests.support.distribution import ROOT
from tests.support.real_host import succeeds

pytestmark = pytest.mark.usefixtures("ordinary")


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


def objection(api, *accept):
    """Empty where the move would go ahead."""
    return api.module("container_network", "--check", **HOST, accept=accept).get("msg", "")


def test_a_port_on_loopback_stays_closed_without_the_firewall(api, client, docker):
    ports = ["--publish=192.0.2.1:8080:8080", "--publish=127.0.0.1:9090:9090"]
    docker.serve(*ports)
    leave, others = docker.recreation(web=ports), [HIDDEN, "http://[2001:db8::1]:8080/"]
    succeeds(api.play("apply", **MOVE, **leave, netfilter_state="disabled", hotpath_accept=REMOVAL))
    assert (api.iptables_rules(), client.reaches(API, *others)) == ([], {API})
    assert api.reaches("http://127.0.0.1:9090/")
    succeeds(api.play("restore", **leave))
    assert client.reaches(API, *others) == {API}


def test_where_no_rule_of_ours_closes_a_port_the_firewall_goes_only_once_that_is_accepted(api, client, docker):
    """Its owner has put it on the host's network with a further port."""
    docker.serve()
    succeeds(api.play("apply", **MOVE, **docker.recreation(web=[PUBLISH])))
    api.sh("docker rm -f web")
    docker.serve("--network=host")
    api.sh("docker exec -d web /usr/bin/busybox httpd -f -p 7000; sleep 1")
    message = api.refusal("netfilter", state="disabled", accept=REMOVAL)
    assert ("7000/tcp" in message, "9090/tcp" in message, "exposed_ports" in message) == (True, False, True)
    succeeds(api.play("restore", **docker.recreation(web=[PUBLISH])))


def native(family, hook, rule):
    return (
        f"nft 'add table {family} own; add chain {family} own c {{ type filter hook {hook} priority 0; }}; "
        f"add rule {family} own c {rule}'",
        f"nft delete table {family} own",
    )


def iptables(table, rule):
    return f"iptables -t {table} -I {rule}", f"iptables -t {table} -D {rule}"


def test_restrictions_on_a_container_are_found_in_every_table_and_hook(api, docker):
    docker.serve(PUBLISH)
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
            found[add] = "bypassed" if "bypassed_rules" in message else message
        finally:
            api.sh(remove)
    assert found == {**{add: "bypassed" for add, dummy in bypassed}, **{add: "" for add, dummy in kept}}


def test_a_jail_that_has_banned_nobody_counts_until_it_guards_the_host(api, docker):
    docker.serve(PUBLISH)
    api.write("/run/shop.log", "")
    api.write("/etc/fail2ban/jail.d/shop.local", JAIL)
    try:
        api.install("fail2ban")
        api.sh("systemctl start fail2ban")
        assert "f2b" not in api.sh("iptables-save")
        assert "jail shop" in objection(api)
        api.sh("sed -i s/DOCKER-USER/INPUT/ /etc/fail2ban/jail.d/shop.local; systemctl restart fail2ban")
        assert objection(api) == ""
    finally:
        api.sh("systemctl stop fail2ban; dpkg --purge fail2ban; rm -rf /etc/fail2ban")


def test_without_nft_a_private_port_needs_the_risk(api, docker):
    docker.serve(PUBLISH)
    api.sh("iptables -I INPUT -p tcp --dport 9090 -j ACCEPT; mv /usr/sbin/nft /usr/sbin/hidden")
    try:
        message = objection(api)
    finally:
        api.sh("mv /usr/sbin/hidden /usr/sbin/nft")
    assert ("9090/tcp" in message, "exposed_ports" in message, "Install nftables" in message) == (True, True, True)
    assert objection(api) == ""


def test_a_high_udp_port_is_named_and_a_passing_question_is_not(api, docker):
    api.write("/run/two_ports.py", TWO_PORTS)
    mounts = "-v /usr:/usr:ro -v /usr/lib:/lib:ro -v /run/two_ports.py:/app.py:ro"
    api.sh(f"docker run -d --name web --cap-drop=ALL --user=33 {PUBLISH} {mounts} lab-api /usr/bin/python3 /app.py")
    docker.await_listening("udp", 51820)
    api.sh("iptables -I INPUT -p udp -j ACCEPT")
    (told,) = (one for one in api.switch("container_network", "--check", **HOST)["gives_up"] if "/udp" in one)
    assert ("51820/udp" in told, "stays closed" in told) == (True, True)


def test_a_container_that_was_cut_off_gets_no_way_out_unasked(api, docker):
    api.sh("docker network create --internal sealed")
    docker.serve("--network=sealed")
    message = objection(api)
    assert ("sealed" in message, "bypassed_rules" in message) == (True, True)
    accepted = api.switch("container_network", "--check", **HOST, accept="bypassed_rules")
    assert "sealed" in " ".join(accepted["gives_up"])


def test_a_service_still_reaches_itself_by_its_names(api, docker):
    def answering():
        ask = "docker exec web /usr/bin/busybox wget -q -T 3 -O /dev/null http://$name:8080/ && echo $name || true"
        return api.sh(f"for name in shop web till; do {ask}; done").split()

    docker.install_compose()
    api.write("/run/named/compose.yaml", COMPOSE)
    api.sh("cd /run/named; docker compose up --detach")
    docker.await_listening()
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
