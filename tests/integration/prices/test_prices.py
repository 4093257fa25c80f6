"""A whole priced tuning, over real boots. What a CPU pays is not ours to say, so one price is planted."""

import json

import yaml

from tests.support.real_host import succeeds

MENU = "cat /boot/grub/grub.cfg"
TUNING = {
    "hotpath_steps": "cpu_mitigations",
    "hotpath_price_each": "cpu_mitigations",
    "hotpath_allow_reboot": True,
    "hotpath_accept": ["load_on_server"],
    "hotpath_pairs": 2,
    "hotpath_profile": False,
    "benchmark_url": "http://127.0.0.1:8080/",
    "benchmark_duration": 3,
    "benchmark_warmup": 1,
    "benchmark_connections": 4,
    "benchmark_threads": 1,
    # Other suites reboot with Ansible's defaults. Here they would add minutes to twenty boots.
    "ansible_pipelining": True,
}
# Every x86 CPU has this mitigation. While it is on, the API gets a twentieth of a CPU.
THROTTLE = """[Service]
ExecStartPost=+sh -c 'grep -qw nospectre_v1 /proc/cmdline || systemctl set-property --runtime api CPUQuota=5%%'
"""


def test_the_mitigations_are_priced_one_by_one_and_only_those_that_pay_go(vm, tmp_path):
    vm.write("/etc/systemd/system/api.service.d/throttle.conf", THROTTLE)
    vm.sh("systemctl daemon-reload; systemctl restart api")
    before, found = (vm.snapshot(), vm.sh(MENU)), vm.vulnerabilities()
    printed = succeeds(vm.play("tune", cwd=tmp_path, **TUNING))
    print(printed[-4000:])
    log = json.loads((tmp_path / "hotpath-results/results.json").read_text())["log"]
    decision = yaml.safe_load((tmp_path / "hotpath-results/decision.yml").read_text())
    assert len([event for event in log if event["event"] == "sampled" and event["parts"] is not None]) == 16
    parts = decision["hotpath_decision"]["parts"]
    given_up = {name for one in parts if not one["stays_on"] for name in one["part"].split("+")}
    assert given_up == set(decision.get("cpu_mitigations_vulnerabilities", []))
    assert given_up == {name for name, status in vm.vulnerabilities().items() if status != found[name]}
    assert max(parts, key=lambda one: one["gain_percent"]["estimate"])["part"] == "spectre_v1"
    assert "spectre_v1" in given_up
    assert vm.switch("cpu_mitigations", state="original")["pending"]["reboot"]
    # Only the journal is left, and waits for that reboot.
    assert (vm.snapshot()[:-1], vm.sh(MENU)) == (before[0][:-1], before[1])
