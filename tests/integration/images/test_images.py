"""The example for Packer bakes the virtual machine. A clone of its disk then boots as another machine."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from tests.lab import image
from tests.lab import vm as machines
from tests.lab.network import namespace
from tests.support import interpreters
from tests.support.distribution import ROOT
from tests.support.firewall_trials import wait_until
from tests.support.real_host import close_connections, fails, outcomes, succeeds, words

MAC, CARD = "52:54:00:00:00:09", "ens9"
# What a cloud image does: it takes any card, and has no identity of its own. The clone's gets another name,
# and so its second card, which has another driver, becomes eth0.
GENERALISE = f"""
    sed -i 's/^Name=eth0/Driver=virtio_net/' /etc/systemd/network/lab.network
    printf '[Match]\\nMACAddress={MAC}\\n[Link]\\nName={CARD}\\n' > /etc/systemd/network/10-clone.link
    rm -f /etc/hostname /var/lib/dbus/machine-id
"""
VARIABLES = {
    "hotpath_services": ["api"],
    "hotpath_health_url": "http://127.0.0.1:8080/",
    "ansible_pipelining": True,
    # An emulated CPU on a busy machine can take longer than the default to confirm.
    **{f"{switch}_confirm_timeout": 900 for switch in ("netfilter", "network_path")},
}
STATES = {f"{switch}_state": "disabled" for switch in ("cpu_mitigations", "syscall_audit", "seccomp")}
STATES |= {"netfilter_state": "nftables", "network_path_state": "tuned", "cpu_mitigations_preset": "all"}
STATES |= {"network_path_features": ["locality", "busy_poll", "no_gro", "no_qdisc"]}
IDENTITY = "hostname; cat /etc/machine-id; ip route show default | cut -d' ' -f5"
NETWORK = """
    card=$(ip route show default | cut -d' ' -f5)
    ethtool -k $card | grep generic-receive; tc qdisc show dev $card | head -n 1 | cut -d' ' -f2
    ls /sys/class/net/$card/queues | wc -l; sysctl -n net.core.busy_poll
    tr '\\0' '\\n' < /proc/$(pidof irqbalance)/cmdline | grep -c banirq || true
"""


@pytest.fixture
def packer(tmp_path):
    """Runs Packer in a copy of the example, from where the machine can be reached."""
    shutil.copytree(ROOT / "examples/packer", tmp_path, dirs_exist_ok=True, ignore=lambda *_: ["plugins.pkr.hcl"])
    (tmp_path / "variables.yml").write_text(yaml.dump(VARIABLES))

    def run(command, measured_on):
        decision = {"hotpath_decision": {"version": 2, "measured_on": [measured_on]}, **STATES}
        (tmp_path / "decision.yml").write_text(yaml.dump(decision))
        given = [f"-var={one}" for one in ("source_ami=ami-1", "instance_type=c6a.large", "ssh_username=root")]
        inside = [
            "nsenter",
            f"--net=/run/netns/{namespace('client')}",
            "env",
            "CHECKPOINT_DISABLE=1",
            "PACKER_NO_COLOR=1",
        ]
        # Its own connections, and none of this machine's known hosts.
        inside += [
            f"ANSIBLE_SSH_CONTROL_PATH_DIR={machines.STATE}",
            "ANSIBLE_SSH_COMMON_ARGS=-oUserKnownHostsFile=/dev/null",
        ]
        inside += ["ANSIBLE_HOST_KEY_CHECKING=False", "AWS_EC2_METADATA_DISABLED=true"]
        argv = [*inside, interpreters.packer(), command, *given, "."]
        return subprocess.run(
            argv, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
        )

    return run


def use_the_labs_machine(template):
    source = f"""source "null" "api" {{
      ssh_host = "10.0.2.15"
      ssh_username = var.ssh_username
      ssh_private_key_file = "{image.ssh_key()}"
    }}"""
    text = re.sub(r'(?ms)^source "amazon-ebs".*?^}', source, template.read_text())
    template.write_text(text.replace("source.amazon-ebs", "source.null"))


def protections(vm):
    return {
        "vulnerabilities": vm.vulnerabilities(),
        "audit": vm.sh("auditctl -l"),
        "seccomp": vm.seccomp_modes(),
        "iptables": vm.iptables_rules(),
        "nftables": vm.sh("nft list tables | grep hotpath || true"),
        "network": vm.sh(NETWORK).splitlines(),
    }


def files(vm):
    return [line for line in vm.snapshot() if "machine-id" not in line]


def check_a_new_vulnerability(vm, strictly):
    """The kernel stays the same. A file that is laid over its list stands for that of a later one."""
    folder = "/sys/devices/system/cpu/vulnerabilities"
    vm.sh(f"cp -r {folder} /run/later; echo Vulnerable > /run/later/not_yet_found; mount --bind /run/later {folder}")
    assert "add not_yet_found to accept" in fails(vm.play("inspect", *strictly))
    assert outcomes(vm.play("apply", *strictly, hotpath_accept="not_yet_found")) == {"done": "vm"}
    assert "it also reports not_yet_found" in words(succeeds(vm.play("inspect", *strictly)))
    vm.sh(f"umount {folder}")


def test_the_example_is_valid_as_it_stands(packer):
    assert "The configuration is valid" in succeeds(packer("validate", {}))


def test_a_build_on_other_hardware_fails(vm, packer, tmp_path):
    use_the_labs_machine(tmp_path / "api.pkr.hcl")
    assert "the gain was measured on Other" in fails(packer("build", {"cpu_model": "Other", "kernel": "6.12"}))
    assert not vm.exists("/var/lib/hotpath")


def test_a_clone_boots_with_the_decision_shows_no_drift_and_is_restored(vm, packer, tmp_path):
    vm.install("irqbalance")
    vm.sh(GENERALISE)
    before, found, builder = files(vm), protections(vm), vm.sh(IDENTITY).split()
    machine = {
        key: value for key, value in vm.fact("host").items() if key in ("cpu_model", "kernel", "vulnerabilities")
    }
    use_the_labs_machine(tmp_path / "api.pkr.hcl")
    succeeds(packer("build", machine))
    close_connections()
    baked = protections(vm)
    assert [name for name in found if baked[name] == found[name]] == []

    vm.sh(": > /etc/machine-id")
    close_connections()
    machines.start_clone("network", "clone", MAC)
    wait_until(lambda: vm.sh("systemctl show --value -p SubState hotpath-network-path") == "dead")
    clone = vm.sh(IDENTITY).split()
    assert (clone[0], clone[2], len(clone[1]), set(clone) & set(builder)) == ("clone", CARD, 32, set())
    assert protections(vm) == baked

    given = (f"--extra-vars=@{tmp_path}/{name}.yml" for name in ("variables", "decision"))
    strictly = (*given, "-e", "hotpath_fail_on_drift=true")
    printed = succeeds(vm.play("inspect", *strictly, hotpath_inspect_file=str(tmp_path / "clone.json")))
    print(printed)
    assert "nothing is needed" in printed
    assert json.loads((tmp_path / "clone.json").read_text())["hosts"]["vm"]["aged"] is None
    again = vm.play("apply", *strictly)
    assert (outcomes(again), "changed=0" in again.stdout) == ({"done": "vm"}, True)

    check_a_new_vulnerability(vm, strictly)

    restored = vm.play("restore", **VARIABLES, hotpath_allow_reboot=True, hotpath_allow_restart=True)
    assert (outcomes(restored), "Could not restore" in succeeds(restored)) == ({"done": "vm"}, False)
    close_connections()
    assert (protections(vm), files(vm)) == (found, before)
