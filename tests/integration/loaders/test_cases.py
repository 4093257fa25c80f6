import pytest

from tests.support.faults import kill_sweep
from tests.support.real_host import fails, outcomes

OURS = "pti=off mds=off"
BOOT = "find /boot/grub/grub.cfg /boot/grub2 /boot/loader -type f 2>/dev/null | sort | xargs sha256sum"
CRASHKERNEL = "crashkernel=1G-4G:192M,4G-64G:256M,64G-:512M"
RHEL = f"root=/dev/mapper/vg0-root ro {CRASHKERNEL} rd.lvm.lv=vg0/root console=ttyS0,115200n8"
AMAZON = "net.ifnames=0 biosdevname=0 nvme_core.io_timeout=4294967295 rd.emergency=poweroff rd.shell=0"


def everything(host):
    return host.snapshot(), host.sh(BOOT)


def first_entry(host):
    line = host.sh("cat /boot/grub*/grub.cfg | grep -m1 '^[[:space:]]*linux[[:space:]]'")
    return " ".join(line.split(" ro ", 1)[1].split())


def there_and_back(host, check, **options):
    found = everything(host)
    assert host.switch("cpu_mitigations", "--check", state="disabled", **options)["changed"]
    assert everything(host) == found
    assert host.switch("cpu_mitigations", state="disabled", **options)["pending"]["reboot"]
    check()
    assert not host.switch("cpu_mitigations", state="disabled", **options)["changed"]
    host.switch("cpu_mitigations", state="original")
    assert everything(host) == found


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("ubuntu-cloud", "console=tty1 console=ttyS0"),
        ("debian-cloud", "console=tty0 console=ttyS0,115200 earlyprintk=ttyS0,115200 consoleblank=0 net.ifnames=0"),
        ("amazon-linux-2", f"console=tty0 console=ttyS0,115200n8 {AMAZON}"),
        ("export", "console=ttyS0 panic=10 quiet"),
        ("line-continuation", "console=tty0 console=ttyS0,115200 net.ifnames=0"),
        ("no-final-newline", "console=ttyS0 quiet"),
        ("commented-out", ""),
        ("init-separator", "console=ttyS0 -- verbose"),
    ],
)
def test_our_words_reach_the_generated_entry_and_theirs_stay_in_order(case, name, theirs):
    host = case(name)

    def check():
        assert first_entry(host) == f"{OURS} {theirs}".strip()

    there_and_back(host, check)


@pytest.mark.parametrize("rpm", [False, True])
def test_a_conflict_that_comes_through_a_variable_is_replaced_and_returns(case, rpm):
    host = case("variable-references")
    if rpm:
        host.sh("truncate -s -1 /etc/default/grub; rm /boot/grub/grub.cfg")
        host.sh("mkdir /boot/grub2; grub2-mkconfig -o /boot/grub2/grub.cfg")
    host.sh("echo 'BOOT_IMAGE=/vmlinuz mitigations=auto,nosmt' > /run/cmdline")

    def check():
        assert first_entry(host) == "mitigations=off console=ttyS0,115200"
        assert '="$GRUB_CMDLINE_LINUX $CPU_OPTS"\n' in host.sh("cat /etc/default/grub")

    try:
        there_and_back(host, check, preset="all")
    finally:
        host.sh("echo BOOT_IMAGE=/vmlinuz > /run/cmdline")


@pytest.mark.parametrize(("root", "snapshots"), [(True, False), (True, True), (False, True)])
def test_a_menu_as_suse_generates_it_is_fresh(case, root, snapshots):
    """Its generator writes no ro, and can leave out root=. For snapshots it adds a variable, and an entry on top."""
    host, scripts = case("amazon-linux-2"), "/etc/grub.d"
    host.write("/etc/default/grub", 'GRUB_CMDLINE_LINUX="quiet"\nGRUB_CMDLINE_LINUX_DEFAULT="mitigations=auto"\n')
    host.sh(f"cp -a {scripts} /run/; sed -i 's/ ro ${{args}}/ ${{args}}/' {scripts}/10_linux")
    try:
        if not root:
            host.sh(f"sed -i 's/ root=${{linux_root_device_thisversion}}//' {scripts}/10_linux")
        if snapshots:
            host.write("/run/variable", "GRUB_CMDLINE_LINUX=$GRUB_CMDLINE_LINUX' ${extra_cmdline}'\n")
            host.write("/run/help", 'if [ -n "$extra_cmdline" ]; then\n  menuentry "Help" {\n    read\n  }\nfi\n')
            host.sh(f"sed -i '2r /run/variable' {scripts}/10_linux; echo 'cat /run/help' >> {scripts}/00_header")
        host.sh("grub2-mkconfig -o /boot/grub2/grub.cfg; echo BOOT_IMAGE=/vmlinuz mitigations=auto > /run/cmdline")

        def check():
            line = host.sh("grep -m1 '^[[:space:]]*linux[[:space:]]' /boot/grub2/grub.cfg").split()[2:]
            assert line == ["root=/dev/vda"] * root + ["mitigations=off", "quiet"] + ["${extra_cmdline}"] * snapshots

        there_and_back(host, check, preset="all")
    finally:
        host.sh(f"cp -a /run/grub.d/. {scripts}; rm -r /run/grub.d; echo BOOT_IMAGE=/vmlinuz > /run/cmdline")


def test_a_cancelled_assignment_is_not_configured(case):
    facts = case("duplicated-assignment").fact("cpu_mitigations")
    assert facts["next_boot_parameters"] == facts["new_kernel_parameters"] == []


def test_bls_entries_the_defaults_and_the_seed_for_new_kernels_all_change(case):
    host = case("rhel9-bls")

    def check():
        assert host.sh("sed -n 's/^options //p' /boot/loader/entries/*") == f"{OURS} {RHEL}\n{OURS} {RHEL} nosmt"
        assert host.sh("cat /etc/kernel/cmdline") == f"{OURS} {RHEL}"
        assert host.sh(". /etc/default/grub; echo $GRUB_CMDLINE_LINUX").startswith(f"{OURS} crashkernel=")
        boot = host.fact("boot")
        assert (boot["loader"], boot["next_boot"][-1], " ".join(boot["new_kernel"])) == (
            "GRUB (BLS)",
            "nosmt",
            f"{OURS} {RHEL}",
        )

    there_and_back(host, check)


def test_bls_seeds_new_kernels_from_a_copy_of_the_vendors_line(case):
    host = case("rhel9-bls")
    host.sh("mv /etc/kernel/cmdline /usr/lib/kernel/")

    def check():
        assert host.sh("cat /etc/kernel/cmdline /usr/lib/kernel/cmdline") == f"{OURS} {RHEL}\n{RHEL}"

    try:
        there_and_back(host, check)
    finally:
        host.sh("rm /usr/lib/kernel/cmdline")


def test_kernelopts_changes_through_grubs_tool_and_references_stay(case):
    host = case("rhel8-kernelopts-tuned")

    def check():
        assert f"kernelopts={OURS} {RHEL}" in host.sh("grub-editenv /boot/grub2/grubenv list").splitlines()
        assert host.infra.file("/boot/grub2/grubenv").size == 1024
        assert host.sh("grep ^options /boot/loader/entries/*") == "options $kernelopts $tuned_params"
        assert host.sh(". /etc/default/grub; echo $GRUB_CMDLINE_LINUX_DEFAULT") == "$tuned_params"

    there_and_back(host, check)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("crlf", "line endings"),
        ("unbalanced-quote", "shell"),
        ("proxmox-systemd-boot", "proxmox-boot-tool"),
    ],
)
def test_refusals(case, name, cause):
    host = case(name)
    found = everything(host)
    assert cause in host.refusal("cpu_mitigations", state="disabled")
    assert everything(host) == found


def test_a_default_entry_that_the_defaults_do_not_reach_is_refused(case):
    host = case("export")
    host.sh("echo GRUB_DEFAULT=Mine >> /etc/default/grub")
    host.sh("printf '### BEGIN custom\\nmenuentry Mine {\\nlinux /vmlinuz\\n}\\n' >> /boot/grub/grub.cfg")
    assert "ordinary" in host.refusal("cpu_mitigations", state="disabled")


def test_a_wrong_entry_is_undone_to_the_state_before_the_call(case):
    host = case("export")
    host.write("/etc/default/grub.d/zzz.cfg", "GRUB_CMDLINE_LINUX=$(echo $GRUB_CMDLINE_LINUX | sed s/mds=off//)\n")
    for earlier in ({"state": "original"}, {"state": "disabled", "vulnerabilities": "pti"}):
        host.switch("cpu_mitigations", **earlier)
        before = everything(host)
        assert "undone" in host.refusal("cpu_mitigations", state="disabled")
        assert everything(host) == before


def test_the_way_back_does_not_regenerate_away_a_word_in_the_menu(case):
    host = case("export")
    host.switch("cpu_mitigations", state="disabled")
    host.sh("sed -i 's/panic=10/panic=10 nomodeset/' /boot/grub/grub.cfg")
    assert "stale_boot_menu" in host.refusal("cpu_mitigations", state="original")


@pytest.mark.parametrize("name", ["ubuntu-cloud", "amazon-linux-2"])
def test_a_root_that_was_repaired_by_hand_stays_there_and_back(case, name):
    host = case(name)
    repair = "sed -i 's,root=/dev/vda ,root=/dev/md0 ,' /boot/grub*/grub.cfg"
    host.sh(repair)
    found = everything(host)
    refusal = host.refusal("cpu_mitigations", state="disabled")
    assert ("root=/dev/vda" in refusal, "root=/dev/md0" in refusal) == (True, True)
    assert everything(host) == found
    # The first advice: the generator learns of the repair.
    host.sh("echo GRUB_DEVICE=/dev/md0 >> /etc/default/grub")
    assert host.switch("cpu_mitigations", state="disabled")["pending"]["reboot"]
    host.sh("sed -i /GRUB_DEVICE/d /etc/default/grub")
    switched = host.sh(BOOT)
    result = host.module("cpu_mitigations", state="original")
    assert (result["failed"], "pending" in result, host.sh(BOOT)) == (True, False, switched)
    # The second: our words go by hand.
    assert "'mds=off pti=off'" in result["msg"]
    host.sh(f"sed -i 's/{OURS} //' /boot/grub*/grub.cfg")
    host.switch("cpu_mitigations", state="original")
    assert everything(host) == found


def test_no_playbook_reboots_past_a_menu_that_could_not_be_replaced(case):
    host, started = case("export"), "cut -d' ' -f22 /proc/1/stat"
    host.switch("cpu_mitigations", state="disabled")
    host.sh(f"sed -i 's,root=/dev/vda ,root=/dev/md0 ,' /boot/grub/grub.cfg; echo BOOT_IMAGE=/a {OURS} > /run/cmdline")
    before = host.sh(f"{BOOT}; {started}")
    other = {"cpu_mitigations_state": "disabled", "cpu_mitigations_preset": "all"}
    try:
        for playbook, variables in (("apply", other), ("restore", {})):
            assert "root=/dev/md0" in fails(host.play(playbook, hotpath_allow_reboot=True, **variables))
            assert host.sh(f"{BOOT}; {started}") == before
    finally:
        host.sh("echo BOOT_IMAGE=/vmlinuz > /run/cmdline")


def test_our_words_in_a_line_that_someone_edited_are_no_successful_restore(case):
    host = case("export")
    host.switch("cpu_mitigations", state="disabled")
    host.sh("sed -i 's/mds=off/mds=off l1tf=off/' /etc/default/grub.d/zz-hotpath.cfg; update-grub")
    result = host.module("cpu_mitigations", state="original")
    assert result["failed"]
    assert "'mds=off'" in result["msg"]


@pytest.mark.parametrize("name", ["export", "rhel9-bls"])
def test_enabled_lifts_the_images_parameter_until_original(case, name):
    host = case(name)
    host.sh("""
        files=$(grep -rls console /etc/default/grub /boot/loader /etc/kernel/cmdline || true)
        sed -i 's/console=ttyS0/mitigations=off &/' $files
        test -e /boot/grub2 || update-grub
    """)
    found = everything(host)
    assert host.switch("cpu_mitigations", state="enabled")["after"]["next_boot_parameters"] == []
    assert not host.switch("cpu_mitigations", state="enabled")["changed"]
    assert host.switch("cpu_mitigations", state="original")["pending"]["reboot"]
    host.sh("echo BOOT_IMAGE=/vmlinuz mitigations=off > /run/cmdline")
    host.switch("cpu_mitigations", state="original")
    host.sh("echo BOOT_IMAGE=/vmlinuz > /run/cmdline")
    assert everything(host) == found


def test_other_tenants_are_seen(case):
    host = case("export")
    host.write("/etc/libvirt/qemu/guest.xml", "")
    host.sh("useradd -s /bin/sh first; useradd -s /bin/sh second")
    assert "virtual_machines" in host.refusal("cpu_mitigations", state="disabled")
    refusal = host.refusal("cpu_mitigations", state="disabled", accept="virtual_machines")
    assert ("shared_host" in refusal, "first, second" in refusal) == (True, True)
    assert host.switch("cpu_mitigations", state="disabled", accept="virtual_machines,shared_host")["changed"]
    host.sh("rm -r /etc/libvirt; userdel first; userdel second")


@pytest.mark.parametrize(
    "unapplied",
    [
        "sed -i 's/panic=10/& mitigations=off/' /etc/default/grub",
        "sed -i 's/panic=10/& l1tf=full,force/' /boot/grub/grub.cfg",
    ],
)
def test_the_mitigation_words_of_others_are_not_applied_or_erased_in_passing(case, unapplied):
    host = case("export")
    host.sh(unapplied)
    assert "stale_boot_menu" in host.refusal("cpu_mitigations", state="disabled", vulnerabilities="pti")


def test_a_new_kernel_without_our_words_is_drift(case):
    host = case("rhel9-bls")
    host.sh("cp $(ls /boot/loader/entries/* | head -n 1) /root/entry")
    host.switch("cpu_mitigations", state="disabled")
    host.sh("cp /root/entry /boot/loader/entries/new-9.9.conf")
    done = host.play("apply", "--check", "--diff", cpu_mitigations_state="disabled")
    assert outcomes(done) == {"drifted": "client"}
    assert f"+options {OURS} {RHEL}" in done.stdout


@pytest.mark.parametrize("name", ["debian-cloud", "amazon-linux-2", "rhel9-bls", "rhel8-kernelopts-tuned"])
def test_a_kill_at_every_step_loses_nothing(case, name):
    entries = "/boot/grub*/grub.cfg /boot/grub*/grubenv /boot/loader/entries/*"
    switched = f"cat {entries} 2>/dev/null | grep -q '{OURS}'"
    bootable = f"cat {entries} 2>/dev/null | grep -q 'root=.* ro '"
    kill_sweep(case(name), "cpu_mitigations", {"state": "disabled"}, switched, bootable, also=BOOT)
