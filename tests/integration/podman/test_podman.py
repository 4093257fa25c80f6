"""seccomp and container_network with Debian's Podman and netavark."""

import json

import pytest

from tests.lab.ordinary import FOLDER
from tests.support import stacks
from tests.support.distribution import ROOT
from tests.support.firewall_trials import wait_until
from tests.support.real_host import fails, outcomes
from tests.support.real_tuning import LOAD, stored
from tests.support.stacks import FRONT, on_the_host, play, state_of

RECREATE = {"hotpath_allow_restart": True, "hotpath_recreate_tasks": str(ROOT / "examples/recreate_container.yml")}
HIDDEN = "http://192.0.2.1:9090/"
NGINX = "lab-api /usr/sbin/nginx -c /etc/nginx/api.conf"
# Nested in the lab's container, it can have neither an overlay nor a limit on its processes. Docker's rules would drop
# its packets.
SET_UP = f"""
    systemctl disable --now --quiet docker docker.socket; {stacks.NO_FIREWALL}
    sed -i 's/^:FORWARD DROP/:FORWARD ACCEPT/' /etc/iptables/rules.v4; iptables-restore /etc/iptables/rules.v4
    mkdir -p /etc/containers; printf '[containers]\\npids_limit = 0\\n' > /etc/containers/containers.conf
    printf '[storage]\\ndriver = "vfs"\\nrunroot = "/run/containers/storage"\\n' > /etc/containers/storage.conf
    echo 'graphroot = "/var/lib/containers/storage"' >> /etc/containers/storage.conf
    tar -C /tmp/image -cf /var/tmp/image.tar .
"""
IMPORT = "podman import --quiet /var/tmp/image.tar lab-api"
QUADLET = """
[Container]
ContainerName=web
Image=lab-api
Exec=/usr/sbin/nginx -c /etc/nginx/api.conf
User=33
DropCapability=ALL
Network=shop.network
NetworkAlias=till
PublishPort=8080:8080
{more}
[Install]
WantedBy=multi-user.target
"""


@pytest.fixture(autouse=True)
def podman(api):
    stacks.start(SET_UP)
    for package in ("podman", "aardvark-dns"):
        api.install(package)


def both(*names):
    states = {"container_network_state": "host", "seccomp_state": "disabled"}
    return {**states, "container_network_containers": names, "seccomp_containers": names}


def is_filtered(api, name="web"):
    return api.sh(f"grep Seccomp: /proc/$(podman inspect -f {{{{.State.Pid}}}} {name})/status").endswith("2")


def test_looking_at_a_podman_that_was_never_used_makes_nothing(api, tmp_path):
    stacks.inspected(api, tmp_path, seccomp_containers="web")
    assert [api.exists(path) for path in ("/var/lib/containers", "/run/libpod")] == [False, False]


def test_a_container_is_copied_with_all_that_it_had_and_comes_back(api, client, tmp_path):
    options = (
        "--restart=on-failure:3 -l owner=me --env-file own.env -e SHELLS -e 'TWO=a\nb' -v ./orders:/orders -v /data"
    )
    options += " --mount type=volume,dst=/var/log/nginx --security-opt no-new-privileges --ulimit nofile=9999"
    options += " --add-host a:192.0.2.7"
    api.sh(f"""
        {IMPORT}; cd /srv; mkdir orders; echo SECRET=hunter22 > own.env
        SHELLS=gone podman run -dt --name web --cap-drop ALL -u33 -p 8080:8080 {options} {NGINX}; rm own.env
        podman exec web /usr/bin/busybox sh -c 'echo socks > /data/1; echo hats > /var/log/nginx/2'
    """)
    shown = (
        "{{.HostConfig.RestartPolicy}} {{.HostConfig.Ulimits}} {{.HostConfig.SecurityOpt}} {{.HostConfig.ExtraHosts}}"
    )
    script = 'echo $SECRET $SHELLS "$TWO"; /usr/bin/busybox cat /data/1 /var/log/nginx/2'
    kept, shown = (
        f"podman exec web /usr/bin/busybox sh -c '{script}'",
        shown + "{{.Config.Labels}} {{.NetworkSettings.Ports}}",
    )
    made = f"podman inspect -f '{shown}' web; podman ps -a --format {{{{.Names}}}}"
    before, data = (state_of(api), api.sh(made)), api.sh(kept)
    assert stacks.inspected(api, tmp_path)[1]["gains"]["container_network"]["options"] == {"containers": ["web"]}
    for playbook, variables in (("apply", both("web")), ("restore", {})):
        assert "hunter22" not in play(api, playbook, "-v", **variables, **RECREATE)
        assert (on_the_host(api, "podman"), is_filtered(api)) == ({"web"} if variables else set(), not variables)
        assert (client.reaches(FRONT, HIDDEN), api.sh(kept)) == ({FRONT}, data)
        assert "changed=0" in play(api, playbook, **variables, **RECREATE)
    assert (state_of(api), api.sh(made)) == before

    first = api.sh("podman inspect -f {{.Id}} web")
    done = api.play(
        "apply", **both("web"), **RECREATE, hotpath_health_url="http://127.0.0.1:8080/broken", hotpath_health_retries=0
    )
    assert (outcomes(done), api.sh("podman inspect -f {{.Id}} web"), api.sh(made)) == (
        {"undone": "api"},
        first,
        before[1],
    )
    api.sh("podman exec web /usr/bin/busybox touch /var/lib/nginx/kept")
    assert "/var/lib/nginx/kept" in fails(api.play("apply", **both("web"), **RECREATE))


def test_all_containers_of_a_network_move_and_find_each_other(api, client):
    run = "podman run -d --rm --network shop --cap-drop ALL -u 33"
    api.sh(f"{IMPORT}; podman network create shop")
    for name, more in (("database", "-v /data"), ("app", ""), ("proxy", "-p 8080:8080")):
        api.sh(f"{run} --name {name} {more} -v {FOLDER}/{name}.conf:/own.conf:ro lab-api /usr/sbin/nginx -c /own.conf")
    client.sh(f"curl -sf --retry 5 --retry-all-errors -X PUT -d socks {FRONT}orders/1")
    for playbook, variables in (("apply", {"container_network_state": "host"}), ("restore", {})):
        play(api, playbook, **variables, container_network_networks="shop", **RECREATE)
        assert len(on_the_host(api, "podman")) == (3 if variables else 0)
        assert (client.sh(f"curl -sf {FRONT}orders/1"), client.reaches("http://192.0.2.1:3000/")) == ("socks", set())


def deploy_quadlet(api, more=""):
    api.write("/etc/containers/systemd/shop.network", "[Network]\n")
    api.write("/etc/containers/systemd/web.container", QUADLET.format(more=more))
    api.sh(f"{IMPORT}; systemctl daemon-reload; systemctl start web; sleep 1")


def test_a_quadlet_unit_needs_no_tasks_and_holds_through_a_boot(api, client):
    deploy_quadlet(api)
    before = state_of(api)
    done = api.play("apply", **both("web"))
    assert (outcomes(done), "a restart of web.service" in " ".join(done.stdout.split())) == ({"pending": "api"}, True)
    play(api, "apply", **both("web"), hotpath_allow_restart=True)
    for dummy in range(2):
        assert (on_the_host(api, "podman"), is_filtered(api), client.reaches(FRONT, HIDDEN)) == (
            {"web"},
            False,
            {FRONT},
        )
        assert stacks.calls(api, "web", "http://till:8080/", "podman")
        assert "changed=0" in play(api, "apply", **both("web"), hotpath_allow_restart=True)
        stacks.reboot(api)
        wait_until(lambda: client.reaches(FRONT))
    api.sh("podman exec web /usr/bin/busybox touch /data/kept")
    assert "/data/kept" in fails(api.play("restore", hotpath_allow_restart=True))
    assert client.reaches(FRONT, HIDDEN) == {FRONT}
    play(api, "restore", hotpath_allow_restart=True, hotpath_accept="container_files")
    assert (on_the_host(api, "podman"), is_filtered(api), client.reaches(FRONT)) == (set(), True, {FRONT})
    assert state_of(api) == before


def test_a_quadlet_unit_that_a_restart_would_rob_or_break_is_refused(api):
    deploy_quadlet(api, "Volume=/data\nPodmanArgs=--publish 9090:9090")
    before = state_of(api)
    assert "PodmanArgs has --publish" in api.refusal("container_network", state="host", containers="web")
    told = fails(api.play("apply", seccomp_state="disabled", seccomp_containers="web", hotpath_allow_restart=True))
    assert ("the volume at /data" in told, state_of(api)) == (True, before)


def test_tune_measures_a_quadlet_unit(api, tmp_path):
    deploy_quadlet(api)
    before = state_of(api)
    tuning = {
        "hotpath_steps": "container_network",
        "hotpath_pairs": 2,
        "hotpath_keep": "none",
        "hotpath_allow_restart": True,
    }
    play(api, "tune", cwd=tmp_path, container_network_containers="web", **LOAD | tuning)
    assert (len(stored(tmp_path)[0]["api"]["steps"][0]["samples"]), state_of(api)) == (4, before)


def test_a_rootless_container_is_named_with_its_cost_and_is_refused(api, tmp_path):
    for package in ("passt", "uidmap"):
        api.install(package)
    run = f"export STORAGE_DRIVER=vfs; {IMPORT}; podman run -d --name own -u 33 --cap-drop ALL -p 8080:8080 {NGINX}"
    api.sh("useradd -m shopper; mkdir -p /run/user/$(id -u shopper); chown shopper /run/user/$(id -u shopper)")
    api.sh("ip link del docker0; ip route add default via 192.0.2.2")
    api.sh(f"su - shopper -c {json.dumps(run)} >/tmp/rootless 2>&1 </dev/null || ! cat /tmp/rootless")
    api.sh("wrk -t1 -c8 -d3 http://127.0.0.1:8080/")
    printed, found = stacks.inspected(api, tmp_path)
    (own,) = found["switches"]["container_network"]["rootless"]
    assert (own["name"], own["user"], own["carriers"]["pasta"] > 0.2) == ("own", "shopper", True)
    assert ("own of the user shopper is rootless" in printed, "container_network" in found["gains"]) == (True, False)
    for switch, state in (("container_network", "host"), ("seccomp", "disabled")):
        assert "rootless one of the user shopper" in api.refusal(switch, state=state, containers="own")
