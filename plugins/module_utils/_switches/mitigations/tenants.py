"""Who else runs code on this host. The mitigations matter where that code is not trusted."""

from __future__ import annotations

from ..._core.errors import HostError
from ..._core.host import Host

# Each running guest holds a reference to its hypervisor's module.
_HYPERVISOR_MODULES = ("kvm_intel", "kvm_amd")
_GUEST_FOLDERS = (("/etc/libvirt/qemu", ".xml"), ("/etc/pve/qemu-server", ".conf"))
_DIRECTORY_SERVICES = ("sss", "ldap", "winbind", "nis", "oslogin", "cache_oslogin")


def virtual_machines(host: Host) -> str | None:
    """The evidence that the host runs guests, or is set up to."""
    try:
        for module in _HYPERVISOR_MODULES:
            if (host.read(f"/sys/module/{module}/refcnt") or "0").strip() != "0":
                return f"{module} is in use"
        if "control_d" in (host.read("/proc/xen/capabilities") or ""):
            return "it is Xen's control domain"
        for folder, ending in _GUEST_FOLDERS:
            if any(name.endswith(ending) for name in host.names_in(folder)):
                return f"{folder} defines guests"
        # Where KVM is built in, as on arm64, each guest has a folder named PID-FD here.
        if any(name[0].isdigit() for name in host.names_in("/sys/kernel/debug/kvm")):
            return "KVM has a guest"
    except HostError:
        # Without root, or under kernel lockdown, the last two are closed.
        pass
    return None


def people(passwd: str, nsswitch: str) -> list[str]:
    """Accounts of people with a shell, and directory services, each of which stands for many."""
    accounts = [line.strip().split(":") for line in passwd.split("\n")]
    names = [
        fields[0]
        for fields in accounts
        if len(fields) == 7
        and fields[2].isdecimal()
        and 1000 <= int(fields[2]) < 60000
        and not fields[6].endswith(("nologin", "false"))
    ]
    lines = (line.partition("#")[0].split() for line in nsswitch.split("\n"))
    sources = [source for words in lines if words[:1] == ["passwd:"] for source in words[1:]]
    return names + [f"anyone in {source}" for source in sources if source in _DIRECTORY_SERVICES]
