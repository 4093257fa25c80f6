"""A real Docker daemon, with an image made from the lab host's own nginx and busybox."""

from pathlib import Path

import pytest

from tests.integration.docker.shop import PUBLISH
from tests.lab.ordinary import IMAGE
from tests.support.firewall_trials import wait_until
from tests.support.real_tuning import SHORTEN_FIREWALL

CASES = Path(__file__).parents[3] / "tests/cases/docker"


class Docker:
    # Nested in the lab's container, runc cannot grant capabilities.
    OPTIONS = ("--cap-drop=ALL", "--user=33", "--restart=unless-stopped", "--stop-timeout=1")
    COMMAND = ("/usr/sbin/nginx", "-c", "/etc/nginx/api.conf")
    FILE = "/etc/docker/daemon.json"

    def __init__(self, host):
        self.host = host

    def restart(self):
        self.host.sh("systemctl reset-failed docker docker.socket; systemctl restart docker")

    def run(self, name, *options):
        self.host.sh(" ".join(["docker run -d --name", name, *self.OPTIONS, *options, "lab-api", *self.COMMAND]))

    def await_listening(self, table="tcp6", port=9090):
        """For the container web."""
        sockets = f"cat /proc/$(docker inspect -f {{{{.State.Pid}}}} web)/net/{table}"
        wait_until(lambda: f":{port:04X} " in self.host.sh(sockets))

    def serve(self, *options):
        self.run("web", *options or [PUBLISH])
        self.await_listening()

    def install_compose(self):
        if self.host.infra.run("docker compose version").rc != 0:
            self.host.install("docker-compose")

    def may_unshare(self, name):
        """Docker's profile forbids this call, which otherwise needs no privilege."""
        done = self.host.infra.run(f"docker exec {name} /usr/bin/busybox unshare -U /usr/bin/busybox true")
        assert done.rc == 0 or "Operation not permitted" in done.stderr, done
        return done.rc == 0

    def install(self, case):
        self.host.write(self.FILE, (CASES / f"{case}.json").read_bytes().decode())

    def recreation(self, **network_by_name):
        """The variables that let the role recreate these containers through the shipped example."""
        described = {
            name: {"options": self.OPTIONS, "network": network, "image": "lab-api", "command": self.COMMAND}
            for name, network in network_by_name.items()
        }
        example = Path(__file__).parents[3] / "examples/recreate_container.yml"
        return {"hotpath_allow_restart": True, "hotpath_recreate_tasks": str(example), "containers_to_run": described}


@pytest.fixture(scope="session")
def daemon(api, short_blocklist):
    api.sh("systemctl start docker")
    if not api.sh("docker images -q lab-api"):
        api.sh(IMAGE)
    return Docker(api)


@pytest.fixture
def docker(api, daemon):
    yield daemon
    left = api.sh("ls /var/lib/hotpath 2>/dev/null || true")
    api.sh(f"rm -rf {daemon.FILE} /var/lib/hotpath /etc/systemd/system/docker.service.d; systemctl daemon-reload")
    daemon.restart()
    api.sh("docker ps -aq | xargs -r docker rm -f")
    assert left == ""


@pytest.fixture
def ordinary(api, docker):
    """The API's port is free, and the firewall has no blocklist."""
    api.sh(f"cp /etc/iptables/rules.v4 /run/rules.v4; systemctl stop api; {SHORTEN_FIREWALL}")
    docker.restart()
    yield
    api.sh("""
        docker ps -aq | xargs -r docker rm -f; docker network prune -f; nft delete table inet own 2>/dev/null || true
        cp /run/rules.v4 /etc/iptables/rules.v4; iptables-restore /run/rules.v4; systemctl start api
    """)
