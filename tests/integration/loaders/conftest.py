"""Dresses a container up as a machine that GRUB has booted.

The module, the shell, grub-mkconfig and grub-editenv are real. The disk that grub-probe reports, /proc/cmdline and
sysfs are stand-ins, and nothing boots.
"""

from pathlib import Path

import pytest

CASES = Path(__file__).parents[3] / "tests/cases/grub"
PROBE = """#!/bin/sh
case "$*" in *=device*) echo /dev/vda ;; *=fs*_uuid*) echo 1234 ;; *=fs*) echo ext2 ;; *=drive*) echo '(hd0)' ;; esac
"""
FILES = (
    "/etc/default/grub /etc/default/grub.d /etc/kernel/cmdline /etc/kernel/proxmox-boot-uuids /boot/grub2 /boot/loader"
)


@pytest.fixture(scope="session")
def disguised(client):
    client.write("/usr/sbin/grub-probe", PROBE)
    client.sh("""
        rm /run/systemd/container /etc/grub.d/05_debian_theme
        echo 'BOOT_IMAGE=/vmlinuz root=/dev/vda ro' > /run/cmdline; mount --bind /run/cmdline /proc/cmdline
        cd /sys/devices/system/cpu; mount -t tmpfs tmpfs vulnerabilities; cd vulnerabilities
        echo 'Mitigation: PTI' > meltdown; echo 'Mitigation: Clear CPU buffers' > mds
        ln -s /usr/sbin/grub-mkconfig /usr/sbin/grub2-mkconfig; ln -s /usr/bin/grub-editenv /usr/bin/grub2-editenv
    """)
    return client


@pytest.fixture
def case(disguised):
    """Installs a case's files, and the menu that its distribution would have."""

    def install(name):
        disguised.sh(f"rm -rf {FILES} /boot/grub/grub.cfg /var/lib/hotpath")
        disguised.copy(CASES / name, "/")
        if name.startswith("rhel"):
            disguised.write("/boot/grub2/grub.cfg", "insmod blscfg\nblscfg\n")
        elif name == "amazon-linux-2":
            disguised.sh("mkdir /boot/grub2; grub2-mkconfig -o /boot/grub2/grub.cfg")
        elif name in ("crlf", "unbalanced-quote"):
            disguised.write("/boot/grub/grub.cfg", "# from before the file was broken\n")
        else:
            disguised.sh("update-grub")
        return disguised

    return install
