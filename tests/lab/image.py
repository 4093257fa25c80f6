"""Builds the hosts' file systems once, and again only when their recipe changes."""

from __future__ import annotations

import hashlib
import ipaddress
import shutil
from pathlib import Path

from .cache import cached
from .debian import ARM64, CURRENT, SELINUX, Debian
from .system import FILES, run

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
# What differs in the kernel parameters of files/vm.
RESPELT = {ARM64: ("ttyS0", "ttyAMA0"), SELINUX: ("apparmor", "selinux security=selinux")}
_HOST_KEY = "ssh_host_ed25519_key"


def container_root(debian: Debian = CURRENT) -> Path:
    def build(target: Path) -> None:
        _customise(debian, "container", target / "root")

    return cached(f"container.{debian.name}", _recipe(debian), build) / "root"


def vm_files(debian: Debian) -> Path:
    """A folder that holds disk.raw, esp.raw for UEFI, and on x86-64 grub.img for the BIOS."""
    return cached(f"vm.{debian.name}", _recipe(debian), lambda target: _build_vm(debian, target))


def ssh_key() -> Path:
    return _keys() / "id_ed25519"


def host_key() -> str:
    """Every host has the same."""
    return (_keys() / f"{_HOST_KEY}.pub").read_text()


def _keys() -> Path:
    def build(target: Path) -> None:
        for name in ("id_ed25519", _HOST_KEY):
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", target / name)

    return cached("keys", b"", build)


def _recipe(debian: Debian) -> bytes:
    files = [Path(__file__), *sorted(path for path in FILES.rglob("*") if path.is_file())]
    return b"".join(path.name.encode() + path.read_bytes() for path in (*files, ssh_key())) + repr(debian).encode()


def _customise(debian: Debian, kind: str, root: Path) -> None:
    run("cp", "-a", debian.installed(), root)
    for layer in ("common", kind):
        run("cp", "-r", "--no-preserve=mode", f"{FILES / layer}/.", root)
        for script in (path for path in (FILES / layer).rglob("*") if path.is_file() and path.read_text()[:2] == "#!"):
            (root / script.relative_to(FILES / layer)).chmod(0o755)
        debian.run("chroot", root, "systemctl", "mask", *MASKED[layer])
    (root / "root/.ssh").mkdir(mode=0o700, exist_ok=True)
    shutil.copy(f"{ssh_key()}.pub", root / "root/.ssh/authorized_keys")
    for key in _keys().glob(f"{_HOST_KEY}*"):
        shutil.copy(key, root / "etc/ssh")
    (root / "etc/resolv.conf").write_text("")
    (root / "etc/hostname").write_text(f"{kind}\n")
    # Without an ID, systemd takes every start for a first boot and enables all units.
    (root / "etc/machine-id").write_text(hashlib.md5(kind.encode()).hexdigest() + "\n")
    _add_blocklist(root / "etc/iptables/rules.v4", BLOCKED_ADDRESSES[kind])
    debian.run("chroot", root, "systemctl", "enable", "api.service")
    if (root / "usr/sbin/dockerd").exists():
        # Docker writes firewall rules, so only the tests that need it start it.
        debian.run("chroot", root, "systemctl", "disable", "docker.service", "docker.socket", "containerd.service")
    if kind == "container":
        (root / "etc/fstab").unlink()
        for tool in ("iptables", "ip6tables"):
            debian.run("chroot", root, "update-alternatives", "--set", tool, f"/usr/sbin/{tool}-legacy")
        # Debian 11 keeps /lib apart from /usr/lib, and its systemd looks only there.
        if not (root / "lib").is_symlink():
            run("cp", "-a", root / "usr/lib/systemd/system-shutdown", root / "lib/systemd")


def _add_blocklist(rules: Path, length: int) -> None:
    first = ipaddress.ip_address("198.18.0.1")
    # Every third address, so that the list cannot collapse into a few networks.
    drops = "".join(f"-A INPUT -s {first + 3 * index}/32 -j DROP\n" for index in range(length))
    rules.write_text(rules.read_text().replace("# blocklist\n", drops))


def _build_esp(debian: Debian, root: Path, target: Path) -> None:
    """A disk of its own, with just enough GRUB for the first boot."""
    platform, program = ("arm64-efi", "BOOTAA64.EFI") if debian is ARM64 else ("x86_64-efi", "BOOTX64.EFI")
    shutil.copytree(root / "usr/lib/grub" / platform, root / "boot/grub" / platform)
    script = f"""
        truncate -s 300M /esp.raw; printf 'label: gpt\\nstart=1M, size=290M, type=U\\n' | sfdisk --quiet /esp.raw
        grub-mkimage -O {platform} -o /tmp/{program} -p '(hd0)/boot/grub' ext2
        mformat -i /esp.raw@@1M -F -T $((290 * 2048)) ::; mmd -i /esp.raw@@1M ::EFI ::EFI/BOOT
        mcopy -i /esp.raw@@1M /tmp/{program} ::EFI/BOOT
    """
    debian.run("chroot", root, "sh", "-ec", script)
    (root / "esp.raw").rename(target / "esp.raw")


def _build_for_bios(root: Path, target: Path) -> None:
    shutil.copytree(root / "usr/lib/grub/i386-pc", root / "boot/grub/i386-pc")
    run("chroot", root, "grub-mkimage", "-O", "i386-pc", "-o", "/grub.img", "-p", "(hd0)/boot/grub", "biosdisk", "ext2")
    (root / "grub.img").rename(target / "grub.img")


def _enforce_selinux(root: Path) -> None:
    # The API's second port, 9090, is not one of a web server's.
    (root / "root/api.cil").write_text("(allow httpd_t websm_port_t (tcp_socket (name_bind)))\n")
    run("chroot", root, "semodule", "--noreload", "--install", "/root/api.cil")
    run("sed", "-i", "s/^SELINUX=.*/SELINUX=enforcing/", root / "etc/selinux/config")
    run("chroot", root, "setfiles", "-F", "/etc/selinux/default/contexts/files/file_contexts", "/")


def _build_vm(debian: Debian, target: Path) -> None:
    root = target / "root"
    _customise(debian, "vm", root)
    if debian in RESPELT:
        for path in (root / "boot/grub/grub.cfg", root / "etc/default/grub.d/50-lab.cfg"):
            path.write_text(path.read_text().replace(*RESPELT[debian]))
    debian.run("chroot", root, "systemctl", "enable", "systemd-networkd.service")
    (generators := root / "etc/systemd/system-generators").mkdir()
    for name in IDLE_GENERATORS:
        (generators / f"systemd-{name}-generator").symlink_to("/dev/null")
    debian.run("sh", "-c", 'mount -t proc proc "$0/proc" && chroot "$0" update-initramfs -u', root)
    if debian is not ARM64:
        _build_for_bios(root, target)
    _build_esp(debian, root, target)
    if debian is SELINUX:
        _enforce_selinux(root)
    run("mke2fs", "-q", "-t", "ext4", "-d", root, target / "disk.raw", "3G")
    run("rm", "-rf", "--one-file-system", root)
