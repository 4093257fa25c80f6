"""The installations of Debian that hosts are made from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from . import emulation
from .cache import cached
from .system import run

# A test installs a shelved package from SHELF/NAME/*.deb.
SHELF = "/var/cache/shelf"
_SERVER = "systemd-sysv udev dbus openssh-server python3 sudo auditd nftables iptables iptables-persistent kmod"
_SERVER += " iproute2 procps nginx-light curl"
_TOOLS = "wrk docker.io busybox-static conntrack ipset openssl ethtool"
_BOOT = "initramfs-tools zstd efibootmgr fdisk mtools"
_MANAGERS = "ufw firewalld fail2ban"


@dataclass(frozen=True)
class Debian:
    name: str
    suite: str
    packages: str
    # Downloaded but not installed, since they would change every host.
    shelved: str = ""
    architecture: str = "amd64"
    # For mmdebstrap.
    options: tuple[str, ...] = ()

    def installed(self) -> Path:
        return cached(f"base.{self.name}", repr(self).encode(), self._bootstrap) / "root"

    def run(self, *argv: str | Path) -> None:
        """Runs a command that starts programs of this installation. An interrupted one leaves nothing mounted."""
        if self.architecture == "arm64":
            emulation.run_with_arm64(*argv)
        else:
            run("unshare", "--mount", *argv)

    def _bootstrap(self, target: Path) -> None:
        download = "apt-get install -qq --download-only --no-install-recommends -o Dir::Cache::archives="
        hooks = [
            f'--customize-hook=mkdir -p "$1{SHELF}/{name}/partial"; chroot "$1" {download}{SHELF}/{name} {name}'
            for name in self.shelved.split()
        ]
        self.run(
            "mmdebstrap", "--variant=apt", f"--architectures={self.architecture}", f"--include={self.packages}",
            *self.options, *hooks, self.suite, target / "root",
        )  # fmt: skip


CURRENT = Debian(
    "13",
    "trixie",
    f"{_SERVER} {_TOOLS} {_BOOT} linux-image-cloud-amd64 grub-pc grub-efi-amd64-bin"
    " docker-cli nghttp2-client linux-perf",
    f"{_MANAGERS} tuned docker-compose systemd-boot systemd-boot-efi systemd-ukify sbsigntool irqbalance lldpd"
    " isc-dhcp-client haproxy prometheus podman aardvark-dns passt uidmap",
)
DEBIAN_12 = Debian("12", "bookworm", f"{_SERVER} {_TOOLS}", f"{_MANAGERS} docker-compose")
# Its security archive lists packages that it no longer holds.
DEBIAN_11 = replace(
    DEBIAN_12, name="11", suite="bullseye", options=('--setup-hook=sed -i /security/d "$1"/etc/apt/sources.list',)
)
SELINUX = replace(
    CURRENT,
    name="selinux",
    packages=f"{CURRENT.packages} selinux-policy-default policycoreutils selinux-utils",
    shelved=_MANAGERS,
)
GUIDES = "/usr/share/xml/scap/ssg/content"
_PRODUCTS = ("debian12", "ubuntu2204", "ubuntu2404", "rhel9", "ol8", "sle15")
SCANNED = replace(
    CURRENT,
    name="scanned",
    packages=f"{CURRENT.packages} openscap-scanner ssg-debian ssg-debderived ssg-nondebian",
    shelved=_MANAGERS,
    # The guides for all systems take 2 GB.
    options=(
        f"--dpkgopt=path-exclude={GUIDES}/*",
        *(f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "scap-security-guide")),
        *(f"--dpkgopt=path-include={GUIDES}/ssg-{name}-ds.xml" for name in _PRODUCTS),
    ),
)
_INITRAMFS = "/etc/initramfs-tools/conf.d"
ARM64 = Debian(
    "arm64",
    "trixie",
    f"{_SERVER} {_BOOT} linux-image-cloud-arm64 grub-efi-arm64",
    architecture="arm64",
    # Under emulation, an initramfs with all modules would take minutes.
    options=("--skip=check/qemu", f"--setup-hook=mkdir -p $1{_INITRAMFS}; echo MODULES=list > $1{_INITRAMFS}/lab"),
)
