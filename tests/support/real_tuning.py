"""Short tunings of the lab's container."""

import contextlib
import json
import os
import re
import signal
import subprocess

import yaml

from tests.support.distribution import ROOT
from tests.support.real_host import INVENTORY, ansible

LOAD = {
    "benchmark_url": "http://192.0.2.1:8080/",
    "benchmark_clients": "client",
    "benchmark_duration": 1,
    "benchmark_warmup": 0,
    "benchmark_threads": 1,
}
TUNING = {
    "hotpath_services": "api",
    "hotpath_steps": "seccomp,netfilter",
    "hotpath_allow_restart": "yes",
    "hotpath_pairs": 2,
    "hotpath_alternate_seconds": 0,
    **LOAD,
}
SHORTEN_FIREWALL = "sed -i '/ -s 198.18./d' /etc/iptables/rules.v4; iptables-restore /etc/iptables/rules.v4"


def example_step(name):
    return {"name": name, **{part: f"{ROOT}/examples/steps/{name}_{part}.yml" for part in ("apply", "undo")}}


def run_example(name, part, folder, *flags, **variables):
    """One of a step's two files, as from a playbook of the user's own."""
    tasks = [{"ansible.builtin.import_tasks": example_step(name)[part]}]
    (folder / "own.yml").write_text(json.dumps([{"hosts": "api", "gather_facts": False, "tasks": tasks}]))
    return ansible("ansible-playbook", "own.yml", "-e", json.dumps(variables), *flags, cwd=folder)


def stored(folder, name="hotpath-results"):
    """By canary, what the log says of its `steps` and its `total`; and the decision."""
    log = json.loads((folder / name / "results.json").read_text())["log"]
    hosts = {}
    for canary, plan in [event for event in log if event["event"] == "planned"][-1]["canaries"].items():
        events = [event for event in log if canary == event.get("canary") or canary in event.get("canaries", [])]
        total = _step(events, "total")
        steps = [_step(events, step["name"]) for step in plan["steps"]]
        hosts[canary] = {"steps": steps, "total": total if total["samples"] else None}
    decision = yaml.safe_load((folder / name / "decision.yml").read_text())
    assert decision["hotpath_decision"].pop("end_mark") == decision.pop("hotpath_end_mark")
    return hosts, decision


def _step(events, name):
    step = {"name": name, "samples": [], "alternation": None, "profiles": {}, "verdict": None, "kept": False}
    for event in events:
        match event["event"], event.get("step") == name:
            case "planned", _:
                while 2 * len({sample["pair"] for sample in step["samples"]}) > len(step["samples"]):
                    step["samples"].pop()
            case "moved", _:
                step["kept"] = name in event["to"]
            case "discarded", True:
                step["samples"] = []
            case "sampled", True:
                step["samples"].append(event | event["figures"])
            case "alternated", True:
                step["alternation"] = event
            case "profiled", True:
                step["profiles"][event["side"]] = event["profile"]
            case "judged", True:
                step |= event["verdict"] | {"canaries": event["canaries"]}
            case "failed", True:
                step |= {"verdict": "invalid", "reason": event["cause"]}
    return step


def until_sampled_with(run, step="", but_first=0):
    """Reads a tuning's output up to a sample with the step. The order is drawn by lot."""
    shown = (re.search(rf"{step}: sample (\d+) of \d+ \(after\)", line) for line in run.stdout)
    assert any(found and int(found[1]) > but_first for found in shown)


def until_loaded_with_the_step(run, folder):
    """Up to the moment at which a load begins."""
    results = folder / "hotpath-results/results.json"
    assert any(
        "(item=start counters)" in line and json.loads(results.read_text())["log"][-1]["to"] for line in run.stdout
    )


@contextlib.contextmanager
def tuning_in_background(folder, variables):
    """Its process, in a group of its own, whose output can be read line by line."""
    argv = [
        "ansible-playbook",
        "-i",
        INVENTORY,
        "hotpath.linux.tune",
        "-e",
        json.dumps({"hotpath_hosts": "api", **variables}),
    ]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(argv, cwd=folder, text=True, start_new_session=True, **streams) as run:
        try:
            yield run
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)
