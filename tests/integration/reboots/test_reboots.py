"""The less common paths that need the virtual machine. Each test leaves it as it was found."""

import pytest

from tests.support.real_host import close_connections, fails, succeeds

RULES = "/etc/iptables/rules.v4"
THEIRS = "/etc/default/grub.d/60-theirs.cfg"
LEAVE = {"hotpath_allow_reboot": True, "hotpath_allow_restart": True}


def play(vm, playbook, **variables):
    try:
        succeeds(vm.play(playbook, **LEAVE, **variables))
    finally:
        close_connections()


@pytest.fixture
def silent(vm):
    """As behind a NAT or a firewall: under these rules, nothing tells the controller of a lost connection."""
    silence = "".join(f"-A OUTPUT -p tcp --sport 22 --tcp-flags {flag} {flag} -j DROP\\n" for flag in ("FIN", "RST"))
    vm.sh(f"cp -p {RULES} /root/rules.v4; sed -i 's/^COMMIT/{silence}&/' {RULES}; iptables-restore {RULES}")
    close_connections()
    yield
    close_connections()
    vm.sh(f"cp -p /root/rules.v4 {RULES}; iptables-restore {RULES}")


@pytest.fixture(autouse=True)
def ends_as_found(vm):
    before = vm.snapshot(), vm.vulnerabilities()
    yield
    assert (vm.snapshot(), vm.vulnerabilities()) == before


def test_the_other_states_across_reboots(vm, vm_firewall, silent):
    """The last two reboots leave the old connection hanging."""
    found = vm.vulnerabilities()
    vm.write(THEIRS, 'GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT mitigations=auto"\n')
    vm.sh("update-grub")

    vm.switch("cpu_mitigations", state="disabled")
    # As a kernel upgrade does.
    vm.sh("update-grub")
    play(vm, "apply", cpu_mitigations_state="disabled", netfilter_state="disabled", hotpath_accept=["open_firewall"])
    assert {"nospectre_v1", "nospectre_v2", "mitigations=auto"} <= set(vm.sh("cat /proc/cmdline").split())
    assert vm.vulnerabilities()["spectre_v1"].startswith("Vulnerable")
    assert vm_firewall() == "open"

    everything = {"cpu_mitigations_state": "disabled", "cpu_mitigations_preset": "all"}
    play(vm, "apply", **everything)
    assert [word for word in vm.sh("cat /proc/cmdline").split() if "mitigations" in word] == ["mitigations=off"]
    assert vm.vulnerabilities()["spectre_v2"].startswith("Vulnerable")
    assert vm.fact("cpu_mitigations")["costs_time"] is False

    # The rules now exist only in the journal. With our ruleset spoilt, the next boot must fall back on the old loader.
    vm.switch("netfilter", state="nftables")
    assert vm_firewall() == "guarded"
    vm.sh("mv /etc/hotpath/firewall.nft /root/")
    vm.switch("syscall_audit", state="disabled")
    play(vm, "apply", **everything, cpu_mitigations_keep=["swapgs"])
    assert vm.vulnerabilities()["spectre_v1"] == found["spectre_v1"]
    assert vm.vulnerabilities()["spectre_v2"].startswith("Vulnerable")
    assert {"mitigations=auto", "nospectre_v2"} <= set(vm.sh("cat /proc/cmdline").split())
    assert (len(vm.iptables_rules()), vm_firewall()) == (1009, "guarded")

    vm.sh(f"auditctl -e 2; rm {THEIRS}; update-grub")
    assert vm.switch("syscall_audit", state="original")["pending"]["reboot"]
    play(vm, "restore")
    assert vm.audits_the_api()


def test_the_real_generator_changes_only_our_words_or_the_menu_stays(vm):
    menu, off = "/boot/grub/grub.cfg", {"state": "disabled", "vulnerabilities": "swapgs"}
    found, boot = vm.sh(f"cp -p {menu} /root/menu; cat {menu}"), vm.sh("cat /proc/sys/kernel/random/boot_id")
    repaired = vm.sh(f"sed -i -E '/^\\s*linux/s,root=\\S+,root=/dev/md0,' {menu}; cat {menu}")
    try:
        assert "root=/dev/md0" in fails(vm.play("apply", **LEAVE, cpu_mitigations_state="disabled"))
        assert (vm.sh(f"cat {menu}"), vm.sh("cat /proc/sys/kernel/random/boot_id")) == (repaired, boot)
        # As a cloud image's builder leaves it: the same device, by another name than the generator's.
        built = vm.sh(f"sed -i s,root=/dev/md0,root=/dev/vda, {menu}; cat {menu}")
        assert built != found
        assert vm.switch("cpu_mitigations", **off)["pending"]["reboot"]
        switched = vm.sh(f"cat {menu}")
        assert (switched != built, switched.replace("nospectre_v1 ", "")) == (True, built)
        assert not vm.switch("cpu_mitigations", state="original")["pending"]["reboot"]
        assert vm.sh(f"cat {menu}") == built
    finally:
        vm.sh(f"cp -p /root/menu {menu}")
