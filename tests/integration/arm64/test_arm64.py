"""An emulated Neoverse N1, the core of Graviton2, across real boots."""

from tests.support.real_host import close_connections, outcomes, succeeds, tables

ISOLATION = "journalctl -k -o cat | grep -c 'detected: Kernel page table isolation' || true"
ALL = {"cpu_mitigations_state": "disabled", "cpu_mitigations_preset": "all", "hotpath_accept": "weaker_kaslr"}


def kernel_of(vm):
    return vm.vulnerabilities(), vm.sh(ISOLATION)


def change(vm, playbook, **variables):
    assert outcomes(vm.play(playbook, hotpath_allow_reboot=True, **variables)) == {"done": "vm"}
    close_connections()


def test_inspect_finds_each_cost_and_changes_nothing(vm, tmp_path):
    before = vm.snapshot()
    vm.sh("systemd-run --quiet --unit load sh -c 'while curl -so /dev/null http://127.0.0.1:8080/[1-999]; do :; done'")
    printed = succeeds(vm.play("inspect", cwd=tmp_path, hotpath_watch_seconds=15))
    vm.sh("systemctl stop load")
    assert (vm.sh("uname -m"), vm.snapshot()) == ("aarch64", before)
    assert "Neoverse" in printed
    assert "cpu_mitigations 2 costly disabled" in tables(succeeds(vm.play("inspect")))["vm"]
    assert {"meltdown", "spectre_v2"} <= set(vm.fact("cpu_mitigations")["costly"])


def test_the_mitigations_go_off_and_come_back(vm):
    found, files = kernel_of(vm), vm.snapshot()
    assert (found[0]["spectre_v2"].startswith("Mitigation"), found[1]) == (True, "1")

    change(vm, "apply", cpu_mitigations_state="disabled")
    # This CPU isolates page tables only for KASLR, which needs a risk of its own.
    statuses, isolation = kernel_of(vm)
    assert (statuses["spectre_v2"] != found[0]["spectre_v2"], isolation) == (True, "1")
    assert statuses["spec_store_bypass"] == found[0]["spec_store_bypass"]
    assert vm.fact("cpu_mitigations")["costly"] == ["meltdown"]

    change(vm, "apply", **ALL)
    assert ("mitigations=off" in vm.sh("cat /proc/cmdline").split(), vm.sh(ISOLATION)) == (True, "0")
    assert vm.fact("cpu_mitigations")["costly"] == []
    assert "changed=0" in succeeds(vm.play("apply", **ALL))

    change(vm, "restore")
    assert (kernel_of(vm), vm.snapshot()) == (found, files)
