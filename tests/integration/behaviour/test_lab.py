"""A container shares the machine's kernel. Nothing that a test does in one may reach the machine's own state."""

import os

from tests.lab import cgroups

SYS_MODULE, SYS_RAWIO, SYS_TIME, AUDIT_WRITE, AUDIT_CONTROL, SYSLOG, AUDIT_READ = 16, 17, 25, 29, 30, 34, 37


def test_a_container_has_namespaces_of_its_own(api):
    kinds = {"net", "mnt", "pid", "ipc", "uts"}
    assert {
        kind for kind in kinds if api.sh(f"readlink /proc/1/ns/{kind}") != os.readlink(f"/proc/self/ns/{kind}")
    } == kinds


def test_of_the_kernels_settings_a_container_may_write_only_those_of_its_own_network(api):
    writable = api.sh("find /proc/sys /proc/irq /proc/sysrq-trigger /sys -type f -writable 2>/dev/null || true").split()
    assert "/proc/sys/net/ipv4/ip_forward" in writable
    assert [path for path in writable if not path.startswith(("/proc/sys/net/", "/sys/fs/cgroup/"))] == []


def test_a_container_may_not_touch_modules_audit_or_the_clock(api):
    allowed = int(api.sh("sed -n 's/^CapBnd:\t//p' /proc/1/status"), 16)
    forbidden = (SYS_MODULE, SYS_RAWIO, SYS_TIME, AUDIT_WRITE, AUDIT_CONTROL, SYSLOG, AUDIT_READ)
    assert [number for number in forbidden if allowed >> number & 1] == []


def test_the_files_of_a_container_count_against_the_labs_bound_on_memory(api):
    limit, size = cgroups.memory_limit(), 200 * 2**20
    assert int(limit.read_text()) == cgroups.MEMORY_BYTES
    (usage,) = [path for name in ("memory.current", "memory.usage_in_bytes") for path in limit.parent.glob(name)]
    before = int(usage.read_text())
    api.sh(f"head -c {size} /dev/zero > /root/ballast")
    grown = int(usage.read_text()) - before
    api.sh("rm /root/ballast")
    assert grown > size / 2
