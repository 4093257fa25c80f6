"""Starts and stops the hosts."""

from __future__ import annotations

import contextlib
import shutil
import signal
from collections.abc import Iterator
from pathlib import Path

from . import cgroups, image, live, network, ssh, vm
from .debian import CURRENT, DEBIAN_11, DEBIAN_12, SCANNED, Debian
from .system import STATE, LabError, spawn

SSH_CONFIG = ssh.CONFIG
# The kinds that are api and client, with what api runs.
_PAIRS = {"container": CURRENT, "debian11": DEBIAN_11, "debian12": DEBIAN_12, "scanned": SCANNED}
KINDS = [*_PAIRS, "fleet", "live", "servers", "twins", *vm.MACHINES]
FLEET_SIZE = 5
SERVERS = {f"web{number}": f"192.0.2.{10 + number}" for number in range(1, 4)}
_ROUTES = {
    "network": {"vm": ("client", "10.0.2.15 22")},
    "live": live.ROUTES,
    "servers": {name: ("load1", f"{address} 22") for name, address in {**SERVERS, "load1": "127.0.0.1"}.items()},
}
_ONLY_A_CLIENT = ("systemd.mask=netfilter-persistent.service", "systemd.mask=api.service")
# How systemd-nspawn asks to be started again.
_REBOOT_STATUS = 133
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def up(kind: str, fleet_size: int = FLEET_SIZE) -> None:
    _require_stopped()
    STATE.mkdir(mode=0o700)
    try:
        ssh.configure(**_ROUTES.get(kind, {}))
        if kind == "fleet":
            _start_fleet(fleet_size)
        elif kind == "live":
            _start_live()
        elif kind == "servers":
            _start_servers()
        elif kind == "twins":
            _start_twins()
        elif kind in _PAIRS:
            _start_containers(_PAIRS[kind])
        elif kind == "network":
            _start_vm_with_client()
        else:
            network.create("vm")
            vm.start(kind)
    except BaseException:
        down()
        raise


def down() -> None:
    cgroups.remove()
    network.remove_all()
    with contextlib.suppress(FileNotFoundError):
        shutil.rmtree(STATE)


@contextlib.contextmanager
def cleaned_up() -> Iterator[None]:
    """Remove the hosts when the block ends: by itself, by an error, by Ctrl-C or by a signal."""
    _require_stopped()
    for number in _ENDING_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        # An impatient second Ctrl-C must not cut the teardown short.
        for number in _ENDING_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        down()


def _require_stopped() -> None:
    if STATE.exists():
        raise LabError("A lab is already running. Stop it with: make lab-down")


def _start_containers(debian: Debian) -> None:
    root = image.container_root(debian)
    numbers = {"api": 1, "client": 2}
    for name in numbers:
        network.create(name)
    network.join(numbers)
    _start_container("api", root)
    _start_client()
    ssh.wait_for_boot("api", seconds=90)


def _start_client() -> None:
    _start_container("client", image.container_root(), *_ONLY_A_CLIENT)
    ssh.wait_for_boot("client", seconds=90)


def _start_vm_with_client() -> None:
    """SSH and the client's load both cross the machine's network device."""
    network.create("client")
    network.add_tap("client", "10.0.2.2/24")
    _start_client()
    vm.start("network")


def fleet_names(size: int = FLEET_SIZE) -> list[str]:
    return [f"web{number}" for number in range(1, size + 1)]


def _start_fleet(size: int) -> None:
    """Like hosts, each with the API behind an ordinary short firewall."""
    for name in fleet_names(size):
        _start_web(name)
    for name in fleet_names(size):
        ssh.wait_for_boot(name, seconds=180)


def _start_web(name: str) -> None:
    network.create(name)
    # Each takes an inotify instance, and 200 hosts would run out of those.
    masks = (f"systemd.mask=systemd-ask-password-{way}.path" for way in ("console", "wall"))
    _start_container(name, image.container_root(), *masks, prepare="sed -i '/ -s 198.18./d' root/etc/iptables/rules.v4")


def replace(name: str) -> None:
    """A new host of the fleet takes the place of this one."""
    cgroups.remove(name)
    network.remove(name)
    (STATE / name).rmdir()
    _start_web(name)
    ssh.wait_for_boot(name, seconds=180)


def _start_twins() -> None:
    """Two like hosts with a perf that works. It needs the kernel's addresses, and help to find sysfs."""
    for name in fleet_names(2):
        network.create(name)
        prepare = "echo SYSFS_PATH=/sys >>root/etc/environment"
        _start_container(name, image.container_root(), prepare=prepare, capabilities="CAP_NET_ADMIN,CAP_SYSLOG")
    for name in fleet_names(2):
        ssh.wait_for_boot(name, seconds=180)


def _start_servers() -> None:
    """The manual's fleet: servers like api, and load1, which sends them traffic until that is stopped."""
    root = image.container_root()
    network.join_at("load1", SERVERS)
    _start_container("load1", root, *_ONLY_A_CLIENT, prepare=network.naming(SERVERS))
    for name in SERVERS:
        _start_container(name, root)
    for name in ("load1", *SERVERS):
        ssh.wait_for_boot(name, seconds=180)
    loads = "".join(f"wrk -t1 -c8 -d24h http://{name}:8080/ & " for name in SERVERS)
    ssh.run_on("load1", f"systemd-run --unit=traffic sh -c '{loads}wait'")


def _start_live() -> None:
    root = image.container_root()
    network.join_at("balancer", live.SERVERS)
    for name, role in live.ROLES.items():
        _start_container(name, root, prepare=live.preparation(role))
    for name in live.ROLES:
        ssh.wait_for_boot(name, seconds=180)
    live.start_traffic()


def _start_container(
    name: str, root: Path, *boot_options: str, prepare: str = "true", capabilities: str = "CAP_NET_ADMIN"
) -> None:
    scratch = STATE / name
    scratch.mkdir()
    # Mounted in a private namespace, so the mounts end with the container.
    overlay = (
        f"mount -t tmpfs tmpfs {scratch}; cd {scratch}; mkdir upper work root; "
        f"mount -t overlay overlay -o lowerdir={root},upperdir=upper,workdir=work root; {prepare}; "
        f'until "$@"; do test $? = {_REBOOT_STATUS}; done'
    )
    spawn(
        name, *cgroups.enter_command(name), "unshare", "--mount", "sh", "-ec", overlay, "sh",
        # Without SYSTEMD_SECCOMP=0, nspawn's own filter would sit on every process.
        "env", "SYSTEMD_SECCOMP=0", "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1", "SYSTEMD_NSPAWN_LOCK=0",
        # Docker sets sysctls of the host's own network namespace.
        "SYSTEMD_NSPAWN_API_VFS_WRITABLE=network",
        "systemd-nspawn", "--quiet", "--boot", f"--directory={scratch}/root", f"--machine={network.namespace(name)}",
        "--register=no", "--keep-unit", "--console=pipe", "--resolv-conf=off", "--timezone=off", "--link-journal=no",
        f"--network-namespace-path=/run/netns/{network.namespace(name)}", f"--capability={capabilities}",
        "--drop-capability=CAP_AUDIT_CONTROL,CAP_AUDIT_WRITE,CAP_AUDIT_READ,CAP_SYS_MODULE", "--", *boot_options,
    )  # fmt: skip
