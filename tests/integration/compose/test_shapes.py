"""Each usual shape of a Compose project moves and comes back with its data, or is refused with all its reasons."""

import pytest
import yaml

from tests.support import paths, stacks
from tests.support.real_host import fails
from tests.support.stacks import RECREATE, calls, on_the_host, play, state_of

MOVE = {"container_network_state": "host", "container_network_projects": "Case"}
FILE = "/srv/case/compose.yaml"
PAGE = "etc/group"


@pytest.fixture(scope="module", autouse=True)
def open_host(api):
    """Without a firewall, only our own rule can keep a port closed. The services listen on IPv6 too."""
    stacks.start(stacks.NO_FIREWALL)


@pytest.fixture
def deploy(api):
    def up(case):
        text = (paths.CASES / f"compose/{case}.yml").read_text()
        volumes = {name: {"volumes": ["/data"]} for name in yaml.safe_load(text)["services"]}
        api.write(FILE, text)
        api.write("/srv/case/compose.override.yaml", yaml.safe_dump({"services": volumes}))
        api.sh("cd /srv/case; docker compose up --detach; sleep 1")
        return text.splitlines()

    yield up
    api.sh("docker ps -aq | xargs -r docker rm -fv; docker network prune -f")
    api.put_back()


def in_each(api, script):
    loop = (
        f"for one in $(docker ps --format '{{{{.Names}}}}' | sort); do docker exec $one /usr/bin/busybox {script}; done"
    )
    return api.sh(loop).split()


def made(api):
    """Docker lists a container's mounts in any order."""
    listed = api.sh("docker ps -a --format '{{.Names}} {{.Networks}} {{.Ports}} {{.Mounts}} {{.State}}' | sort")
    return [sorted(line.replace(",", " ").split()) for line in listed.splitlines()]


@pytest.mark.parametrize(
    ("case", "moving", "talks"),
    [
        ("1-proxy-app-db", ["store", "shop", "edge"], {"edge": "shop:3000", "shop": "store:5432"}),
        ("2-app-db", ["store", "shop"], {"shop": "store:5432"}),
        ("3-single", ["shop"], {}),
        ("8-silent-sidecar", ["shop"], {}),
        ("calls-itself", ["shop"], {}),
    ],
)
def test_a_project_moves_in_order_and_comes_back_with_its_data(api, client, deploy, tmp_path, case, moving, talks):
    deploy(case)
    names, before = [f"case-{one}-1" for one in moving], (state_of(api), made(api))
    in_each(api, 'sh -c "echo $one > /data/own"')
    front = f"http://192.0.2.1:8080/{'group' if case == 'calls-itself' else PAGE}"
    visits = [
        front,
        *(f"http://{host}:{port}/{PAGE}" for host in ("192.0.2.1", "[2001:db8::1]") for port in (3000, 5432)),
    ]
    gain = stacks.inspected(api, tmp_path)[1]["gains"]["container_network"]
    assert gain == {"state": "host", "options": {"projects": ["case"]}, "accept": []}

    for playbook, variables, hosted in (("apply", MOVE, set(names)), ("restore", {}, set())):
        began = api.sh("date +%s.%N")
        play(api, playbook, **variables, **RECREATE)
        events = f"docker events --since {began} --until $(date +%s.%N) --format '{{{{.Actor.Attributes.name}}}}'"
        assert api.sh(f"{events} -f event=start").split() == names
        assert api.sh(f"{events} -f event=die").split() == names[::-1]
        assert (on_the_host(api), client.reaches(*visits)) == (hosted, {front})
        assert all(calls(api, f"case-{one}-1", f"http://{other}/{PAGE}") for one, other in talks.items())
        assert in_each(api, "cat /data/own") == sorted(names)
        assert "changed=0" in play(api, playbook, **variables, **RECREATE)
    assert (state_of(api), made(api)) == before


@pytest.mark.parametrize(
    ("case", "reasons"),
    [
        ("4-proxy-other-port", {"2080/tcp as 8080": "8080:2080"}),
        ("5-single-other-port", {"3000/tcp as 8080": "8080:3000"}),
        ("7-app-db-other-port", {"3000/tcp as 8080": "8080:3000"}),
        ("replicas", {"8080/tcp as 8081": "8080-8081", "Run one replica": "replicas:"}),
    ],
)
def test_a_project_is_refused_with_each_line_to_change(api, deploy, case, reasons):
    lines, before = deploy(case), made(api)
    told = fails(api.play("apply", **MOVE, **RECREATE))
    for cause, line in reasons.items():
        number = next(number for number, text in enumerate(lines, 1) if line in text)
        assert (cause in told, f"({FILE}:{number})" in told) == (True, True), told[-2000:]
    assert (made(api), api.exists("/var/lib/hotpath")) == (before, False)


def test_the_advice_for_another_port_lets_the_project_move(api, client, deploy):
    deploy("7-app-db-other-port")
    api.sh(f"sed -i s/3000/8080/ {FILE}; cd /srv/case; docker compose up --detach; sleep 1")
    play(api, "apply", **MOVE, **RECREATE)
    assert on_the_host(api) == {"case-shop-1", "case-store-1"}
    play(api, "restore", **RECREATE)


def test_a_shared_network_moves_only_with_all_its_containers(api, client, deploy):
    api.sh("docker network create commons")
    lines = deploy("6-external-network")
    run = "docker run -d --name gate --network commons -p 8080:8080 --cap-drop ALL -u 33 --stop-timeout 1 lab-api"
    api.sh(f"{run} /usr/bin/busybox httpd -f -p 8080")
    told = fails(api.play("apply", **MOVE, **RECREATE))
    assert f"commons with gate ({FILE}:{lines.index('    networks: [commons]') + 1})" in told
    assert ("container_network_networks" in told, "loadbalancer.server.port" in told) == (True, True)
    api.sh(f"sed -i 's/traefik.enable: .true./traefik.http.services.shop.loadbalancer.server.port: 3000/' {FILE}")
    api.sh("cd /srv/case; docker compose up --detach; sleep 1")
    before = made(api)
    play(api, "apply", container_network_state="host", container_network_networks="commons", **RECREATE)
    assert (on_the_host(api), calls(api, "gate", f"http://shop:3000/{PAGE}")) == ({"gate", "case-shop-1"}, True)
    assert client.reaches(*(f"http://192.0.2.1:{port}/{PAGE}" for port in (8080, 3000))) == {stacks.FRONT + PAGE}
    play(api, "restore", **RECREATE)
    assert (made(api), calls(api, "gate", f"http://shop:3000/{PAGE}")) == (before, True)


def test_a_private_udp_port_stays_closed(api, client, deploy):
    deploy("udp-listener")
    script = "link = socket.socket(type=2); link.settimeout(1); link.sendto(b'?', (sys.argv[1], 8125)); link.recv(9)"
    ask = f'python3 -c "import socket, sys; {script}" '
    play(api, "apply", **MOVE, **RECREATE)
    assert (api.infra.run(ask + "127.0.0.1").rc, client.infra.run(ask + "192.0.2.1").rc) == (0, 1)
    api.sh("nft flush chain inet hotpath_container_network guard")
    assert (client.infra.run(ask + "192.0.2.1").rc, api.fact("container_network")["drifted"]) == (0, True)
    play(api, "apply", **MOVE, **RECREATE)
    assert client.infra.run(ask + "192.0.2.1").rc == 1
    play(api, "restore", **RECREATE)
