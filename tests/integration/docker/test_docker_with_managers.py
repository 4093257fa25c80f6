"""The demo's server behind the real ufw and firewalld. It comes last, because each test starts the lab anew."""

import pytest
import yaml

from tests.integration.docker.shop import API, HIDDEN
from tests.lab import ordinary
from tests.support import managers, real_host
from tests.support.distribution import ROOT
from tests.support.real_host import succeeds

DEMO = yaml.safe_load((ROOT / "tests/lab/demo-container.yml").read_text())
SET_UPS = {
    "ufw": ("ufw allow 22/tcp; ufw --force enable", "ufw allow 8080/tcp"),
    "firewalld": ("systemctl start firewalld", "firewall-cmd --permanent --add-port 8080/tcp; firewall-cmd --reload"),
}


@pytest.mark.parametrize("manager", SET_UPS)
def test_the_port_must_be_allowed_and_then_the_whole_step_goes_and_comes_back(api, client, manager):
    real_host.start_anew()
    ordinary.prepare()
    start, allow = SET_UPS[manager]
    api.sh(f"systemctl stop docker docker.socket; {managers.BARE}")
    api.install(manager)
    api.sh(f"{start}; systemctl start docker")
    assert client.reaches(API, HIDDEN, seconds=3) == {API}, "a published port bypasses it"
    assert "INPUT" in api.refusal("container_network", state="host", containers="api")

    api.sh(allow)
    for playbook, variables, mode, reached in [
        ("apply", {"container_network_state": "host", "netfilter_state": ""}, "host", {API}),
        ("apply", {"container_network_state": "host"}, "host", {API, HIDDEN}),
        ("restore", {}, "bridge", {API}),
    ]:
        succeeds(api.play(playbook, cwd=ROOT, **DEMO | variables))
        assert api.sh("docker inspect -f {{.HostConfig.NetworkMode}} api") == mode
        assert client.reaches(API, HIDDEN) == reached
