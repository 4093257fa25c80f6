"""A whole priced tuning, over real boots. An emulated CPU pays for page table isolation, and for little else."""

import json

import yaml

from tests.lab import hosts
from tests.support import real_host
from tests.support.real_host import succeeds

TUNING = {
    "hotpath_steps": "cpu_mitigations",
    "hotpath_price_each": "cpu_mitigations",
    "hotpath_allow_reboot": True,
    "hotpath_accept": ["load_on_server"],
    "hotpath_pairs": 4,
    "hotpath_profile": False,
    "benchmark_url": "http://127.0.0.1:8080/",
    "benchmark_duration": 5,
    "benchmark_warmup": 1,
    "benchmark_connections": 16,
    "benchmark_threads": 1,
}


def test_the_mitigations_are_priced_one_by_one_and_only_those_that_pay_go(vm, tmp_path, monkeypatch):
    monkeypatch.setattr(real_host, "LONGEST_RUN", 7200)
    before, found = vm.snapshot(), vm.vulnerabilities()
    printed = succeeds(vm.play("tune", cwd=tmp_path, **TUNING))
    print(printed[-4000:])
    log = json.loads((tmp_path / "hotpath-results/results.json").read_text())["log"]
    decision = yaml.safe_load((tmp_path / "hotpath-results/decision.yml").read_text())
    assert len([event for event in log if event["event"] == "sampled" and event["parts"] is not None]) == 16
    parts = decision["hotpath_decision"]["parts"]
    given_up = {name for one in parts if not one["stays_on"] for name in one["part"].split("+")}
    assert given_up == set(decision.get("cpu_mitigations_vulnerabilities", []))
    assert given_up == {name for name, status in vm.vulnerabilities().items() if status != found[name]}
    # What a real CPU pays is not ours to say.
    assert hosts.has_kvm() or max(parts, key=lambda one: one["gain_percent"]["estimate"])["part"] == "meltdown"
    succeeds(vm.play("restore", hotpath_allow_reboot=True))
    assert (vm.snapshot(), vm.vulnerabilities()) == (before, found)
