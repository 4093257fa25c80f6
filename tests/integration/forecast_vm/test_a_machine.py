"""What a watch needs a kernel of its own for: audit, the mitigations, a quota, the clock and the modules."""

import json

from tests.support.real_host import succeeds


def test_a_machine_gets_floors_and_its_other_costs_and_loads_no_module(vm, tmp_path):
    vm.sh("""
        systemctl set-property --runtime api CPUQuota=20%
        echo acpi_pm > /sys/devices/system/clocksource/clocksource0/current_clocksource
        systemd-run --quiet --unit=traffic wrk -t1 -c8 -d1h --timeout 30 http://127.0.0.1:8080/
    """)
    modules = vm.sh("cut -d' ' -f1 /proc/modules | sort")
    succeeds(vm.play("inspect", cwd=tmp_path, hotpath_watch_seconds=20))
    assert vm.sh("cut -d' ' -f1 /proc/modules | sort") == modules
    found = json.loads((tmp_path / "hotpath-results/forecast.json").read_text())["hosts"]["vm"]
    changes = {one["switch"]: one for one in found["forecast"]}
    assert found["watched"]["unsampled"] is None
    assert (changes["cpu_mitigations"]["low_percent"] > 0, changes["cpu_mitigations"]["high_percent"]) == (True, None)
    assert changes["syscall_audit"]["options"] == {"services": ["api.service"]}
    assert 0 < changes["syscall_audit"]["high_percent"] < 20
    assert {one["kind"] for one in found["watched"]["other_costs"]} >= {"quota", "clock"}
    assert "# hotpath_allow_reboot: true" in (tmp_path / "hotpath-results/tuning.yml").read_text()
