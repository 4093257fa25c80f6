"""Dresses a container up as a machine that GRUB has booted.

The module, the shell, grub-mkconfig and grub-editenv are real. The disk that grub-probe reports, /proc/cmdline and
sysfs are stand-ins, and nothing boots.
"""

from pathlib import Path

CASES = Path(__file__).parents[1] / "cases/grub"
PROBE = """#!/bin/sh
case "$*" in *=device*) echo /dev/vda ;; *=fs*_uuid*) echo 1234 ;; *=fs*) echo ext2 ;; *=drive*) echo '(hd0)' ;; esac
"""
FILES = (
    "/etc/default/grub /etc/default/grub.d /etc/kernel/cmdline /etc/kernel/proxmox-boot-uuids /boot/grub2 /boot/loader"
)


def disguise(host):
    host.write("/usr/sbin/grub-probe", PROBE)
    host.sh("""
        rm /run/systemd/container /etc/grub.d/05_debian_theme
        echo 'BOOT_IMAGE=/vmlinuz root=/dev/vda ro' > /run/cmdline; mount --bind /run/cmdline /proc/cmdline
        cd /sys/devices/system/cpu; mount -t tmpfs tmpfs vulnerabilities; cd vulnerabilities
        echo 'Mitigation: PTI' > meltdown; echo 'Mitigation: Clear CPU buffers' > mds
        ln -s /usr/sbin/grub-mkconfig /usr/sbin/grub2-mkconfig; ln -s /usr/bin/grub-editenv /usr/bin/grub2-editenv
    """)


def install(host, name):
    """A case's files, and the menu that its distribution would have."""
    host.sh(f"rm -rf {FILES} /boot/grub/grub.cfg /var/lib/hotpath")
    host.copy(CASES / name, "/")
    if name.startswith("rhel"):
        host.write("/boot/grub2/grub.cfg", "insmod blscfg\nblscfg\n")
    elif name == "amazon-linux-2":
        host.sh("mkdir /boot/grub2; grub2-mkconfig -o /boot/grub2/grub.cfg")
    elif name in ("crlf", "unbalanced-quote"):
        host.write("/boot/grub/grub.cfg", "# from before the file was broken\n")
    else:
        host.sh("update-grub")
    return host
