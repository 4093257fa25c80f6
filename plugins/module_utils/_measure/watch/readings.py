"""What the kernel counts anyway, read before and after a watch. Only the rules' counters need root."""

from __future__ import annotations

import contextlib
import os

from ..._core import cpu_time
from ..._core.errors import HostError
from ..._core.host import Host
from ..._system.netfilter import reader
from ..._system.network import table_parser
from ..._system.systemd import processes
from .growth import Network, Process, Reading

_DEVICES, _GROUPS = "/sys/class/net", "/sys/fs/cgroup"
_TRACKED = "/proc/net/stat/nf_conntrack"


def read(host: Host) -> Reading:
    # A moment of its own, whatever has been asked before.
    host = host.glance()
    reading = Reading(cpu_time.parse(cpu_time.line()), _network(host, "self", ""))
    seen = {_namespace_of("self"), None}
    for pid in map(int, filter(str.isdigit, host.names_in("/proc"))):
        # Without root, /proc may hide other users' processes.
        with contextlib.suppress(HostError):
            name, start, own, children = processes.cpu_use(host, pid)
            owner = processes.owner_of(host.read(f"/proc/{pid}/cgroup") or "", "") or ""
            reading.processes[pid, start] = Process(owner, name, own, children)
            if (namespace := _namespace_of(pid)) and namespace not in seen:
                seen.add(namespace)
                reading.networks[namespace] = _network(host, pid, owner)
    reading.ports = {name: its for name in reading.own.devices if (its := host.names_in(f"{_DEVICES}/{name}/brif"))}
    reading.quotas = _quotas(host)
    reading.forgotten = table_parser.tracking_failures(host.read(_TRACKED) or "")
    for backend in reader.loaded_backends(host) if os.geteuid() == 0 else ():
        with contextlib.suppress(HostError):
            reading.rules[backend] = reader.list_with_counters(host, backend)
    return reading


def _namespace_of(process: int | str) -> int | None:
    """Each has files of its own under /proc. Unlike the link ns/net, anyone may look at them."""
    try:
        return os.stat(f"/proc/{process}/net/dev").st_ino
    except OSError:
        return None


def _network(host: Host, process: int | str, owner: str) -> Network:
    snmp, snmp6, devices = (host.read(f"/proc/{process}/net/{name}") or "" for name in ("snmp", "snmp6", "dev"))
    return Network(owner, table_parser.ip_packets(snmp, snmp6), table_parser.packets(devices))


def _quotas(host: Host) -> dict[str, tuple[int, int]]:
    # The old hierarchy keeps the controller in a folder of its own.
    top, found = f"{_GROUPS}/cpu/" if host.exists(f"{_GROUPS}/cpu/cpu.stat") else _GROUPS, {}
    for folder, dummy, files in os.walk(top):
        # A group may go while it is read.
        with contextlib.suppress(HostError):
            words = (host.read(f"{folder}/cpu.stat") or "").split() if "cpu.stat" in files else []
            counts = dict(zip(words[::2], map(int, words[1::2])))
            if counts.get("nr_periods"):
                found[f"/{folder[len(top) :].lstrip('/')}"] = counts["nr_periods"], counts["nr_throttled"]
    return found
