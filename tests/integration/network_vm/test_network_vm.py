"""network_path on two real drivers: virtio_net, which SSH and the load cross, and vmxnet3."""

import pytest

from tests.support.firewall_trials import wait_until
from tests.support.network_path import FEATURES, OWN, all_protocol_sockets, settings
from tests.support.real_host import succeeds
from tests.support.real_tuning import stored

# An emulated CPU on a busy machine can take longer than the default to confirm.
PATIENT = {"confirm_timeout": 900}
ALL = {"state": "tuned", "interfaces": ["eth0", "eth1"], "sysctls": OWN, "accept": "stopped_listeners", **PATIENT}
ALL |= {"features": FEATURES}
INTERRUPTS = r"""
    grep -E 'put\.[01]$|rxtx-' /proc/interrupts | while read -r irq rest; do
        echo "${rest##*-} ${irq%:} $(cat /proc/irq/${irq%:}/smp_affinity_list)"
    done
"""
PINNED = {"input.0": "0", "output.0": "0", "input.1": "1", "output.1": "1", "0": "0", "1": "1"}


def interrupts(vm):
    """By queue, its number and its CPUs."""
    return {queue: (irq, cpus) for queue, irq, cpus in map(str.split, vm.sh(INTERRUPTS).splitlines())}


def cpus(vm):
    return {queue: one for queue, (dummy, one) in interrupts(vm).items()}


def unpin_an_interrupt(vm):
    """virtio_net pins its interrupts by itself, which many drivers do not."""
    vm.sh(f"echo 0-1 > /proc/irq/{interrupts(vm)['input.1'][0]}/smp_affinity_list")


def require_tuned(vm):
    assert cpus(vm) == PINNED
    assert vm.sh("cd /sys/class/net/eth0/queues; echo * $(cat tx-*/xps_cpus)") == "rx-0 rx-1 tx-0 tx-1 1 2"
    assert vm.sh("cat /sys/class/net/eth0/queues/*/byte_queue_limits/limit_min").split() == ["1879048192"] * 2
    for device in ("eth0", "eth1"):
        assert vm.sh(f"tc qdisc show dev {device} | cut -d' ' -f2") == "noqueue"
        assert "generic-receive-offload: off" in vm.sh(f"ethtool -k {device}")
    sysctls = "net.core.busy_poll net.ipv4.tcp_congestion_control net.ipv4.tcp_slow_start_after_idle"
    assert (vm.sh(f"sysctl -n {sysctls}").split(), all_protocol_sockets(vm)) == (["50", "reno", "0"], 0)
    banned = vm.sh("tr '\\0' '\\n' < /proc/$(pidof irqbalance)/cmdline | sed -n 's/--banirq=//p'").split()
    assert {irq for irq, dummy in interrupts(vm).values()} <= set(banned)
    assert not vm.fact("network_path")["drifted"]


@pytest.fixture(scope="module", autouse=True)
def second_device(vm):
    vm.write("/etc/systemd/network/second.network", "[Match]\nName=eth1\n[Network]\nAddress=10.0.3.15/24\n")
    vm.sh("networkctl reload")
    wait_until(lambda: vm.sh("cat /sys/class/net/eth1/operstate") == "up")


def test_interrupts_and_queues_go_back_to_where_they_were(vm):
    vm.sh("ethtool -L eth0 combined 4; echo 3 > /sys/class/net/eth0/queues/rx-1/rps_cpus")
    unpin_an_interrupt(vm)
    before = vm.snapshot(), settings(vm), cpus(vm)
    assert vm.fact("network_path")["costs_time"]
    preview = vm.switch("network_path", "--check", **ALL)
    assert (vm.snapshot(), settings(vm), cpus(vm)) == before
    result = vm.switch("network_path", **ALL)
    print(result["changes"], result["left_out"])
    assert (result["changes"], cpus(vm)) == (preview["changes"], PINNED)
    assert any("coalescing" in what for what in result["left_out"])
    assert not any("coalescing" in loss for loss in result["gives_up"])
    # As from one trial of a pricing to the next.
    vm.switch("network_path", **ALL | {"features": ["no_qdisc", "reno"]})
    assert cpus(vm) == before[2]
    vm.switch("network_path", state="original", **PATIENT)
    assert (vm.snapshot(), cpus(vm)) == (before[0], before[2])
    # The kernel had given the two late queues pfifo_fast. Now all four have its default.
    assert vm.sh("tc qdisc show dev eth0 | cut -d' ' -f2").split() == ["mq", *["fq_codel"] * 4]
    was, now = ({line for line in lines if not line.startswith("qdisc")} for lines in (before[1], settings(vm)))
    assert was == now


def test_tune_measures_by_load_that_crosses_the_device(vm, tmp_path):
    unpin_an_interrupt(vm)
    before = vm.snapshot(), settings(vm), cpus(vm)
    load = {"url": "http://10.0.2.15:8080/", "clients": "client", "duration": 2, "warmup": 0, "threads": 1}
    tuning = {"hotpath_steps": "network_path", "hotpath_pairs": 2, "hotpath_keep": "none", "hotpath_profile": False}
    tuning |= {"network_path_features": FEATURES, "network_path_confirm_timeout": 900, "ansible_pipelining": True}
    parts = vm.switch("network_path", "--check", state="tuned", features=FEATURES)["parts"]
    assert [one["name"] for one in parts] == ["locality", "busy_poll", "no_qdisc", "no_gro", "reno"]
    succeeds(vm.play("tune", cwd=tmp_path, **tuning, **{f"benchmark_{key}": load[key] for key in load}))
    (step,) = stored(tmp_path)[0]["vm"]["steps"]
    assert [sample["requests_per_second"] > 0 for sample in step["samples"]] == [True] * 4
    assert (vm.snapshot(), settings(vm), cpus(vm)) == before


def test_each_feature_outlasts_a_boot_that_numbers_the_interrupts_anew(vm):
    vm.sh("ethtool -L eth0 combined 1")
    for package in ("irqbalance", "lldpd"):
        vm.install(package)
    wait_until(lambda: all_protocol_sockets(vm))
    before, numbers = (vm.snapshot(), settings(vm)), interrupts(vm)
    vm.switch("network_path", **ALL)
    require_tuned(vm)
    vm.write("/etc/modprobe.d/renumber.conf", "blacklist virtio_rng\n")
    vm.reboot()
    vm.sh("rm /etc/modprobe.d/renumber.conf")
    assert interrupts(vm)["0"][0] != numbers["0"][0]
    require_tuned(vm)
    vm.switch("network_path", state="original", **PATIENT)
    wait_until(lambda: all_protocol_sockets(vm))
    assert (vm.snapshot(), settings(vm)) == before
    assert "banirq" not in vm.sh("systemctl cat irqbalance; cat /proc/$(pidof irqbalance)/cmdline | tr '\\0' ' '")


def test_a_dhcp_client_is_named_and_never_stopped(vm):
    vm.install("isc-dhcp-client")
    vm.sh("systemd-run --unit=lease dhclient -d -sf /bin/true eth1")
    wait_until(lambda: "dhclient" in vm.sh("ss --packet --processes"))
    message = vm.refusal("network_path", **ALL | {"features": "no_packet_sockets", "sysctls": {}})
    assert ("lease.service" in message, "address" in message) == (True, True)
    vm.sh("systemctl is-active lease lldpd; systemctl stop lease")
