def test_sysfs_shows_the_preset(vm):
    now, found = vm.as_found("vulnerabilities", vm.vulnerabilities)
    for name in ("spectre_v1", "spectre_v2", "meltdown", "mds"):
        assert (found[name].startswith("Vulnerable"), now[name].split(":")[0].split(";")[0]) == (
            name == "mds",
            "Vulnerable",
        )
        assert "attempted" not in now[name]
    for kept in ("l1tf", "itlb_multihit", "spec_store_bypass", "srbds"):
        assert now[kept] == found[kept]


def test_the_other_parameters_stay_in_order(vm):
    assert vm.sh("cat /proc/cmdline").endswith(" console=tty0 console=ttyS0 net.ifnames=0 quiet")
