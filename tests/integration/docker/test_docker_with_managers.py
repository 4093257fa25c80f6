"""The demo's server behind the real ufw and firewalld. It comes last, because each test starts the lab anew."""

import pytest
import yaml

from tests.integration.docker.shop import API
from tests.lab import ordinary
from tests.support import managers, real_host
from tests.support.distribution import ROOT
from tests.support.real_host import succeeds

DEMO = yaml.safe_load((ROOT / "tests/lab/demo-container.yml").read_text())
PRIVATE = "http://192.0.2.1:3000/"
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
    api.sh(f"{start}; systemctl start docker; {ordinary.UP}")
    assert client.reaches(API, PRIVATE, seconds=3) == {API}, "a published port bypasses it"
    assert "INPUT" in api.refusal("container_network", state="host", projects="shop")

    api.sh(allow)
    for playbook, variables, mode in [
        ("apply", {"container_network_state": "host", "netfilter_state": ""}, "host"),
        ("apply", {"container_network_state": "host"}, "host"),
        ("restore", {}, "shop_default"),
    ]:
        succeeds(api.play(playbook, cwd=ROOT, **DEMO | variables))
        assert api.sh("docker inspect -f {{.HostConfig.NetworkMode}} shop-app-1") == mode
        assert client.reaches(API, PRIVATE) == {API}
        has_firewall = variables != {"container_network_state": "host"}
        assert ("dport" in api.sh("nft list ruleset | grep -w 22 || true")) == has_firewall
