"""Builds the hosts' file systems once, and again only when their recipe changes."""

from __future__ import annotations

import hashlib
import ipaddress
import shutil
from pathlib import Path

from .cache import cached
from .system import FILES, run

SUITE = "trixie"
PACKAGES = (
    "systemd-sysv,udev,dbus,linux-image-cloud-amd64,initramfs-tools,zstd,grub-pc,openssh-server,python3,sudo,"
    "auditd,nftables,iptables,iptables-persistent,kmod,iproute2,procps,nginx-light,wrk,curl,"
    "docker.io,docker-cli,busybox-static,nghttp2-client,linux-perf,conntrack,ipset,openssl,"
    "grub-efi-amd64-bin,efibootmgr,fdisk,mtools,ethtool"
)
# Downloaded but not installed, since they would change every host. A test installs one from SHELF/NAME/*.deb.
SHELF, SHELVED = "/var/cache/shelf", ["tuned", "ufw", "firewalld", "fail2ban", "docker-compose"]
SHELVED += ["systemd-boot", "systemd-boot-efi", "systemd-ukify", "sbsigntool", "irqbalance", "lldpd", "isc-dhcp-client"]
SHELVED += ["haproxy", "prometheus", "podman", "aardvark-dns", "passt", "uidmap"]
MASKED = {
    "common": ["nginx.service", "systemd-networkd-wait-online.service", "apt-daily.timer", "apt-daily-upgrade.timer",
               "dpkg-db-backup.timer", "fstrim.timer", "e2scrub_all.timer", "e2scrub_reap.service"],
    # Audit is not namespaced: a container must keep its hands off the real machine's.
    "container": ["auditd.service", "audit-rules.service", "systemd-journald-audit.socket", "console-getty.service"],
    "vm": ["getty@tty1.service", "getty-static.service", "serial-getty@ttyS0.service",
           # Under emulation, each of these takes a second or so of every boot.
           "dev-hugepages.mount", "dev-mqueue.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount",
           "sys-kernel-config.mount", "sys-fs-fuse-connections.mount", "modprobe@.service", "kmod-static-nodes.service",
           "systemd-udev-load-credentials.service", "systemd-journal-catalog-update.service", "ldconfig.service",
           "systemd-random-seed.service", "systemd-binfmt.service", "proc-sys-fs-binfmt_misc.automount",
           "systemd-network-generator.service", "systemd-networkd-persistent-storage.service"],
}  # fmt: skip
# They run at every boot and every daemon-reload, and have nothing to do in the virtual machine.
IDLE_GENERATORS = ["debug", "getty", "hibernate-resume", "rc-local", "run", "ssh", "system-update", "sysv", "tpm2"]
BLOCKED_ADDRESSES = {"container": 10_000, "vm": 1_000}


def container_root() -> Path:
    return cached("container", _recipe(), lambda target: _customise("container", target / "root")) / "root"


def vm_files() -> Path:
    """A folder that holds disk.raw, grub.img for the BIOS, and esp.raw for UEFI."""
    return cached("vm", _recipe(), _build_vm)


def ssh_key() -> Path:
    return _base() / "id_ed25519"


def host_key() -> str:
    """Every host has the same."""
    return (_base() / "root/etc/ssh/ssh_host_ed25519_key.pub").read_text()


def _base() -> Path:
    return cached("base", f"{SUITE} {PACKAGES} {SHELVED}".encode(), _bootstrap)


def _recipe() -> bytes:
    files = [Path(__file__), *sorted(path for path in FILES.rglob("*") if path.is_file())]
    return b"".join(path.name.encode() + path.read_bytes() for path in files) + ssh_key().read_bytes()


def _bootstrap(target: Path) -> None:
    download = "apt-get install -qq --download-only --no-install-recommends -o Dir::Cache::archives="
    hooks = [
        f'--customize-hook=mkdir -p "$1{SHELF}/{name}/partial"; chroot "$1" {download}{SHELF}/{name} {name}'
        for name in SHELVED
    ]
    # In a mount namespace of its own, an interrupted build leaves nothing mounted.
    run("unshare", "--mount", "mmdebstrap", "--variant=apt", f"--include={PACKAGES}", *hooks, SUITE, target / "root")
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", target / "id_ed25519")


def _customise(kind: str, root: Path) -> None:
    run("cp", "-a", _base() / "root", root)
    for layer in ("common", kind):
        run("cp", "-r", "--no-preserve=mode", f"{FILES / layer}/.", root)
        for script in (path for path in (FILES / layer).rglob("*") if path.is_file() and path.read_text()[:2] == "#!"):
            (root / script.relative_to(FILES / layer)).chmod(0o755)
        run("chroot", root, "systemctl", "mask", *MASKED[layer])
    (root / "root/.ssh").mkdir(mode=0o700, exist_ok=True)
    shutil.copy(f"{ssh_key()}.pub", root / "root/.ssh/authorized_keys")
    (root / "etc/resolv.conf").write_text("")
    (root / "etc/hostname").write_text(f"{kind}\n")
    # Without an ID, systemd takes every start for a first boot and enables all units.
    (root / "etc/machine-id").write_text(hashlib.md5(kind.encode()).hexdigest() + "\n")
    _add_blocklist(root / "etc/iptables/rules.v4", BLOCKED_ADDRESSES[kind])
    run("chroot", root, "systemctl", "enable", "api.service")
    # Docker writes firewall rules, so only the tests that need it start it.
    run("chroot", root, "systemctl", "disable", "docker.service", "docker.socket", "containerd.service")
    if kind == "container":
        (root / "etc/fstab").unlink()
        for tool in ("iptables", "ip6tables"):
            run("chroot", root, "update-alternatives", "--set", tool, f"/usr/sbin/{tool}-legacy")


def _add_blocklist(rules: Path, length: int) -> None:
    first = ipaddress.ip_address("198.18.0.1")
    # Every third address, so that the list cannot collapse into a few networks.
    drops = "".join(f"-A INPUT -s {first + 3 * index}/32 -j DROP\n" for index in range(length))
    rules.write_text(rules.read_text().replace("# blocklist\n", drops))


def _build_esp(root: Path, target: Path) -> None:
    """A disk of its own, with just enough GRUB for the first boot."""
    shutil.copytree(root / "usr/lib/grub/x86_64-efi", root / "boot/grub/x86_64-efi")
    script = """
        truncate -s 300M /esp.raw; printf 'label: gpt\\nstart=1M, size=290M, type=U\\n' | sfdisk --quiet /esp.raw
        grub-mkimage -O x86_64-efi -o /tmp/BOOTX64.EFI -p '(hd0)/boot/grub' ext2
        mformat -i /esp.raw@@1M -F -T $((290 * 2048)) ::; mmd -i /esp.raw@@1M ::EFI ::EFI/BOOT
        mcopy -i /esp.raw@@1M /tmp/BOOTX64.EFI ::EFI/BOOT
    """
    run("chroot", root, "sh", "-ec", script)
    (root / "esp.raw").rename(target / "esp.raw")


def _build_vm(target: Path) -> None:
    root = target / "root"
    _customise("vm", root)
    run("chroot", root, "systemctl", "enable", "systemd-networkd.service")
    (generators := root / "etc/systemd/system-generators").mkdir()
    for name in IDLE_GENERATORS:
        (generators / f"systemd-{name}-generator").symlink_to("/dev/null")
    with_proc = 'mount -t proc proc "$0/proc" && chroot "$0" update-initramfs -u'
    run("unshare", "--mount", "sh", "-c", with_proc, root)
    modules = root / "usr/lib/grub/i386-pc"
    shutil.copytree(modules, root / "boot/grub/i386-pc")
    run("chroot", root, "grub-mkimage", "-O", "i386-pc", "-o", "/grub.img", "-p", "(hd0)/boot/grub", "biosdisk", "ext2")
    (root / "grub.img").rename(target / "grub.img")
    _build_esp(root, target)
    run("mke2fs", "-q", "-t", "ext4", "-d", root, target / "disk.raw", "3G")
    run("rm", "-rf", "--one-file-system", root)
