"""A seeded walk through moves, an admin's edits, flushes, killed runs and boots. Packets judge every step.

HOTPATH_WALKS names the seeds, and HOTPATH_WALK_STEPS the length.
"""

import json
import os
import random
import subprocess
import uuid
from collections import Counter

import pytest

from tests.support.firewall_trials import timers, wait_until
from tests.support.real_host import INVENTORY, close_connections

SEEDS = [int(seed) for seed in os.environ.get("HOTPATH_WALKS", "1 2").split()]
STEPS = int(os.environ.get("HOTPATH_WALK_STEPS", "40"))
SAVED = "/etc/iptables/rules.v4"
API = "http://192.0.2.1:8080/"
CLOSED = ("http://192.0.2.1:9090/", "http://[2001:db8::1]:9090/", f"--interface 198.18.0.4 {API}")
BANNED = f"--interface 198.18.0.5 {API}"
STATES = ["nftables", "nftables", "iptables_nft", "disabled", "original"]
EGRESS = "-A OUTPUT -o lo -j ACCEPT\n-A OUTPUT -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT\n"


class Walk:
    def __init__(self, api, client, seed):
        self.api, self.client, self.random = api, client, random.Random(seed)
        # Why the closed ports may be open.
        self.disabled = self.flushed = False
        # Whether the admin has blocked one more address, by a live rule that nothing has had leave to discard.
        self.banned = False
        self.file_is_spoilt = self.was_refused = self.timer_runs = False
        self.tally = Counter()

    def step(self):
        events = [self.move] * 5 + [self.kill] * 2 + [self.boot]
        if self.was_refused:
            events += [self.start_over] * 5
        if not self.timer_runs:
            events += [self.ban, self.edit_the_file, self.save_carelessly, self.flush, self.flush]
        event = self.random.choice(events)
        self.tally[event.__name__] += 1
        print(event.__name__, event() or "", flush=True)
        reached = self.client.reaches(API, BANNED, *CLOSED, seconds=1.5)
        assert API in reached
        assert self.disabled or self.flushed or not reached.intersection(CLOSED), reached
        assert not self.banned or BANNED not in reached
        self.tally["checked closed"] += not (self.disabled or self.flushed)

    def move(self, state=None, accept=""):
        state = state or self.random.choice(STATES)
        variables = {"hotpath_accept": f"open_firewall,{accept}", "netfilter_state": state}
        done = self.api.play("restore" if state == "original" else "apply", **variables)
        self.timer_runs, self.was_refused = bool(timers(self.api)), done.returncode != 0
        summary = done.stdout.rpartition("Print the summary")[2]
        if self.was_refused:
            self.tally["runs that failed and said so"] += 1
            assert '"api: ' in summary, done.stdout[-3000:]
            assert not self.flushed or "in force" in summary, summary
        else:
            self.disabled, self.flushed = state == "disabled", False
            self.banned &= not self.disabled
        return state, " ".join(summary.split())[:600] if self.was_refused else "done"

    def start_over(self):
        """As the refusals advise."""
        self.banned = False
        if self.file_is_spoilt:
            self.api.sh(f"cp /root/good.rules {SAVED}")
            self.file_is_spoilt = False
        outcome = self.move("original", "lost_rule_edits,unguarded_boot")
        assert not self.was_refused, outcome
        self.api.sh("systemctl reset-failed; systemctl restart netfilter-persistent")

    def kill(self):
        state, seconds = self.random.choice(STATES), self.random.uniform(1, 4)
        options = json.dumps({"state": state, "accept": "open_firewall", "confirm_timeout": 8})
        # Its workers have process groups of their own, so they are found by this.
        mark = f"walk={uuid.uuid4()}"
        argv = ["ansible", "-e", mark, "-i", INVENTORY, "api", "-m", "hotpath.linux.netfilter", "-a", options]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        with subprocess.Popen(argv, **quiet) as controller:
            try:
                controller.wait(seconds)
            except subprocess.TimeoutExpired:
                subprocess.run(["pkill", "-KILL", "-f", mark], check=False)
        if self.random.random() < 0.5:
            self.api.infra.run("pkill -KILL -f 'Ansiball[Z]'")
        wait_until(lambda: not self.api.infra.run("pgrep -f 'Ansiball[Z]'").stdout)
        self.disabled |= state == "disabled"
        self.banned &= not self.disabled
        self.timer_runs = bool(timers(self.api))
        self.tally["kills that left a timer"] += self.timer_runs
        if self.random.random() < 0.5:
            wait_until(lambda: "hotpath-revert" not in timers(self.api), seconds=90)
            self.timer_runs = False
        return state, f"{seconds:.1f}", self.timer_runs

    def boot(self):
        self.api.reboot()
        self.banned = self.flushed = self.timer_runs = False

    def ban(self):
        self.api.sh("iptables -w -I INPUT -s 198.18.0.5 -j DROP")
        self.banned = True

    def edit_the_file(self):
        if self.file_is_spoilt:
            return "skipped"
        rule = self.random.choice(["-s 203.0.113.{} -j DROP", "-p tcp --dport 70{} -j ACCEPT"])
        self.api.sh(f"sed -i '/-i lo/i -A INPUT {rule.format(self.random.randint(10, 99))}' {SAVED}")
        if restarts := self.random.random() < 0.7:
            self.api.sh("systemctl reset-failed; systemctl restart netfilter-persistent")
            self.banned = False
        return restarts

    def save_carelessly(self):
        """Only while our translation guards the host. Otherwise the admin has removed the firewall for good."""
        if self.file_is_spoilt or self.flushed or self.settled_state() != "nftables":
            return "skipped"
        self.api.sh(f"cp {SAVED} /root/good.rules; iptables-save > {SAVED}")
        self.file_is_spoilt = True
        return None

    def flush(self):
        if self.settled_state() not in ("nftables", "iptables_nft"):
            return "skipped"
        stray = self.random.choice(["true", "iptables -w -I INPUT -s 203.0.113.1 -j DROP"])
        self.api.sh(f"nft flush ruleset; {stray}")
        self.flushed, self.banned = bool(self.client.reaches(*CLOSED)), False
        self.tally["flushes that opened the host"] += self.flushed
        assert not self.flushed or self.api.play("inspect", hotpath_fail_on_drift=True).returncode != 0
        return stray

    def settled_state(self):
        record = json.loads(self.api.sh("cat /var/lib/hotpath/netfilter.json || echo {}")).get("record")
        return record and record["applied_at"] and record["request"]["state"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_closed_port_is_closed_unless_the_user_knows_why_not(api, client, api_firewall, firewall, nft_backed, seed):
    """Odd seeds have the legacy back end. The rules let out only replies."""
    if seed % 2 == 0:
        nft_backed()
    rules = api.sh(f"cat {SAVED}").replace(":OUTPUT ACCEPT", ":OUTPUT DROP")
    firewall(rules.replace("COMMIT", f"{EGRESS}COMMIT\n"))
    close_connections()
    walk = Walk(api, client, seed)
    for dummy in range(STEPS):
        walk.step()
    walk.start_over()
    assert api_firewall() == "guarded"
    print(f"seed {seed}: {dict(walk.tally)}")
    assert walk.tally["checked closed"], "a walk with the firewall off throughout proves nothing"
