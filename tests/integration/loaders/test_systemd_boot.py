"""The real kernel-install, ukify and bootctl, on a folder that stands in for the EFI partition. Nothing boots."""

import json

import pytest

from tests.support.faults import kill_sweep
from tests.support.real_host import close_connections

OFF = {"state": "disabled", "vulnerabilities": "pti"}
LINE = "root=/dev/vda ro"
INFO = "/sys/firmware/efi/efivars/LoaderInfo-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
SETTINGS = "/etc/kernel/cmdline /etc/kernel/tries /etc/kernel/entry-token /etc/kernel/install.* /usr/lib/kernel/cmdline"
KERNEL = "/boot/vmlinuz-1.0"
# As systemd's own plugin was before it learned to remove the image that a counted one replaces.
OLDER_PLUGIN = "/etc/kernel/install.d/90-uki-copy.install"
IMAGES = "/efi/EFI/Linux"
RELAXED = "SYSTEMD_RELAX_ESP_CHECKS=1"


@pytest.fixture(scope="module")
def installed(disguised):
    for package in ("systemd-boot-efi", "systemd-ukify", "systemd-boot"):
        disguised.install(package)
    disguised.sh(f"""
        echo {RELAXED} >> /etc/environment; mkdir -p /efi; mount -t tmpfs tmpfs /efi
        mount --rbind --make-rprivate /sys /mnt; mount -t tmpfs tmpfs /sys
        mkdir -p $(dirname {INFO}); echo systemd-boot > {INFO}
        for name in $(ls /mnt); do test -e /sys/$name || ln -s /mnt/$name /sys/; done
        kernel=$(ls /boot/vmlinuz-*); echo BOOT_IMAGE=/vmlinuz > /run/cmdline
        for version in 1.0 2.0; do mkdir /usr/lib/modules/$version; ln $kernel /boot/vmlinuz-$version; done
    """)
    # Only a new connection gets the variable.
    close_connections()
    yield disguised
    disguised.sh(f"""
        umount /sys /efi; umount -l /mnt; sed -i /RELAX/d /etc/environment
        rm -rf {SETTINGS} /usr/lib/modules/[12].0 /boot/vmlinuz-[12].0
    """)


@pytest.fixture
def host(installed):
    installed.sh(f"""
        rm -rf {SETTINGS} /efi/* /var/lib/hotpath; mkdir -p /efi/loader/entries /etc/kernel/install.d
        echo id > /etc/kernel/entry-token; echo {LINE} > /etc/kernel/cmdline
    """)
    return installed


def install(host, layout, version="1.0"):
    host.write("/etc/kernel/install.conf", f"layout={layout}\n")
    host.sh(f"{RELAXED} kernel-install add {version} /boot/vmlinuz-{version}")


def listed(host):
    """Each entry's file and parameters, as bootctl reads them. The default comes first."""
    entries = json.loads(host.sh(f"{RELAXED} bootctl list --json=short"))
    entries.sort(key=lambda one: not one["isDefault"])
    return [(one["path"].rpartition("/")[2], one["options"]) for one in entries]


def test_an_entry_with_two_options_lines_comes_back_after_boot_counting_has_renamed_it(host):
    text, folder = "linux /a\noptions root=/dev/vda  rw\ninitrd /b\n  options pti=on quiet\n", "/efi/loader/entries"
    host.write(f"{folder}/a+3.conf", text)
    host.switch("cpu_mitigations", **OFF)
    assert listed(host) == [("a+3.conf", "pti=off root=/dev/vda rw quiet")]
    host.sh(f"mv {folder}/a+3.conf {folder}/a.conf")
    assert not host.switch("cpu_mitigations", **OFF)["changed"]
    host.switch("cpu_mitigations", state="original")
    assert host.infra.file(f"{folder}/a.conf").content_string == text


@pytest.mark.parametrize("layout", ["bls", "uki"])
def test_a_new_kernel_gets_our_word_beside_those_that_the_vendor_ships(host, layout):
    host.sh("mv /etc/kernel/cmdline /usr/lib/kernel/")
    install(host, layout)
    found = host.snapshot()
    assert host.fact("boot")["new_kernel"] == LINE.split()
    host.switch("cpu_mitigations", **OFF)
    install(host, layout, "2.0")
    assert [line for dummy, line in listed(host)] == [f"pti=off {LINE}"] * 2
    assert host.sh("cat /usr/lib/kernel/cmdline") == LINE
    host.switch("cpu_mitigations", state="original")
    assert ([line for dummy, line in listed(host)], host.snapshot()) == ([LINE] * 2, found)


def test_the_layout_may_come_from_a_drop_in(host):
    install(host, "uki")
    host.sh("cd /etc/kernel; mkdir install.conf.d; mv install.conf install.conf.d/uki.conf")
    host.switch("cpu_mitigations", **OFF)
    assert listed(host) == [("id-1.0.efi", f"pti=off {LINE}")]


def test_an_image_with_two_profiles_is_left_to_its_owner_there_and_back(host):
    def build(line):
        host.sh(f"ukify build --linux {KERNEL} --cmdline '{line}' --join-profile /run/rescue -o {IMAGES}/id-1.0.efi")

    install(host, "uki")
    host.sh(f"ukify build --profile ID=rescue --cmdline '{LINE} single' --output /run/rescue")
    build(LINE)
    found = listed(host), host.snapshot()
    assert host.fact("boot")["next_boot"] == LINE.split()
    assert "'pti=off' in place of ''" in host.refusal("cpu_mitigations", **OFF)
    assert listed(host) == found[0]
    build(f"pti=off {LINE}")
    assert host.switch("cpu_mitigations", **OFF)["pending"]["reboot"]
    assert "'' in place of 'pti=off'" in host.refusal("cpu_mitigations", state="original")
    build(LINE)
    host.switch("cpu_mitigations", state="original")
    assert (listed(host), host.snapshot()) == found


@pytest.mark.parametrize(
    ("name", "counts", "is_older"),
    [("id-1.0.efi", True, False), ("id-1.0.efi", True, True), ("id-1.0+2-1.efi", False, False)],
)
def test_under_boot_counting_one_image_takes_the_place_of_the_other(host, name, counts, is_older):
    install(host, "uki")
    host.sh(f"cd {IMAGES}; mv id-1.0.efi new; mv new {name}; test {counts} = False || echo 3 > /etc/kernel/tries")
    if is_older:
        host.sh(f"sed 's/ rm -f / : /' /usr/lib{OLDER_PLUGIN[4:]} > {OLDER_PLUGIN}; chmod +x {OLDER_PLUGIN}")
    built = "id-1.0+3.efi" if counts else "id-1.0.efi"
    host.switch("cpu_mitigations", **OFF)
    assert (listed(host), host.sh(f"ls {IMAGES}")) == ([(built, f"pti=off {LINE}")], built)
    # As a boot that succeeds does.
    host.sh(f"cd {IMAGES}; mv {built} new; mv new id-1.0.efi")
    host.switch("cpu_mitigations", state="original")
    assert (listed(host), host.sh(f"ls {IMAGES}")) == ([(built, LINE)], built)


def test_an_image_that_has_failed_to_boot_is_cleaned_and_stays_out_of_the_way(host):
    install(host, "uki")
    host.sh("echo 3 > /etc/kernel/tries")
    host.switch("cpu_mitigations", **OFF)
    install(host, "uki", "2.0")
    host.sh(f"mv {IMAGES}/id-2.0+3.efi {IMAGES}/id-2.0+0-3.efi")
    host.switch("cpu_mitigations", state="original")
    assert listed(host) == [("id-1.0+3.efi", LINE), ("id-2.0+0-3.efi", LINE)]


def test_a_build_that_fails_leaves_only_the_image_that_has_booted(host):
    install(host, "uki")
    host.write("/etc/kernel/install.d/95-full.install", f"#!/bin/sh\ntruncate -s 9999 {IMAGES}/*+3.efi; exit 1\n")
    host.sh("chmod +x /etc/kernel/install.d/*; echo 3 > /etc/kernel/tries")
    found = host.sh(f"sha256sum {IMAGES}/*")
    assert "undone" in host.refusal("cpu_mitigations", **OFF)
    assert host.sh(f"sha256sum {IMAGES}/*") == found


def test_a_kill_at_every_step_loses_nothing(host):
    host.sh("mv /etc/kernel/cmdline /usr/lib/kernel/; echo 3 > /etc/kernel/tries")
    install(host, "uki")
    shows = f"{RELAXED} bootctl list | grep -q"
    kill_sweep(host, "cpu_mitigations", OFF, f"{shows} pti=off", f"{shows} '{LINE}'", also=f"ls {IMAGES}")
