def test_nothing_rebooted_without_leave(vm):
    now, found = vm.as_found("vulnerabilities", vm.vulnerabilities)
    assert now == found
    assert "nospectre_v2" not in vm.sh("cat /proc/cmdline")
    assert "nospectre_v2" in vm.sh("cat /boot/grub/grub.cfg")


def test_the_facts_say_so_and_load_no_module(vm):
    modules = vm.sh("cut -d' ' -f1 /proc/modules | sort")
    facts = vm.switch("overhead_facts")["ansible_facts"]
    assert vm.sh("cut -d' ' -f1 /proc/modules | sort") == modules
    assert facts["hotpath_cpu_mitigations"]["pending"]["reboot"] is True
    assert facts["hotpath_syscall_audit"]["pending"]["restart"] == []
    assert facts["hotpath_syscall_audit"]["summary"] == "never,task"
    boot = facts["hotpath_boot"]
    assert ["nospectre_v2" in boot[when] for when in ("running", "next_boot", "new_kernel")] == [False, True, True]
