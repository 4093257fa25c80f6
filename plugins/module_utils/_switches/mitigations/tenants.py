"""Who else runs code on this host. The mitigations matter where that code is not trusted."""

from __future__ import annotations

import re

from ..._core.errors import HostError
from ..._core.host import Host

# Each running guest holds a reference to its hypervisor's module.
_HYPERVISOR_MODULES = ("kvm_intel", "kvm_amd")
_GUEST_FOLDERS = (("/etc/libvirt/qemu", ".xml"), ("/etc/pve/qemu-server", ".conf"))
_DIRECTORY_SERVICES = ("sss", "ldap", "winbind", "nis", "oslogin", "cache_oslogin")
# Many images name it in nsswitch.conf, and never set it up.
_SSSD_SETTINGS = ("/etc/sssd/sssd.conf", "/etc/sssd/conf.d")
_MAY_RUN_ANYTHING = re.compile(r"(?m)^[ \t]*(\S+)[ \t]+ALL *= *\( *(?:ALL|root)\b[^)]*\) *(?:[A-Z]+: *)*ALL[ \t]*$")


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


def logins(host: Host) -> list[str]:
    """Those who can log in. Nobody, where each of them may become root, and so read all memory anyway."""
    found = people(host.read("/etc/passwd") or "", host.read("/etc/nsswitch.conf") or "")
    try:
        if not host.exists(_SSSD_SETTINGS[0]) and not host.names_in(_SSSD_SETTINGS[1]):
            found = [name for name in found if name != "anyone in sss"]
        # sudo skips backups and names with a dot.
        names = [name for name in host.names_in("/etc/sudoers.d") if "." not in name and not name.endswith("~")]
        sudoers = [host.read(path) or "" for path in ("/etc/sudoers", *(f"/etc/sudoers.d/{one}" for one in names))]
    except HostError:
        return found
    return [] if set(found) <= administrators("\n".join(sudoers), host.read("/etc/group") or "") else found


def administrators(sudoers: str, groups: str) -> set[str]:
    """Those whom a plain rule lets run any command. Anyone else counts as an ordinary user."""
    rows = (line.strip().split(":") for line in groups.split("\n"))
    members = {f"%{row[0]}": row[3].split(",") for row in rows if len(row) == 4}
    return {name for who in _MAY_RUN_ANYTHING.findall(sudoers) for name in members.get(who, [who])}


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
