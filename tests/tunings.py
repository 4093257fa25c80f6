"""Tunings of made-up canaries, which pass through the same events as those of the playbook."""

import json
import subprocess

from plugins.module_utils._switches.register import SWITCHES
from plugins.plugin_utils import _plan, _settings, _tuning

MACHINE = {"architecture": "x86_64", "cpu_model": "Xeon", "cpus": 2, "kernel": "6.12.0-1-amd64"}
MACHINE |= {"distribution": "Debian", "container": False}
LOAD = {"method": "GET", "url": "http://api/", "headers": [], "body_bytes": 0, "senders": {"client": "wrk"}}
LOAD |= {"connections": 64, "runs": 1, "duration": 10, "warmup": 2}
PROFILE = {
    "samples": 100,
    "stacks": {"nginx": 40, "nginx;do_syscall_64;nf_hook_slow": 60},
    "shares_percent": {"netfilter": 60, "audit": 0, "seccomp": 0, "syscall_entry": 0, "mitigations": 0, "kernel": 60},
}
MOMENT = {"boot_id": "boot", "seconds_since_boot": 1.5}
SETTLED = {name: {"pending": {}, "applied_at": MOMENT} for name in SWITCHES}


class Interrupted(Exception):
    pass


def plan(steps="seccomp,netfilter", preview=None, allowed=True, machine=None, **settings):
    asked = _settings.steps_of(steps, dict.fromkeys(SWITCHES))
    usual = {"changes": ["A change."], "gives_up": ["A loss."], "journalled": {}}
    usual |= {
        "reboot": False,
        "restart": [],
        "recreate": [],
        "security_opts_in_force": {"web": ["no-new-privileges"]},
    }
    return {
        "asked": asked,
        "settings": _settings.tune_settings(settings),
        "previews": [
            usual | {"options": {name: {"accept": ["x"]} for name in step["states"]}} | (preview or {})
            for step in asked
        ],
        "allowed": dict.fromkeys(("reboot", "restart", "recreate"), allowed),
        "machine": MACHINE | (machine or {}),
        "load": LOAD,
        "profile_problem": "",
    }


def in_force(planned, *names, applied_at=MOMENT):
    """The plan of a canary on which these steps are switched."""
    previews = [
        preview | ({"changes": [], "journalled": {step["name"]: applied_at}} if step["name"] in names else {})
        for step, preview in zip(planned["asked"], planned["previews"], strict=True)
    ]
    return planned | {"previews": previews}


def begin(earlier=None, **plans):
    return _plan.begin(earlier, plans, "2026-01-01T00:00:00Z")[0]


def figures(rate, p99=1.0):
    return {
        "requests_per_second": rate,
        "latency_ms": {"p50": 0.5, "p90": 0.8, "p99": p99},
        "server_cpu": {"microseconds_per_request": 1e6 / rate, "kernel_percent": 50},
        "warnings": [],
    }


def tune(stored, rate, switched=None, most_samples=10**9):
    """`rate` gives a canary's throughput from its name and what is switched on it. Returns the latter, by canary."""
    switched = switched or {canary: set() for canary in stored["hosts"]}

    def switch(canary, states):
        switched[canary] -= set(states or {})
        switched[canary] |= {name for name, state in (states or {}).items() if state != "original"}

    for canary, record in stored["hosts"].items():
        assert record["in_hand"] is None, canary
    for name in [*(step["name"] for step in record["steps"]), "total"]:
        tunings = {canary: _tuning.Tuning(stored, name, canary) for canary in stored["hosts"]}
        for canary, tuning in tunings.items():
            turn, machine = tuning.turn(), stored["hosts"][canary]["machine"]
            for slot in turn["slots"]:
                for states in slot["path"]:
                    switch(canary, states)
                tuning.switched(SETTLED)
                if (most_samples := most_samples - 1) < 0:
                    raise Interrupted
                tuning.sample(figures(rate(canary, switched[canary])), SETTLED, machine, 0)
                if slot["profile"]:
                    tuning.profile(PROFILE)
            switch(canary, turn.get("rest"))
            tuning.rested()
        tuning.judge()
        for canary, tuning in tunings.items():
            if states := tuning.keep()["states"]:
                switch(canary, states)
                tuning.kept()
    _tuning.ending(stored, "2026-01-01T01:00:00Z")
    return switched


def report(results, folder):
    """Runs the role tuning_report through the real ansible-playbook. Returns its folder and its output."""
    (folder / "given.json").write_text(json.dumps(results))
    role = {
        "role": "hotpath.linux.tuning_report",
        "tuning_report_results": "{{ lookup('file', 'given.json') | from_json }}",
    }
    (folder / "site.yml").write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "roles": [role]}]))
    done = subprocess.run(
        ["ansible-playbook", "site.yml"], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return folder / "hotpath-results", done.stdout
