"""Short tunings of the lab's container."""

import json

import yaml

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
    **LOAD,
}


def succeeds(done):
    assert done.returncode == 0, done.stdout[-5000:]
    assert "DEPRECATION" not in done.stdout
    return done.stdout


def stored(folder):
    """The canaries' results, and the decision."""
    results = json.loads((folder / "hotpath-results/results.json").read_text())
    return results["hosts"], yaml.safe_load((folder / "hotpath-results/decision.yml").read_text())
