"""The firewall of a host with a real Docker daemon."""

import json
import re
from pathlib import Path

import pytest

from plugins.module_utils._system.containers.docker import flags
from tests.support.real_host import fails, outcomes, succeeds

CASES = Path(__file__).parents[3] / "tests/cases/docker"
FILE = "/etc/docker/daemon.json"
RISKS = ["open_firewall", "lost_nat", "docker_networking"]
SERVER = "http://192.0.2.1:8081/"
RESTART = "systemctl reset-failed; systemctl restart docker"


def run(api, name, *options):
    # Nested in the lab's container, runc cannot grant capabilities.
    always = "-d --cap-drop=ALL --stop-timeout=0 --restart=unless-stopped"
    api.sh(f"docker run {always} --name {name} {' '.join(options)} lab-web /busybox httpd -f -p 8081")


@pytest.fixture(scope="session")
def image(api, short_blocklist):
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
        assert "by Docker" in api.refusal("netfilter", state=state)
    assert "rules: published." in api.refusal("netfilter", state="disabled", accept=RISKS)
    api.sh("docker rm published")
    assert "docker_networking" in api.refusal("netfilter", state="disabled", accept=RISKS[:2])
    rules = every_rule()

    # Without a restart in between, the daemon never learns of it.
    assert api.switch("netfilter", state="disabled", accept=RISKS)["pending"]["restart"] == ["docker.service"]
    assert api.fact("netfilter")["pending"]["restart"] == ["docker.service"]
    assert api.switch("netfilter", state="original")["pending"]["restart"] == []
    assert (every_rule(), api.sh(f"cat {FILE}"), api.exists("/var/lib/hotpath")) == (rules, settings, False)

    switch = {"netfilter_state": "disabled", "hotpath_accept": RISKS, "hotpath_allow_restart": True}
    succeeds(api.play("apply", **switch, hotpath_health_url="http://127.0.0.1:8081/"))
    assert json.loads(api.sh(f"cat {FILE}"))["iptables"] is False
    assert "bridge" not in api.sh("docker network ls")
    assert (every_rule(), api_firewall(), client.reaches(SERVER)) == ([], "open", {SERVER})
    assert api.sh("sysctl -n net.ipv4.ip_forward") == "0"
    assert "changed=0 " in succeeds(api.play("apply", **switch))
    assert "by Docker" in api.refusal("netfilter", state="nftables")

    succeeds(api.play("restore", hotpath_allow_restart=True))
    assert (every_rule(), api.sh(f"cat {FILE}"), api.exists("/var/lib/hotpath")) == (rules, settings, False)
    run(api, "published", "-p 8082:8081")
    assert client.reaches("http://192.0.2.1:8082/", SERVER, seconds=3) == {"http://192.0.2.1:8082/"}


def test_a_network_like_composes_outlives_the_default_bridge_and_gets_its_rules_back(api, client, undo):
    """The owner's runtimes, from a flag and from the file, stand in the way of neither restart."""
    unit, published = "/etc/systemd/system/docker.service.d", "http://192.0.2.1:8082/"
    undo.append(f"docker rm -f shop; docker network rm shop; rm -r {unit}; systemctl daemon-reload")
    api.write(f"{unit}/runtime.conf", "[Service]\nExecStart=\nExecStart=dockerd -H fd:// --add-runtime=b=/bin/true\n")
    api.write(FILE, '{"runtimes": {"a": {"path": "/bin/true"}}}')
    api.sh(f"systemctl daemon-reload; {RESTART}; docker network create shop")
    assert "Compose" in api.refusal("netfilter", state="disabled", accept=RISKS[:2])
    succeeds(api.play("apply", netfilter_state="disabled", hotpath_accept=RISKS, hotpath_allow_restart=True))
    run(api, "shop", "--network=shop", "-p 8082:8081")
    assert client.reaches(published, seconds=3) == {published}
    assert "MASQUERADE" not in api.sh("iptables -t nat -S")

    succeeds(api.play("restore", hotpath_allow_restart=True))
    subnet = api.sh("docker network inspect -f '{{(index .IPAM.Config 0).Subnet}}' shop")
    assert any(subnet in rule and "MASQUERADE" in rule for rule in api.sh("iptables -t nat -S").splitlines())
    assert (client.reaches(published, seconds=3), api.exists("/var/lib/hotpath")) == ({published}, False)


def test_a_flag_clashes_with_a_key_exactly_where_the_daemon_says_so(api):
    """Each flag of the daemon, beside each key that its name suggests."""
    values = ["1", "a=1", "nofile=1", "a=b=c", "192.0.2.1", "http://a", "tcp://a", "base=10.0.0.0/8,size=24", "text"]
    names = set(re.findall(r"(?m)^ {2,6}(?:-\w, )?--([\w-]+)", api.sh("dockerd --help")))
    names -= {"help", "version", "validate", "config-file"}
    odd = {"add-runtime": "runtimes", "insecure-registry": "insecure-registries"}
    pairs = [(name, key) for name in sorted(names) for key in ([odd[name]] if name in odd else [name, f"{name}s"])]
    script = f"""
        while read -r name key; do
            echo "{{\\"$key\\": \\"\\"}}" > /tmp/keys.json
            for value in {" ".join(values)}; do
                said=$(dockerd --validate --config-file=/tmp/keys.json "--$name=$value" 2>&1 | head -n 1)
                case $said in *"invalid argument"*) ;; *) break ;; esac
            done
            echo "$name $key $said"
        done < /tmp/pairs
    """
    api.write("/tmp/pairs", "".join(f"{name} {key}\n" for name, key in pairs))
    answers = [line.split(" ", 2) for line in api.sh(script).splitlines()]
    clashing = {name: key for name, key, said in answers if "both as a flag" in said}
    assert names - set(clashing) == {"add-runtime"}
    for name, key in {**odd, **clashing}.items():
        assert flags.clashes({name: [""]}, {key: ""}) == [key] * (name in clashing)


def test_a_daemon_that_writes_no_rules_blocks_nothing(api, client):
    api.write(FILE, (CASES / "iptables-off.json").read_text())
    api.sh(f"{RESTART}; iptables -t nat -A PREROUTING -p tcp --dport 80 -j REDIRECT --to-ports 8080")
    result = api.switch("netfilter", state="nftables", accept="unsaved_rules")
    assert (result["before"]["owners"], result["pending"]["restart"]) == ([], [])
    assert client.reaches("http://192.0.2.1/")


def test_a_stopped_daemon_is_not_woken_and_still_counts(api):
    api.sh("systemctl start docker.socket")
    assert api.fact("netfilter")["owners"] == ["Docker"]
    assert "running Docker" in api.refusal("netfilter", state="disabled", accept=RISKS)
    assert api.infra.run("systemctl is-active docker").stdout.strip() == "inactive"


def test_a_restore_spares_containers_and_waits_for_the_bridge(api, api_firewall):
    """Also what stands in the way of the switch: a name server on the bridge, and tables of the nftables back end."""
    api.write(FILE, (CASES / "dns-on-the-bridge.json").read_text())
    api.sh(RESTART)
    run(api, "web", "--network=host", "--env=DB=postgres://me:secret@172.19.0.1/shop")
    refusal = api.refusal("netfilter", state="disabled", accept=RISKS)
    assert (f"{FILE} (172.19.0.1)" in refusal, "web (172.19.0.1)" in refusal) == (True, True)
    assert "secret" not in refusal
    api.write(FILE, '{"dns": ["127.0.0.1"]}')
    api.sh(f"docker rm -f web; {RESTART}; nft add table ip docker-bridges; nft add chain ip docker-bridges forward")
    run(api, "web", "--network=host")
    succeeds(api.play("apply", netfilter_state="disabled", hotpath_accept=RISKS, hotpath_allow_restart=True))
    assert "docker-bridges" not in api.sh("nft list tables")

    api.sh("docker run -d --rm --cap-drop=ALL --stop-timeout=0 --name job --network=host lab-web /busybox sleep 3600")
    assert "down: job" in fails(api.play("restore", hotpath_allow_restart=True))
    assert (set(api.sh("docker ps --format {{.Names}}").split()), api_firewall()) == ({"job", "web"}, "guarded")

    # From here on the containers outlive the daemon, which then makes no bridge.
    api.write(FILE, '{"dns": ["127.0.0.1"], "live-restore": true}')
    api.sh("systemctl reload docker; until docker info | grep -q 'Live Restore Enabled: true'; do sleep 0.2; done")
    done = api.play("restore", hotpath_allow_restart=True)
    assert (outcomes(done), "reboot" in done.stdout, "job, web" in fails(done)) == ({"pending": "api"}, True, True)
    assert "bridge" not in api.sh("docker network ls")
    api.sh(f"docker stop job web; {RESTART}; docker start web")
    succeeds(api.play("restore"))
    assert ("bridge" in api.sh("docker network ls"), api.exists("/var/lib/hotpath")) == (True, False)


@pytest.mark.parametrize("restarts", [False, True])
def test_an_edit_of_the_saved_rules_takes_effect_beside_dockers_rules(api, client, undo, every_rule, restarts):
    saved, opening = "/etc/iptables/rules.v4", "-A INPUT -p tcp -m tcp --dport 8081 -j ACCEPT"
    undo.append(f"mv /root/earlier {saved}")
    api.sh(f"cp -p {saved} /root/earlier; sed -i '/^COMMIT/i {opening}' {saved}; netfilter-persistent start; {RESTART}")
    run(api, "web", "--network=host")
    api.sh("iptables -I INPUT -s 203.0.113.7 -j DROP")
    rules = every_rule()
    assert client.reaches(SERVER) == {SERVER}
    api.switch("netfilter", state="disabled", accept=RISKS)
    if restarts:
        api.sh(RESTART)
    api.sh(f"sed -i '/--dport 8081/d' {saved}")
    succeeds(api.play("restore", hotpath_allow_restart=restarts))
    assert every_rule() == [one for one in rules if opening not in one]
    assert (client.reaches(SERVER, seconds=2), api.exists("/var/lib/hotpath")) == (set(), False)
