"""The demo's project of a proxy, an app and a database: failures, kills, boots, deployments and a tuning."""

import json
import shutil

import pytest

from tests.lab.ordinary import FOLDER, UP
from tests.support import managers, stacks
from tests.support.firewall_trials import wait_until
from tests.support.real_examples import check_first_command
from tests.support.real_host import fails, outcomes, words
from tests.support.real_tuning import LOAD, stored
from tests.support.stacks import FRONT, RECREATE, on_the_host, play, state_of

MOVE = {"container_network_state": "host", "container_network_projects": "shop"}
ALL = {"shop-proxy-1", "shop-app-1", "shop-database-1"}
ORDER = f"{FRONT}orders/1"
PRIVATE = ["http://192.0.2.1:3000/", "http://192.0.2.1:5432/orders/1"]


@pytest.fixture(autouse=True)
def shop(api, client):
    stacks.start(stacks.NO_FIREWALL + UP)
    client.sh(f"curl -sf -X PUT -d socks {ORDER}")


def is_well(client):
    """It serves what the database holds, and nothing else is open."""
    return client.infra.run(f"curl -sfm 3 {ORDER}").stdout == "socks" and not client.reaches(*PRIVATE)


def ids(api):
    return api.sh("docker ps -a --format '{{.Names}} {{.ID}} {{.State}}' | sort")


def tasks_with(folder, name, task):
    """The example's, and then one more for that container."""
    steps = [
        {"include_tasks": RECREATE["hotpath_recreate_tasks"]},
        {**task, "when": f"hotpath_container.name == '{name}'"},
    ]
    (folder / "tasks.yml").write_text(json.dumps(steps))
    return RECREATE | {"hotpath_recreate_tasks": str(folder / "tasks.yml")}


def test_the_database_stays_private_through_a_flush_a_boot_and_the_firewalls_removal(api, client):
    before = state_of(api)
    told = " ".join(api.switch("container_network", "--check", state="host", projects="shop")["gives_up"])
    assert "Port 5432/tcp of shop-database-1, which was not published, stays closed" in told
    removal = {"netfilter_state": "disabled", "hotpath_accept": ["open_firewall", "lost_nat", "docker_networking"]}
    play(api, "apply", **MOVE, **removal, **RECREATE)
    assert (on_the_host(api), api.iptables_rules(), is_well(client)) == (ALL, [], True)
    api.sh("for round in 1 2 3; do nft flush ruleset; sleep 0.3; nft list table inet hotpath_container_network; done")
    assert (is_well(client), api.sh("systemctl show --value -p NRestarts hotpath-container-network")) == (True, "0")
    stacks.reboot(api)
    wait_until(lambda: client.reaches(ORDER))
    assert (on_the_host(api), is_well(client), api.fact("container_network")["drifted"]) == (ALL, True, False)
    play(api, "restore", **RECREATE)
    assert (on_the_host(api), is_well(client), state_of(api)) == (set(), True, before)


def test_the_database_stays_private_while_nftables_service_goes_and_comes_back(api, client):
    api.sh(f"systemctl stop docker docker.socket; {managers.BARE}")
    managers.nftables(api)
    api.sh(f"systemctl start docker; {UP}")
    before = state_of(api), api.sh("nft --stateless list table inet filter")
    # The blocklist still stands while the containers move.
    risks = [*managers.RISKS, "lost_nat", "docker_networking", "filtered_ports"]
    play(api, "apply", **MOVE, **RECREATE, netfilter_state="disabled", hotpath_accept=risks)
    assert (api.sh("nft list tables"), is_well(client)) == ("table inet hotpath_container_network", True)
    assert [api.fact(name)["drifted"] for name in ("container_network", "netfilter")] == [False, False]
    play(api, "restore", **RECREATE)
    assert (on_the_host(api), is_well(client)) == (set(), True)
    assert (state_of(api), api.sh("nft --stateless list table inet filter")) == before


def test_a_failure_at_any_container_brings_all_the_old_ones_back(api, client, tmp_path):
    before = ids(api), state_of(api)
    for name in ("shop-database-1", "shop-proxy-1"):
        done = api.play("apply", **MOVE, **tasks_with(tmp_path, name, {"command": "false"}))
        assert (outcomes(done), is_well(client), (ids(api), state_of(api))) == ({"undone": "api"}, True, before)
    done = api.play(
        "apply", **MOVE, **RECREATE, hotpath_health_url="http://127.0.0.1:8080/no", hotpath_health_retries=0
    )
    assert (outcomes(done), is_well(client), (ids(api), state_of(api))) == ({"undone": "api"}, True, before)

    play(api, "apply", **MOVE, **RECREATE)
    fails(api.play("restore", **tasks_with(tmp_path, "shop-app-1", {"command": "false"})))
    assert (on_the_host(api), is_well(client)) == (ALL, True)
    api.sh("docker exec shop-app-1 /usr/bin/busybox touch /var/log/nginx/kept")
    assert "container_files" in fails(api.play("restore", **RECREATE))
    assert (on_the_host(api), is_well(client), len(ids(api).splitlines())) == (ALL, True, 3)
    play(api, "restore", **RECREATE, hotpath_accept="container_files")
    assert (on_the_host(api), is_well(client)) == (set(), True)


def test_a_project_that_a_kill_has_left_half_moved_goes_back_whole(api, client, tmp_path):
    script = "set -- $(ps -o ppid= -p $PPID); grep -q ansible-playbook /proc/$1/cmdline && kill -9 $1 $PPID"
    kill, before = {"debug": {"msg": f"{{{{ lookup('pipe', '{script}') }}}}"}}, (ids(api), state_of(api))
    fails(api.play("apply", **MOVE, **tasks_with(tmp_path, "shop-app-1", kill)))
    assert (on_the_host(api), client.reaches(*PRIVATE)) == (ALL - {"shop-proxy-1"}, set())
    play(api, "restore")
    assert (is_well(client), (ids(api), state_of(api))) == (True, before)


def test_a_slow_database_is_waited_for(api, client):
    slow = {
        "command": [
            "/usr/bin/busybox",
            "sh",
            "-c",
            "/usr/bin/busybox sleep 6; exec /usr/sbin/nginx -c /etc/nginx/own.conf",
        ]
    }
    api.write(f"{FOLDER}/compose.override.yaml", json.dumps({"services": {"database": slow}}))
    api.sh(f"{UP}; sleep 7")
    play(api, "apply", **MOVE, **RECREATE)
    started = "date +%s -d $(docker inspect -f {{{{.State.StartedAt}}}} shop-{}-1)"
    assert int(api.sh(started.format("app"))) - int(api.sh(started.format("database"))) >= 6
    assert is_well(client)


def test_without_depends_on_a_container_that_needs_a_later_one_gets_a_second_start(api, client, tmp_path):
    api.sh(f"cd {FOLDER}; docker compose down; sed -i '/depends_on/d; s/unless-stopped/\"no\"/' compose.yaml")
    api.sh(f"cd {FOLDER}; for one in app proxy database; do docker compose create $one; done")
    api.sh("for one in database app proxy; do docker start shop-$one-1; done; sleep 1")
    fails(api.play("apply", **MOVE, **tasks_with(tmp_path, "shop-proxy-1", {"command": "false"})))
    assert is_well(client)
    for playbook, variables in (("apply", MOVE), ("restore", {})):
        play(api, playbook, **variables, **RECREATE)
        assert (on_the_host(api), is_well(client)) == (ALL if variables else set(), True)


def test_a_port_that_opens_after_the_move_is_drift_until_it_is_closed(api, client):
    play(api, "apply", **MOVE, **RECREATE)
    late = "http://192.0.2.1:7000/etc/group"
    api.sh("docker exec -d shop-app-1 /usr/bin/busybox httpd -f -p 7000; sleep 1")
    assert (client.reaches(late), api.fact("container_network")["drifted"]) == ({late}, True)
    play(api, "apply", **MOVE)
    assert (client.reaches(late), api.fact("container_network")["drifted"]) == (set(), False)


def test_all_obstacles_are_named_at_once(api):
    api.sh(f"cd {FOLDER}; sed -i 's/^http {{/&\\n    resolver 127.0.0.11;/' proxy.conf; sed -i s/3000/5432/ *.conf")
    more = {"app": {"sysctls": {"net.core.somaxconn": 999}}, "proxy": {"ports": ["80:8080"]}}
    api.write(f"{FOLDER}/compose.override.yaml", json.dumps({"services": more}))
    api.sh(f"cd {FOLDER}; docker compose down; {UP}; iptables -I DOCKER-USER -s 203.0.113.0/24 -j DROP")
    api.sh("docker exec shop-app-1 /usr/bin/busybox touch /var/log/nginx/kept")
    told = words(fails(api.play("apply", **MOVE, **RECREATE)))
    for cause in ("/etc/nginx/own.conf:6", "5432/tcp, and so does", "somaxconn", "8080/tcp as 80", "bypassed_rules"):
        assert cause in told
    assert "shop-app-1 loses these files, which are in no volume: /var/log/nginx/kept." in told


@pytest.mark.manual("container_network.md#container_network", "container_forwarding.md")
def test_the_commands_on_the_switches_pages(api, client, reader):
    before = state_of(api)
    check_first_command(api, reader, "container_forwarding", "direct")
    play(api, "restore")
    shutil.copy(RECREATE["hotpath_recreate_tasks"], reader.folder)
    check_first_command(api, reader, "container_network", "host")
    assert (on_the_host(api), is_well(client)) == (ALL, True)
    play(api, "restore", **RECREATE)
    assert (is_well(client), state_of(api)) == (True, before)


@pytest.mark.manual("container_network.md#making-it-permanent")
def test_tune_keeps_the_gain_and_its_override_survives_a_deployment(api, client, reader, tmp_path):
    before = state_of(api)
    tuning = {"hotpath_steps": [["container_network", "seccomp"]], "hotpath_objective": "cpu", "hotpath_pairs": 6}
    tuning |= {"container_network_projects": "shop", "seccomp_containers": "shop-app-1", "benchmark_duration": 3}
    print(play(api, "tune", cwd=tmp_path, **LOAD | RECREATE | tuning)[-3000:])
    (step,) = stored(tmp_path)[0]["api"]["steps"]
    assert (step["verdict"], step["kept"]) == ("faster", True)
    override = tmp_path / "hotpath-results/compose.hotpath.shop.yml"
    assert override.name in (tmp_path / "hotpath-results/report.html").read_text()

    api.write(f"{FOLDER}/{override.name}", override.read_text())
    deploy = f"cd {FOLDER}; docker compose down; {reader.take('container_network.md').text}sleep 1"
    api.sh(deploy)
    facts = [api.fact(name) for name in ("container_network", "seccomp")]
    assert (on_the_host(api), is_well(client)) == (ALL, True)
    assert [(fact["drifted"], fact["pending"]["recreate"]) for fact in facts] == [(False, [])] * 2
    assert "Deploy without that file" in fails(api.play("restore", container_network_state="original"))
    assert is_well(client)
    api.sh(UP)
    play(api, "restore", **RECREATE)
    assert (on_the_host(api), is_well(client), state_of(api)) == (set(), True, before)

    api.sh(deploy)
    assert client.reaches(*PRIVATE) == set(PRIVATE), "as on a new host, which has the override but not yet the rule"
    play(api, "apply", **MOVE)
    fails(api.play("restore"))
    assert is_well(client)
