"""The virtual machine. It boots once for each kind, and every lab starts from a snapshot of that."""

from __future__ import annotations

import os
import shutil
import socket
import time
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

from . import cgroups, image, network, ssh
from .cache import cached
from .debian import ARM64, CURRENT, SCANNED, SELINUX, Debian
from .system import STATE, LabError, run, spawn

# By architecture: QEMU's program, the board that it has under UEFI, and the firmware's files.
_PLATFORMS = {
    "amd64": ("qemu-system-x86_64", "q35", "/usr/share/OVMF/OVMF_{}_4M.fd"),
    "arm64": ("qemu-system-aarch64", "virt,gic-version=3", "/usr/share/AAVMF/AAVMF_{}.fd"),
}
_MONITOR = STATE / "monitor"
# It has Meltdown, Spectre and MDS. Under emulation, their mitigations halve the speed.
_VULNERABLE = "Nehalem,vendor=GenuineIntel"
_USER_NETWORK = ("-nic", "user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:2222-:22")
# eth0 has more queues than the machine has CPUs. eth1 has a second driver, and leads nowhere.
_MULTI_QUEUE_NETWORK = (
    "-netdev", "tap,id=tap,ifname=tap0,queues=4,script=no,downscript=no,vhost=off",
    "-device", "virtio-net-pci,netdev=tap,mq=on,vectors=10",
    "-netdev", "user,id=nowhere,restrict=on,net=10.0.3.0/24", "-device", "vmxnet3,netdev=nowhere",
)  # fmt: skip


@dataclass(frozen=True)
class Machine:
    # A model, also under KVM, so that tests find the same mitigations on every machine.
    cpu: str = "qemu64,vendor=AuthenticAMD"
    uefi: bool = False
    namespace: str = "vm"
    devices: tuple[str, ...] = _USER_NETWORK
    debian: Debian = CURRENT


MACHINES = {
    "vm": Machine(),
    "vulnerable": Machine(_VULNERABLE),
    "uefi": Machine(_VULNERABLE, uefi=True),
    "network": Machine(namespace="client", devices=_MULTI_QUEUE_NETWORK),
    "selinux": Machine(debian=SELINUX),
    "scanned-vm": Machine(_VULNERABLE, debian=SCANNED),
    # The core of AWS' Graviton2.
    "arm64": Machine("neoverse-n1", uefi=True, debian=ARM64),
}


def start(kind: str) -> None:
    machine = MACHINES[kind]
    command = _command(machine)
    recipe = run(command[0], "--version") + repr((command, _disks(machine)))
    snapshot = cached(f"snapshot.{kind}", recipe.encode(), lambda target: _take_snapshot(machine, target))
    for name in _disks(machine):
        shutil.copy(snapshot / name, STATE / name)
    _run(machine, STATE, "-loadvm", "booted")
    ssh.run_on("vm", f"date -s @{time.time():.0f}")


def start_clone(kind: str, hostname: str, mac: str) -> None:
    """Shuts the machine down, and boots a copy of its disk as another machine, with another card."""
    ssh.run_on("vm", "systemd-run --on-active=1 systemctl poweroff")
    cgroups.await_end("vm", seconds=300)
    (folder := STATE / hostname).mkdir()
    run("qemu-img", "create", "-q", "-f", "qcow2", "-F", "qcow2", "-b", STATE / "root", folder / "root")
    devices = [f"{word},mac={mac}" if word.startswith("virtio-net") else word for word in MACHINES[kind].devices]
    identity = (
        "-uuid",
        str(uuid.uuid4()),
        "-smbios",
        f"type=11,value=io.systemd.credential:system.hostname={hostname}",
    )
    _run(replace(MACHINES[kind], devices=tuple(devices)), folder, *identity)


def _has_kvm() -> bool:
    # /dev/kvm can exist on a CPU that offers no virtualisation.
    flags = set(Path("/proc/cpuinfo").read_text().split())
    return bool(flags & {"vmx", "svm"}) and os.access("/dev/kvm", os.R_OK | os.W_OK)


def _command(machine: Machine) -> list[str]:
    program, board, firmware = _PLATFORMS[machine.debian.architecture]
    uefi = ["-machine", board, "-drive", f"file={firmware.format('CODE')},if=pflash,format=raw,readonly=on"]
    boot = uefi if machine.uefi else ["-kernel", str(image.vm_files(machine.debian) / "grub.img")]
    return [
        program, "-accel", "kvm" if _has_kvm() and machine.debian is not ARM64 else "tcg", "-cpu", machine.cpu,
        "-smp", "2", "-m", "1024", "-nodefaults", "-display", "none", "-serial", "stdio",
        "-device", "virtio-rng-pci", *boot, *machine.devices,
    ]  # fmt: skip


def _disks(machine: Machine) -> dict[str, tuple[Path, str]]:
    """The name of each overlay, with the file below it and its interface."""
    files, variables = image.vm_files(machine.debian), _PLATFORMS[machine.debian.architecture][2].format("VARS")
    for_uefi = {"esp": (files / "esp.raw", "virtio"), "variables": (Path(variables), "pflash")}
    return {"root": (files / "disk.raw", "virtio"), **(for_uefi if machine.uefi else {})}


def _run(machine: Machine, folder: Path, *more: str) -> None:
    drives = [
        f"file={folder / name},format=qcow2,if={way},cache=unsafe" for name, (dummy, way) in _disks(machine).items()
    ]
    spawn(
        "vm", *cgroups.enter_command("vm"), "ip", "netns", "exec", network.namespace(machine.namespace),
        *_command(machine), *(word for drive in drives for word in ("-drive", drive)), *more,
    )  # fmt: skip
    ssh.wait_for_boot("vm", seconds=600)


def _take_snapshot(machine: Machine, target: Path) -> None:
    for name, (original, dummy) in _disks(machine).items():
        run("qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", original, target / name)
    _run(machine, target, "-monitor", f"unix:{_MONITOR},server,nowait")
    # The image's first grub.cfg is a stub, because grub-probe needs the real disk.
    ssh.run_on("vm", "update-grub")
    with socket.socket(socket.AF_UNIX) as monitor:
        monitor.connect(str(_MONITOR))
        monitor.sendall(b"stop\nsavevm booted\nquit\n")
        said = monitor.makefile().read()
    cgroups.remove("vm")
    if "booted" not in run("qemu-img", "snapshot", "-l", target / "root"):
        raise LabError(f"QEMU saved no snapshot:\n{said[-500:]}")
