"""The same real packets go through iptables and through our translation, and must meet the same fate."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from plugins.module_utils._nft.compiler import compile_rules
from plugins.module_utils._system.netfilter import dump, outline
from plugins.module_utils._system.netfilter.dump import COMMANDS
from tests.lab.hosts import SSH_CONFIG

from .packet_probe import HOST, LINKS, SYN

PROBE = Path(__file__).with_name("packet_probe.py")
# Its nft is another version than the lab's. The probe leaves this machine's own network namespace alone.
THIS_MACHINE = "local"
# Where the translation is loaded.
NFT_HOST = os.environ.get("HOTPATH_NFT_HOST", "client")


class Trial(NamedTuple):
    family: str
    rules: str
    flows: list
    untracked_ports: tuple = ()

    def job(self):
        tracks = re.search(r"state |connmark|connlimit|CONNMARK|-j ([SD]NAT|MASQUERADE|REDIRECT)", self.rules)
        return {"family": self.family, "rules": self.rules, "flows": self.flows, "tracks": bool(tracks)}


class Original(NamedTuple):
    trial: Trial
    saved: str
    stories: list

    def compiled(self):
        return compile_rules({self.trial.family: dump.parse(self.saved, "the test")}, self.trial.untracked_ports)


def examine(host, jobs):
    remote = ["ssh", "-F", SSH_CONFIG, host, f"python3 -c {shlex.quote(PROBE.read_text())}"]
    command = [sys.executable, PROBE] if host == THIS_MACHINE else remote
    done = subprocess.run(command, input=json.dumps(jobs), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def through_iptables(host, trials, backend="legacy", logs=False):
    tools = [f"{COMMANDS[trial.family]}-{backend}" for trial in trials]
    jobs = [
        {**trial.job(), "load": [f"{tool}-restore", "--wait"], "show": [f"{tool}-save"], "logs": logs}
        for trial, tool in zip(trials, tools, strict=True)
    ]
    results = examine(host, jobs)
    return [Original(trial, one["shown"], one["stories"]) for trial, one in zip(trials, results, strict=True)]


def through_ours(host, originals, logs=False, tamper=str):
    """The stories of each translation, whose listing must also have the outline that the compiler promised."""
    compiled = [original.compiled() for original in originals]
    jobs = [
        {
            **original.trial.job(),
            "rules": tamper(one.script),
            "load": ["nft", "-f", "-"],
            "show": [
                "nft",
                "--json",
                "list",
                *(["table", original.trial.family, "hotpath"] if one.script else ["sets"]),
            ],
            "logs": logs,
        }
        for original, one in zip(originals, compiled, strict=True)
    ]
    results = examine(host, jobs)
    for one, result in zip(compiled, results, strict=True):
        for digest in one.digests.values():
            assert outline.of_listing(json.loads(result["shown"])["nftables"]).digest() == digest, one.script
    return [result["stories"] for result in results]


def _as_promised(story, flow, trial):
    """Without what untracked_ports is documented to change. What peers can send to the server is always compared."""
    lines = [line.removesuffix(" tracked") for line in story if not line.endswith(": nothing")]
    is_exempt = flow["protocol"] == "tcp" and {flow["sport"], flow["dport"]} & set(trial.untracked_ports)
    if not is_exempt or flow["from"] == "local":
        return lines
    host = f"({HOST[trial.family]}|{LINKS[trial.family]['second']})"
    # The error with which the host tells itself that its own reply was rejected.
    changed = rf"[\w ]+: (lo|in) {host}>{host} icmp"
    if flow["flags"] != SYN:
        # The reset or the error with which it answers a stray packet.
        changed += rf"|\w+: (eth0|wan1) {host}>\S+ (icmp|tcp \S+ flags (4|20)\b)"
    return [line for line in lines if not re.match(changed, line)]


def differences(originals, translations):
    """For each ruleset, its first conversation that went another way."""
    found = []
    for original, stories in zip(originals, translations, strict=True):
        for flow, theirs, ours in zip(original.trial.flows, original.stories, stories, strict=True):
            if original.trial.untracked_ports:
                theirs, ours = (_as_promised(story, flow, original.trial) for story in (theirs, ours))
            if theirs != ours:
                parts = [original.saved, original.compiled().script, str(flow), "iptables:", *theirs, "ours:", *ours]
                found.append("\n".join(parts))
                break
    return found


def assert_same(host, originals, logs=False):
    translations = through_ours(host, originals, logs)
    found = differences(originals, translations)
    assert not found, f"{len(found)} of {len(originals)} rulesets differ. The shortest:\n{min(found, key=len)}"
    return translations
