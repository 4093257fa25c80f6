"""systemd 247 and 252, and Docker 20.10 with the first Compose."""

import pytest

from tests.lab import ordinary
from tests.support import stacks
from tests.support.firewall_trials import wait_until
from tests.support.real_host import outcomes, words
from tests.support.real_tuning import TUNING, stored
from tests.support.stacks import FRONT, RECREATE, on_the_host, play, state_of

FIRST_COMPOSE = "echo 'version: \"3.4\"' >> compose.yaml; docker-compose --file compose.yaml"
ORDER = f"{FRONT}orders/1"
PRIVATE = ["http://192.0.2.1:3000/", "http://192.0.2.1:5432/orders/1"]


@pytest.fixture
def shop(api, client):
    ordinary.prepare(ordinary.UP.replace("docker compose", FIRST_COMPOSE))
    client.sh(f"curl -sf -X PUT -d socks {ORDER}")
    return set(api.sh("docker ps --format {{.Names}}").split())


def is_well(client):
    return client.infra.run(f"curl -sfm 3 {ORDER}").stdout == "socks" and not client.reaches(*PRIVATE)


def modes(api):
    pids = "$(docker inspect -f {{.State.Pid}} $(docker ps -q))"
    return set(api.sh(f"for pid in {pids}; do sed -n 's/^Seccomp:\\t//p' /proc/$pid/status; done").split())


def test_a_service_is_watched_tuned_and_restored(api, client, tmp_path):
    found = api.snapshot()
    client.sh(f"systemd-run --quiet --unit load wrk -t1 -c8 -d60 {FRONT}")
    assert "api.service" in words(play(api, "inspect", cwd=tmp_path, hotpath_watch_seconds=5))
    client.sh("systemctl stop load || true")
    play(api, "tune", cwd=tmp_path, **TUNING | {"hotpath_alternate_seconds": 20, "hotpath_keep": "all"})
    seccomp, netfilter = stored(tmp_path)[0]["api"]["steps"]
    assert (len(seccomp["samples"]), netfilter["alternation"]["problem"]) == (4, "")
    assert (api.seccomp_modes(), api.iptables_rules()) == ({"0"}, [])
    assert outcomes(api.play("restore", hotpath_allow_restart=True)) == {"done": "api"}
    assert (api.seccomp_modes(), api.snapshot()) == ({"2"}, found)


def test_a_project_loses_its_filters_its_network_and_the_firewall_and_gets_them_back(api, client, shop):
    found, rules = state_of(api), sorted(api.iptables_rules())
    assert "23.0" in api.refusal("seccomp", state="disabled", engines="docker")
    asked = {"container_network_state": "host", "container_network_projects": "shop"}
    asked |= {"seccomp_state": "disabled", "seccomp_containers": sorted(shop)}
    asked |= {"netfilter_state": "disabled", "hotpath_accept": ["open_firewall", "lost_nat", "docker_networking"]}
    assert outcomes(api.play("apply", **asked, **RECREATE)) == {"done": "api"}
    assert (on_the_host(api), modes(api), api.iptables_rules(), is_well(client)) == (shop, {"0"}, [], True)
    stacks.reboot(api)
    wait_until(lambda: client.reaches(ORDER))
    assert (is_well(client), "changed=0" in play(api, "apply", **asked, **RECREATE)) == (True, True)
    assert outcomes(api.play("restore", **RECREATE)) == {"done": "api"}
    assert (on_the_host(api), modes(api), is_well(client)) == (set(), {"2"}, True)
    assert (state_of(api), sorted(api.iptables_rules())) == (found, rules)


@pytest.mark.parametrize(
    ("feature", "look", "off"),
    [
        ("no_bridge_filter", "cat /proc/sys/net/bridge/bridge-nf-call-iptables", "0"),
        ("no_userland_proxy", "pgrep -c docker-proxy || true", "0"),
    ],
    ids=["filter", "proxy"],
)
def test_forwarding_goes_direct_and_back(api, client, shop, feature, look, off):
    found = state_of(api), api.sh(look)
    assert found[1] != off
    asked = {"container_forwarding_state": "direct", "container_forwarding_features": feature}
    # Debian 12's Docker also publishes the port on IPv6, through its proxy.
    asked["hotpath_accept"] = "lost_ipv6"
    assert outcomes(api.play("apply", **asked, hotpath_allow_restart=True)) == {"done": "api"}
    wait_until(lambda: is_well(client))
    assert api.sh(look) == off
    assert outcomes(api.play("restore", hotpath_allow_restart=True)) == {"done": "api"}
    wait_until(lambda: is_well(client))
    assert (state_of(api), api.sh(look)) == found
