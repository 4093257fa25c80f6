"""A seeded walk over a whole host: runs that accept some risks, killed runs, the owner's own work, and boots.

After each step, packets show that no port has opened, and Docker shows that no file is lost, unless that was accepted.
HOTPATH_WALKS names the seeds, and HOTPATH_WALK_STEPS the length. The seed picks the firewall.
"""

import json
import os
import random
import re
import subprocess
import uuid
from collections import Counter

import pytest

from tests.integration.walk.server import (
    ALLOWED,
    API,
    FIREWALLS,
    LAYER,
    PRIVATE,
    RECREATION,
    VOLUME,
    Server,
)
from tests.support.firewall_trials import timers, wait_until
from tests.support.real_host import INVENTORY, close_connections, outcomes
from tests.support.real_tuning import LOAD

SEEDS = [int(seed) for seed in os.environ.get("HOTPATH_WALKS", "1 2 3 4").split()]
STEPS = int(os.environ.get("HOTPATH_WALK_STEPS", "20"))
SETTINGS = {
    **RECREATION,
    "hotpath_hosts": "api",
    "seccomp_containers": "api",
    "container_network_containers": "api",
    "netfilter_confirm_timeout": 40,
    "hotpath_health_retries": 5,
}
SECCOMP, MOVE = {"seccomp_state": "disabled"}, {"container_network_state": "host"}
OFF = {**MOVE, "netfilter_state": "disabled"}
TUNING = {
    **LOAD,
    "hotpath_steps": [["container_network", "netfilter"]],
    "netfilter_state": "disabled",
    "hotpath_keep": "none",
    "hotpath_pairs": 2,
    "hotpath_profile": False,
}
# They open no port and lose no file.
HARMLESS = ["lost_nat", "docker_networking", "native_firewall", "filtered_ports"]
# By risk, the ports that it lets open. The container's unpublished port stays closed whatever is accepted.
OPENS = {"open_firewall": {PRIVATE, *ALLOWED}, "exposed_ports": set()}
FIRST_CHANGE = r"TASK \[(Change the host|Switch the canary)"
LEASE = "/var/lib/hotpath.lease"


class Walk:
    def __init__(self, server, seed, folder):
        self.server, self.host, self.random, self.folder = server, server.host, random.Random(seed), folder
        # What the owner's firewall allows, and what accepted risks have opened besides.
        self.allowed, self.opened = {API, *ALLOWED}, set()
        self.files = set()
        self.tally = Counter()

    def step(self):
        events = [self.apply] * 5 + [self.kill] * 2 + [self.write_a_file] * 2
        events += [self.restore] * 3 + [self.boot] if self.host.exists("/var/lib/hotpath") else [self.kill_a_tuning]
        events += [self.block_a_port] * 6 * self.firewall_is_off()
        self.take(self.random.choice(events))

    def take(self, event):
        self.tally[event.__name__] += 1
        print(event.__name__, event() or "", flush=True)
        assert self.server.open_ports() <= self.allowed | self.opened
        held = self.server.files()
        assert any(self.files <= files for files in held.values()), (self.files, held)

    def risks(self, likelihood):
        accepted = [risk for risk in OPENS if self.random.random() < likelihood]
        if self.random.random() < 0.5:
            accepted.append("container_files")
        return accepted

    def variables(self, accepted, states=None, restarts=True):
        """Notes what the run may do."""
        if states and "netfilter_state" in states:
            self.opened |= {port for risk in accepted for port in OPENS.get(risk, ())}
        if "container_files" in accepted:
            self.files = {path for path in self.files if path.startswith(VOLUME)}
        leave = {"hotpath_accept": HARMLESS + accepted, "hotpath_allow_restart": restarts}
        return {**SETTINGS, **(states or {}), **leave}

    def play(self, playbook, variables):
        done = self.host.play(playbook, origin="client", cwd=self.folder, **variables)
        (outcome,) = outcomes(done)
        assert "Traceback" not in done.stdout
        self.tally[f"{playbook}: {outcome}"] += 1
        if outcome == "done":
            self.server.await_api()
            assert self.files <= self.server.files()["api"]
        return outcome, done.returncode

    def apply(self):
        states, accepted = self.random.choice([SECCOMP, MOVE, OFF, OFF, OFF | SECCOMP]), self.risks(0.85)
        variables = self.variables(accepted, states, restarts=self.random.random() < 0.9)
        return list(states), accepted, self.play("apply", variables)

    def restore(self, accepted=None, restarts=None):
        accepted = self.risks(0) if accepted is None else accepted
        variables = self.variables(accepted, restarts=restarts or self.random.random() < 0.7)
        outcome, status = self.play("restore", variables)
        assert (outcome == "done") == (status == 0)
        if outcome == "done":
            self.opened = set()
            assert self.server.open_ports() == self.allowed
            assert (self.server.container_state(), list(self.server.files())) == (("bridge", "2"), ["api"])
            assert self.host.sh("ls -d /var/lib/hotpath* 2>/dev/null || true") == ""
        return accepted, outcome

    def kill(self):
        playbook, states = ("restore", None) if self.firewall_is_off() else ("apply", OFF | SECCOMP)
        seconds = self.random.uniform(1, 20)
        self.run_and_kill(playbook, self.variables(self.risks(1), states), seconds)
        return playbook, f"{seconds:.0f} s"

    def kill_a_tuning(self):
        """What was off only for measuring comes back with no controller at all."""
        seconds = self.random.uniform(5, 50)
        self.run_and_kill("tune", self.variables([*OPENS, "container_files"], TUNING), seconds)
        self.tally["kills that left a lease"] += (is_leased := self.host.exists(LEASE))
        if is_leased:
            assert self.play("restore", self.variables([]))[1] != 0
            # Its timer would start this, minutes from now.
            self.host.sh("systemctl start hotpath-lease-end")
        self.opened = set()
        return f"{seconds:.0f} s"

    def run_and_kill(self, playbook, variables, seconds):
        # Its workers have process groups of their own, so they are found by this.
        mark = f"walk={uuid.uuid4()}"
        argv = [
            "ansible-playbook",
            "-e",
            mark,
            "-i",
            INVENTORY,
            f"hotpath.linux.{playbook}",
            "-e",
            json.dumps(variables),
        ]
        log = self.folder / "killed.log"
        with log.open("w") as output:
            controller = subprocess.Popen(argv, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        with controller:
            wait_until(lambda: controller.poll() is not None or re.search(FIRST_CHANGE, log.read_text()))
            try:
                controller.wait(seconds)
            except subprocess.TimeoutExpired:
                subprocess.run(["pkill", "-KILL", "-f", mark], check=False)
                self.tally["runs that were killed"] += 1
        close_connections()
        wait_until(lambda: not self.host.infra.run("pgrep -f 'Ansiball[Z]'").stdout)
        wait_until(lambda: "hotpath-revert" not in timers(self.host))
        close_connections()

    def write_a_file(self):
        path = f"{self.random.choice([VOLUME, LAYER])}/{self.tally.total()}"
        if self.server.in_container(f"cp /etc/passwd {path}"):
            self.files.add(path)
            return path
        return "no container runs"

    def block_a_port(self):
        """It must be closed once the firewall is back."""
        if port := max(self.allowed - {API}, default=None):
            self.server.block(port)
            self.allowed.remove(port)
        return port

    def boot(self):
        self.server.boot()

    def firewall_is_off(self):
        record = json.loads(self.host.sh("cat /var/lib/hotpath/netfilter.json || echo {}")).get("record")
        return bool(record and record["applied_at"] and record["request"]["state"] == "disabled")

    def finish(self):
        assert self.restore(["container_files"], restarts=True)[1] == "done"
        self.take(self.boot)
        self.server.await_api()
        assert self.server.open_ports() == self.allowed


@pytest.mark.parametrize("seed", SEEDS)
def test_no_port_opens_and_no_file_is_lost_unless_that_was_accepted(api, client, tmp_path, seed):
    server = Server(api, client, FIREWALLS[seed % len(FIREWALLS)])
    walk = Walk(server, seed, tmp_path)
    server.await_api()
    assert server.open_ports() == walk.allowed
    assert server.in_container(f"cp /etc/passwd {VOLUME}/first")
    walk.files.add(f"{VOLUME}/first")
    for dummy in range(STEPS):
        walk.step()
    while not walk.tally["apply: done"]:
        assert walk.tally["apply"] < 10, "a walk of refusals alone proves nothing"
        walk.step()
    walk.finish()
    print(f"seed {seed}, {server.firewall}: {dict(walk.tally)}")
