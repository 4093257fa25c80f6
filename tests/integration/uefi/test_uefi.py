"""One machine under UEFI: with GRUB, then with systemd-boot's entries, then with a unified kernel image."""

import pytest

from tests.support.real_host import succeeds

ESP = "/boot/efi"
OFF = {"state": "disabled", "vulnerabilities": "meltdown"}
SIGNING = "[UKI]\nSecureBootPrivateKey=/root/{0}.key\nSecureBootCertificate=/root/{0}.crt\n"
ENTRIES = f"find {ESP}/loader/entries {ESP}/EFI/Linux -type f; cat {ESP}/loader/entries/*.conf 2>/dev/null || true"


@pytest.fixture(scope="module", autouse=True)
def mounted(vm):
    vm.sh(f"mkdir {ESP}; echo '/dev/vdb1 {ESP} vfat umask=077' >> /etc/fstab; systemctl daemon-reload; mount {ESP}")


def switch_and_go_back(vm, loader, meanwhile="true"):
    boot = vm.fact("boot")
    assert (boot["loader"], boot["problem"], vm.exists("/sys/firmware/efi")) == (loader, None, True)
    found = vm.snapshot(), vm.vulnerabilities(), boot["next_boot"]
    assert vm.switch("cpu_mitigations", **OFF)["pending"]["reboot"]
    vm.sh(meanwhile)
    vm.reboot()
    assert vm.vulnerabilities()["meltdown"] == "Vulnerable"
    again = vm.switch("cpu_mitigations", **OFF)
    assert (again["changed"], again["pending"]["reboot"]) == (False, False)
    succeeds(vm.play("restore", hotpath_allow_reboot=True))
    assert (vm.snapshot(), vm.vulnerabilities(), vm.fact("boot")["next_boot"]) == found


def test_grub(vm):
    vm.sh("grub-install --target=x86_64-efi --no-uefi-secure-boot")
    switch_and_go_back(vm, "GRUB (Debian)")
    assert "debian" in vm.sh("efibootmgr | grep \"^Boot$(efibootmgr | sed -n 's/^BootCurrent: //p')\"")


def test_the_entries_of_systemd_boot(vm):
    vm.sh("sed 's/BOOT_IMAGE=\\S* //' /proc/cmdline > /etc/kernel/cmdline; efibootmgr -q -B -L debian || true")
    vm.install("systemd-boot")
    vm.reboot()
    entries = vm.sh(ENTRIES)
    # As an upgrade of the kernel does.
    switch_and_go_back(vm, "systemd-boot", "kernel-install add $(uname -r) /boot/vmlinuz-$(uname -r)")
    assert vm.sh(ENTRIES) == entries


def test_a_signed_image_is_switched_only_where_it_can_be_signed_again(vm):
    for package in ("systemd-boot-efi", "systemd-ukify", "sbsigntool"):
        vm.install(package)
    vm.write("/etc/kernel/install.conf", "layout=uki\nuki_generator=ukify\n")
    vm.write("/etc/kernel/uki.conf", SIGNING.format("ours"))
    vm.sh(f"""
        for name in ours other; do
            openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=$name -keyout /root/$name.key -out /root/$name.crt
        done
        kernel-install add $(uname -r) /boot/vmlinuz-$(uname -r); rm {ESP}/loader/entries/*.conf
    """)
    for settings in ("[UKI]\n", SIGNING.format("other")):
        vm.write("/etc/kernel/uki.conf", settings)
        assert "signed" in vm.refusal("cpu_mitigations", **OFF)
    vm.write("/etc/kernel/uki.conf", SIGNING.format("ours"))
    entries = vm.sh(ENTRIES)
    switch_and_go_back(vm, "systemd-boot")
    assert vm.sh(f"sbverify --cert /root/ours.crt {ESP}/EFI/Linux/*.efi >&2; {ENTRIES}") == entries


def test_under_boot_counting_the_rebuilt_image_is_tried_and_then_kept(vm):
    """On the host that the last test has left: it boots one signed image, which has no counter."""
    images = f"cd {ESP}/EFI/Linux; ls"
    name, found = vm.sh(images), (vm.vulnerabilities(), vm.fact("boot")["next_boot"])
    vm.sh("echo 3 > /etc/kernel/tries")
    for options in (OFF, {"state": "original"}):
        assert vm.switch("cpu_mitigations", **options)["pending"]["reboot"]
        assert vm.sh(images) == name.replace(".efi", "+3.efi")
        vm.reboot()
        # It runs only in a boot that the loader has counted, and drops the counter.
        vm.sh("systemctl is-active systemd-bless-boot.service")
        assert (vm.sh(images), vm.vulnerabilities()["meltdown"] == "Vulnerable") == (name, options is OFF)
        again = vm.switch("cpu_mitigations", **options)
        assert (again["changed"], again["pending"]["reboot"]) == (False, False)
    assert (vm.vulnerabilities(), vm.fact("boot")["next_boot"], vm.exists("/var/lib/hotpath")) == (*found, False)
