"""The firewall of a host with a real Docker daemon."""

import json
from pathlib import Path

import pytest

CASES = Path(__file__).parents[3] / "tests/cases/docker"
FILE = "/etc/docker/daemon.json"
RISKS = ["open_firewall", "lost_nat", "docker_networking"]
SERVER = "http://192.0.2.1:8081/"
RESTART = "systemctl reset-failed; systemctl restart docker"


def run(api, name, *options):
    # Nested in the lab's container, runc cannot grant capabilities.
    always = "-d --cap-drop=ALL --stop-timeout=0 --restart=unless-stopped"
    api.sh(f"docker run {always} --name {name} {' '.join(options)} lab-web /busybox httpd -f -p 8081")


def play(api, playbook, **variables):
    done = api.play(playbook, **variables)
    assert done.returncode == 0, done.stdout[-5000:]
    return done.stdout


@pytest.fixture(scope="session")
def image(api):
    """Docker's first start also writes under /etc, so it comes before any test's snapshot."""
    api.sh("""
        systemctl start docker; mkdir -p /tmp/web; cp /usr/bin/busybox /tmp/web/; echo hello > /tmp/web/index.html
        tar -C /tmp/web -c . | docker import - lab-web; systemctl stop docker docker.socket
        iptables -t nat -F; iptables -t nat -X; netfilter-persistent start
    """)


@pytest.fixture(autouse=True)
def docker(api, image, undo):
    undo.append(f"""
        rm -f {FILE}; {RESTART}; docker ps -aq | xargs -r docker rm -f; systemctl stop docker docker.socket
    """)


def test_docker_with_host_networking_is_taken_out_of_the_firewall_and_put_back(api, client, api_firewall, every_rule):
    settings = '{\n\t"bip": "198.51.100.1/24",\n\t"icc": false\n}'
    api.write(FILE, settings)
    api.sh(f"{RESTART}; iptables -I DOCKER-USER -s 203.0.113.0/24 -j DROP")
    run(api, "web", "--network=host")
    run(api, "published", "-p 8082:8081")
    api.sh("docker stop published")
    assert api.fact("netfilter")["owners"] == ["Docker"]
    for state in ("nftables", "iptables_nft"):
        assert "managed by Docker" in api.refusal("netfilter", state=state)
    assert "its rules: published." in api.refusal("netfilter", state="disabled", accept=RISKS)
    api.sh("docker rm published")
    assert "add docker_networking" in api.refusal("netfilter", state="disabled", accept=RISKS[:2])
    rules = every_rule()

    # Without a restart in between, the daemon never learns of it.
    assert api.switch("netfilter", state="disabled", accept=RISKS)["pending"]["restart"] == ["docker.service"]
    assert api.fact("netfilter")["pending"]["restart"] == ["docker.service"]
    assert api.switch("netfilter", state="original")["pending"]["restart"] == []
    assert (every_rule(), api.sh(f"cat {FILE}"), api.exists("/var/lib/hotpath")) == (rules, settings, False)

    switch = {"netfilter_state": "disabled", "hotpath_accept": RISKS, "hotpath_allow_restart": True}
    play(api, "apply", **switch, hotpath_health_url="http://127.0.0.1:8081/")
    assert json.loads(api.sh(f"cat {FILE}"))["iptables"] is False
    assert "bridge" not in api.sh("docker network ls")
    assert (every_rule(), api_firewall(), client.reaches(SERVER)) == ([], "open", {SERVER})
    assert "changed=0 " in play(api, "apply", **switch)
    assert "managed by Docker" in api.refusal("netfilter", state="nftables")

    play(api, "restore", hotpath_allow_restart=True)
    assert (every_rule(), api.sh(f"cat {FILE}"), api.exists("/var/lib/hotpath")) == (rules, settings, False)
    run(api, "published", "-p 8082:8081")
    assert client.reaches("http://192.0.2.1:8082/", SERVER, seconds=3) == {"http://192.0.2.1:8082/"}


def test_a_daemon_that_writes_no_rules_blocks_nothing(api, client):
    api.write(FILE, (CASES / "iptables-off.json").read_text())
    api.sh(f"{RESTART}; iptables -t nat -A PREROUTING -p tcp --dport 80 -j REDIRECT --to-ports 8080")
    result = api.switch("netfilter", state="nftables")
    assert (result["before"]["owners"], result["pending"]["restart"]) == ([], [])
    assert client.reaches("http://192.0.2.1/")


def test_a_stopped_daemon_is_not_woken_and_still_counts(api):
    api.sh("systemctl start docker.socket")
    assert api.fact("netfilter")["owners"] == ["Docker"]
    assert "only a running Docker" in api.refusal("netfilter", state="disabled", accept=RISKS)
    assert api.infra.run("systemctl is-active docker").stdout.strip() == "inactive"
