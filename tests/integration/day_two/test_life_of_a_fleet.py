"""Five hosts, from the roll-out to the restore. It comes last, since Docker leaves rules behind."""

import json
import time

import yaml

from tests.lab import hosts, network
from tests.support.distribution import ROOT
from tests.support.real_host import ansible, close_connections, failed_hosts, outcomes, words

RUN = "docker run -d --name shop --cap-drop=ALL --stop-timeout=1 sleeper /usr/bin/busybox sleep 36000"
FILTER = "sed -n 's/^Seccomp:\\t//p' /proc/$(docker inspect -f '{{.State.Pid}}' shop)/status"
INVENTORY = {
    "api_servers": {
        "hosts": dict.fromkeys(hosts.fleet_names())
        # Docker's rules are not ours to translate.
        | {"web2": {"hotpath_skip": ["netfilter"], "seccomp_containers": ["shop"]}},
        "vars": {
            "hotpath_services": ["api"],
            "hotpath_allow_restart": True,
            "hotpath_health_url": "http://127.0.0.1:8080/",
            "hotpath_recreate_tasks": str(ROOT / "examples/recreate_container.yml"),
        },
    }
}


def test_a_dead_host_an_exception_a_new_host_a_deployment_and_a_restore(fleet, tmp_path):
    def run(playbook, *flags, **variables):
        given = ["-i", "hosts.yml", "--limit", "api_servers", "-e", "@decision.yml", "-e", json.dumps(variables)]
        done = ansible("ansible-playbook", f"hotpath.linux.{playbook}", *given, *flags, cwd=tmp_path)
        print(done.stdout.rpartition("TASK [Print the")[2])
        return done

    def drifted():
        """inspect and a check of apply must agree."""
        found = failed_hosts(run("inspect", hotpath_fail_on_drift=True))
        assert failed_hosts(run("apply", "--check", hotpath_fail_on_drift=True)) == found
        return found

    def switched(some):
        return [(host.seccomp_modes() == {"0"}, not host.iptables_rules()) for host in some]

    web1, web2, web3, web4, web5 = fleet
    web2.sh(f"systemctl start docker; tar -c -C / usr/bin/busybox | docker import - sleeper; {RUN}")
    before = [host.snapshot() for host in (web1, web3, web4, web5)]
    machine = {key: value for key, value in web1.fact("host").items() if key in ("cpu_model", "kernel")}
    states = {"seccomp_state": "disabled", "netfilter_state": "nftables"}
    (tmp_path / "decision.yml").write_text(yaml.dump({"hotpath_decision": {"measured_on": [machine]}, **states}))
    (tmp_path / "hosts.yml").write_text(yaml.dump(INVENTORY))

    close_connections()
    network.set_reachable("web3", False)
    done = run("apply")
    assert outcomes(done) == {"done": "web1, web2", "lost": "web3", "untouched": "web4, web5"}
    assert (failed_hosts(done), "set hotpath_max_failed_percent" in done.stdout) == (["web3"], True)
    done = run("apply", hotpath_max_failed_percent=20)
    assert (outcomes(done), failed_hosts(done)) == ({"done": "web1, web2, web4, web5", "lost": "web3"}, ["web3"])
    assert ("apply ended" in done.stdout, "netfilter is left out on web2." in done.stdout) == (True, True)
    assert switched([web1, web2, web4, web5]) == [(True, True), (True, False), (True, True), (True, True)]
    assert (web2.sh(FILTER), drifted()) == ("0", ["web3"])

    network.set_reachable("web3", True)
    assert (failed_hosts(run("apply")), drifted()) == ([], [])

    close_connections()
    hosts.replace("web4")
    done = run("inspect")
    assert (failed_hosts(done), "web4: It lacks seccomp: disabled" in words(done.stdout)) == ([], True)
    assert drifted() == ["web4"]

    web2.sh(f"docker rm -f shop; {RUN}")
    assert (web2.sh(FILTER), drifted()) == ("2", ["web2", "web4"])
    preview = run("apply", "--check")
    assert outcomes(preview) == {"done": "web1, web3, web5", "would change": "web2, web4"}
    assert "hotpath_allow_restart" not in preview.stdout
    assert (outcomes(run("apply")), web2.sh(FILTER)) == ({"done": "web1, web2, web3, web4, web5"}, "0")
    assert drifted() == []

    # Ansible still holds its connection to this one.
    network.set_reachable("web1", False)
    began = time.monotonic()
    (tmp_path / "ansible.cfg").write_text("[defaults]\ntask_timeout = 600\n")
    done = run("restore")
    print(f"restore took {time.monotonic() - began:.0f} seconds")
    assert (outcomes(done), failed_hosts(done)) == ({"done": "web2, web3, web4, web5", "lost": "web1"}, ["web1"])
    assert "web1: The host gave no answer for" in done.stdout
    assert (switched(fleet[1:]), web2.sh(FILTER)) == ([(False, False)] * 4, "2")
    network.set_reachable("web1", True)
    close_connections()
    assert failed_hosts(run("restore")) == []
    assert [host.snapshot() for host in (web1, web3, web4, web5)] == before


def test_a_unit_that_only_starts_a_container_is_not_called_free_of_seccomp(fleet):
    web2 = fleet[1]
    web2.sh("systemctl start docker; tar -c -C / usr/bin/busybox | docker import - sleeper")
    web2.sh(f"systemd-run --unit=cart {RUN.replace('-d --name shop', '--rm --name cart')} 2>&1")
    fact = web2.fact("seccomp", services="cart")
    assert (fact["summary"], fact["services"]["cart.service"]["filtered"]) == ("cart.service starts containers", None)
    assert "seccomp_containers" in web2.refusal("seccomp", state="disabled", services="cart")
