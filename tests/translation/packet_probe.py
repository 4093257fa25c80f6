"""Loads a firewall in a fresh network namespace, holds real conversations through it, and tells what got through.

Reads a JSON list of {"family", "load": argv, "rules": text, "show": argv, "flows": [...], "tracks", "logs"}.
It needs only the standard library, so it can be sent to any host.

The namespace is a router. What is sent into wire0 arrives on eth0, and likewise wire1 and wan1. A table of our own
copies to us each packet that is delivered or sent, after every chain of the firewall, with its marks.

Beside its addresses, ports and flags, a flow may have: "mac" and "to_mac", "padding" in bytes, the "mss" of its SYN, an
IPv6 "routing" header as [type, segments left], and the "owner" of a local packet as [user, group]. With "stays", its
connection is still open and tracked when the next flow begins. With "once", a datagram is not sent again.
"""

import contextlib
import ctypes
import ipaddress
import json
import multiprocessing
import os
import re
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

LIBC = ctypes.CDLL(None)
HOST = {"ip": "192.0.2.1", "ip6": "2001:db8::1"}
ROUTER = {"ip": "203.0.113.254", "ip6": "2001:db8:7::fe"}
LISTENING = (22, 80, 443, 8080)
# The kernel picks among these at random, so any one of them is as good as another.
NAT_PORTS = range(40000, 60000)
FIN, SYN, RST, ACK = 1, 2, 4, 16
PROTOCOLS = {"tcp": 6, "udp": 17, "gre": 47, "esp": 50, "sctp": 132}
MAC, PEER_MAC = "02:00:00:00:00:01", "02:00:00:00:00:02"
# What a firewall sends to these groups with NFLOG becomes part of the story.
LOG_GROUPS = (0, 7)
SETTINGS = {
    "ipv4/ip_forward": 1, "ipv6/conf/all/forwarding": 1, "ipv6/conf/default/forwarding": 1,
    "ipv4/conf/all/rp_filter": 0, "ipv4/conf/default/rp_filter": 0, "ipv4/icmp_ratemask": 0, "ipv6/icmp/ratemask": 200,
    "ipv4/conf/all/send_redirects": 0, "ipv4/conf/default/send_redirects": 0, "ipv6/conf/default/accept_dad": 0,
    "ipv6/conf/default/addr_gen_mode": 1, "ipv4/tcp_invalid_ratelimit": 0,
    # With cookies, a half-open connection leaves no timer behind to speak up later.
    "ipv4/tcp_syncookies": 2,
}  # fmt: skip
# Packets with the lowest bit of the mark set leave by wan1.
NETWORK = f"""
link set lo up
link add eth0 index 10 address {MAC} type veth peer name wire0 index 20
link add wan1 index 11 address {MAC} type veth peer name wire1 index 21
link set eth0 up
link set wan1 mtu 1450 up
link set wire0 up
link set wire1 up
"""
ROUTES = """
address add {host}/{length} dev eth0
address add {second}/{length} dev wan1
neighbour add {gateway} lladdr {mac} dev eth0
neighbour add {second_gateway} lladdr {mac} dev wan1
route add default via {gateway}
route add default via {second_gateway} table 7
rule add fwmark 1/1 table 7
"""
LINKS = {
    "ip": {"length": 30, "gateway": "192.0.2.2", "second": "192.0.2.253", "second_gateway": "192.0.2.254"},
    "ip6": {"length": 126, "gateway": "2001:db8::2", "second": "2001:db8::fd", "second_gateway": "2001:db8::fe"},
}
OBSERVER = """
table inet observer {
    chain chatter { type filter hook output priority -1000; ip6 daddr ff00::/8 drop; icmpv6 type nd-redirect drop; }
    chain connection { }
    chain delivered { type filter hook input priority 1000; jump connection; log group 1; }
    chain sent { type filter hook postrouting priority 1000; jump connection; log group 1; }
}
"""
# Looking at connections would turn tracking on, so it is done only where the firewall has done that.
CONNECTION_NOTES = {
    **{f"ct mark & {1 << place} != 0": f"connmark {1 << place:#x}" for place in range(32)},
    "ct state new,established,related": "tracked",
}
CONNECTION_OBSERVER = "".join(
    f'add rule inet observer connection {test} log group 1 prefix "{note}"\n' for test, note in CONNECTION_NOTES.items()
)


class Packet(NamedTuple):
    source: str
    destination: str
    protocol: int
    # For ICMP, the type and the code.
    sport: int = 0
    dport: int = 0
    flags: int = 0
    sequence: int = 1000
    acknowledged: int = 0
    payload: bytes = b""
    hops: int = 64
    mss: int = 0
    routing: tuple = ()

    @property
    def is_icmp(self):
        return self.protocol in (1, 58)

    def answer(self, flags):
        """What its receiver would send back."""
        echo = {(1, 8): 0, (58, 128): 129}.get((self.protocol, self.sport), self.sport)
        sport, dport = (echo, 0) if self.is_icmp else (self.dport, self.sport)
        sequence, following = self.acknowledged or 5000, (self.sequence + 1) % 2**32
        ends, mss = (self.destination, self.source), 1460 if flags & SYN else 0
        return Packet(*ends, self.protocol, sport, dport, flags, sequence, following, mss=mss)


class Sighting(NamedTuple):
    # "in", or the interface that it left by.
    where: str
    packet: Packet
    raw: bytes
    text: str


def checksum(data):
    return struct.pack("!H", 0xFFFF - sum(struct.unpack(f"!{len(data) // 2}H", data)) % 0xFFFF)


def transport(packet):
    ports = struct.pack("!HH", packet.sport, packet.dport)
    if packet.protocol == 6:
        option = struct.pack("!BBH", 2, 4, packet.mss) * bool(packet.mss)
        fields = (packet.sequence, packet.acknowledged, 0x50 + 4 * len(option), packet.flags, 9000, 0)
        head, at = ports + struct.pack("!IIBBHI", *fields) + option, 16
    elif packet.is_icmp:
        # The last field is an echo's sequence number, or an error's MTU.
        head, at = struct.pack("!BBHHH", packet.sport, packet.dport, 0, 0, 1400), 2
    else:
        head, at = ports + struct.pack("!HH", 8 + len(packet.payload), 0), 6
    body = head + packet.payload
    ends = b"".join(ipaddress.ip_address(end).packed for end in packet[:2])
    pseudo = b"" if packet.protocol == 1 else ends + struct.pack("!HH", packet.protocol, len(body))
    return body[:at] + checksum(pseudo + body) + body[at + 2 :]


def datagram(packet, body, fragment=None):
    """A fragment is (identity, offset, whether more follow)."""
    ends = b"".join(ipaddress.ip_address(end).packed for end in packet[:2])
    identity, offset, more = fragment or (1, 0, 0)
    if len(ends) == 8:
        fields = (20 + len(body), identity, more << 13 | offset // 8, packet.hops, packet.protocol)
        head = struct.pack("!HHHHBB", 0x4500, *fields)
        return head + checksum(head + ends) + ends + body
    following = packet.protocol
    if fragment:
        body, following = struct.pack("!BBHI", following, 0, offset | more, identity) + body, 44
    if packet.routing:
        body, following = struct.pack("!BBBBI", following, 2, *packet.routing, 0) + ends[16:] + body, 43
    return struct.pack("!IHBB", 6 << 28, len(body), following, packet.hops) + ends + body


def decode(raw):
    """The packet, and whether it is a later fragment."""
    if raw[0] >> 4 == 4:
        ends, protocol, body = (raw[12:16], raw[16:20]), raw[9], raw[20:]
        later = bool(int.from_bytes(raw[6:8], "big") & 0x1FFF)
    else:
        ends, protocol, body, later = (raw[8:24], raw[24:40]), raw[6], raw[40:], False
        if protocol == 43:
            protocol, body = body[0], body[24:]
        if protocol == 44:
            protocol, later, body = body[0], int.from_bytes(body[2:4], "big") > 7, body[8:]
    numbers = body[:2] if protocol in (1, 58) else struct.unpack("!HH", body[:4])
    tcp = (body[13], *struct.unpack("!II", body[4:12])) if protocol == 6 and not later else ()
    mss = int.from_bytes(body[22:24], "big") if tcp and body[12] > 0x50 and body[20] == 2 else 0
    return Packet(*(str(ipaddress.ip_address(end)) for end in ends), protocol, *numbers, *tcp, mss=mss), later


def attributes(data):
    found = {}
    while data:
        length, kind = struct.unpack("HH", data[:4])
        found[kind & 0x3FFF], data = data[4:length], data[(length + 3) & ~3 :]
    return found


def drain(read):
    with contextlib.suppress(BlockingIOError):
        while True:
            yield read()


def tell_netfilter(link, kind, resource=0, settings=()):
    body = struct.pack("!BBH", 0, 0, resource)
    for attribute, value in settings:
        body += struct.pack("HH", 4 + len(value), attribute) + value + bytes(-len(value) % 4)
    link.send(struct.pack("IHHII", 16 + len(body), kind, 5, 0, 0) + body)
    return struct.unpack("i", link.recv(4096)[16:20])[0]


class Bench:
    def __init__(self, family, with_logs):
        self.family, self.icmp = family, 1 if family == "ip" else 58
        self.domain = socket.AF_INET if family == "ip" else socket.AF_INET6
        self.story, self.serial, self.flow, self.open = [], 0, {}, []
        self.observer, self.tracker = (socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 12) for dummy in range(2))
        # nfnetlink_log: bind each group, copy whole packets, one at a time.
        settings = [(1, b"\1"), (2, struct.pack("!IH", 2000, 0x200)), (5, struct.pack("!I", 1))]
        for group in (1, *LOG_GROUPS):
            assert tell_netfilter(self.observer, 0x401, group, settings) == 0
        self.observer.setblocking(False)
        self.wires = [socket.socket(socket.AF_PACKET, socket.SOCK_RAW) for dummy in range(2)]
        for number, wire in enumerate(self.wires):
            wire.bind((f"wire{number}", 0))
        self.listeners = [socket.create_server(("", port), family=self.domain) for port in LISTENING]
        for listener in self.listeners:
            listener.setblocking(False)
        self.log = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK) if with_logs else None
        if self.log:
            os.lseek(self.log, 0, os.SEEK_END)

    def play(self, flow):
        """One conversation, for as long as its packets get through."""
        self.story, self.flow = [], flow
        time.sleep(flow.get("pause", 0))
        protocol = PROTOCOLS.get(flow["protocol"], self.icmp)
        numbers = (flow["type"], flow["code"]) if protocol == self.icmp else (flow["sport"], flow["dport"])
        first = Packet(flow["source"], flow["destination"], protocol, *numbers, flow["flags"], hops=flow["hops"])
        first = first._replace(
            payload=bytes(flow.get("padding", 0)), mss=flow.get("mss", 0), routing=tuple(flow.get("routing", ()))
        )
        if flow.get("fragmented"):
            self._send_fragments(first, flow["from"])
        else:
            self._converse(first, flow)
        for listener in self.listeners:
            for connection, dummy in drain(listener.accept):
                self.story.append("accepted")
                self.open.append(connection)
        if flow.get("stays"):
            return self.story
        while self.open:
            with self.open.pop() as connection:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self._look("close")
        # Forget the connections, or NAT would dodge them by picking a port at random.
        tell_netfilter(self.tracker, 0x102)
        return self.story

    def _converse(self, first, flow):
        origin = flow["from"]
        seen = self._send("first", first, origin)
        if not seen and first.flags == SYN and flow.get("insists"):
            self._send("stray", first._replace(flags=flow["insists"], sequence=1001, acknowledged=77), origin)
        if seen and seen[0].where != "in" and seen[0].packet.protocol == first.protocol and seen[0].where != "lo":
            seen += self._send("answer", seen[0].packet.answer(SYN | ACK), self._wire(seen[0]))
        answers = [one for one in seen if one.packet.flags == SYN | ACK and one.packet.destination == first.source]
        if first.flags == SYN and answers and origin != "local":
            following = answers[0].packet.answer(ACK)._replace(hops=first.hops)
            if self._send("ack", following, origin):
                self._send("data", following._replace(flags=ACK | 8, payload=b"hi"), origin)
        elif first.protocol == 17 and not flow.get("once"):
            self._send("again", first, origin)
        for sent in [one for one in seen if one.where not in ("in", "lo") and not one.packet.is_icmp][:1]:
            kind = (3, 4) if self.family == "ip" else (2, 0)
            if sent.packet.flags & RST == 0:
                error = Packet(ROUTER[self.family], sent.packet.source, self.icmp, *kind, payload=sent.raw)
                self._send("too big", error, self._wire(sent))

    def _send_fragments(self, packet, origin):
        """The second begins with bytes that look like the ports of the first."""
        self.serial += 1
        body = transport(packet._replace(payload=transport(packet).ljust(24, b"\0") * 3))
        cut = len(transport(packet)) + 24 & ~7
        self._inject("fragment 1", datagram(packet, body[:cut], (self.serial, 0, 1)), origin)
        self._inject("fragment 2", datagram(packet, body[cut:], (self.serial, cut, 0)), origin)

    def _wire(self, sighting):
        return int(sighting.where == "wan1")

    def _send(self, step, packet, origin):
        return self._inject(step, datagram(packet, transport(packet)), origin)

    def _inject(self, step, raw, origin):
        if origin == "local":
            with self._socket_of(*self.flow.get("owner", (0, 0))) as inside, contextlib.suppress(PermissionError):
                inside.sendto(raw, (decode(raw)[0].destination, 0))
        else:
            kind = "0800" if self.family == "ip" else "86dd"
            macs = self.flow.get("to_mac", MAC) + self.flow.get("mac", PEER_MAC)
            self.wires[origin].send(bytes.fromhex(macs.replace(":", "") + kind) + raw)
        return self._look(step)

    def _socket_of(self, user, group):
        """A socket belongs to the IDs for files, and changing only those keeps the right to a raw one."""
        LIBC.setfsgid(group)
        LIBC.setfsuid(user)
        inside = socket.socket(self.domain, socket.SOCK_RAW, socket.IPPROTO_RAW)
        LIBC.setfsuid(0)
        LIBC.setfsgid(0)
        return inside

    def _look(self, step):
        seen, notes = [], []
        for message in drain(lambda: self.observer.recv(8192)):
            found = attributes(message[20 : struct.unpack("I", message[:4])[0]])
            note, group = found.get(10, b"").rstrip(b"\0"), int.from_bytes(message[18:20], "big")
            if group in LOG_GROUPS:
                self.story.append(f"{step}: nflog {group} {note.decode()!r} {len(found.get(9, b''))} bytes")
            elif note:
                notes.append(note.decode())
            else:
                seen, notes = [*seen, self._sighting(found, notes)], []
        self.story += [f"{step}: {one.text}" for one in seen] or [f"{step}: nothing"]
        for line in drain(lambda: os.read(self.log, 8192).decode()) if self.log else ():
            if " OUT=" in line:
                level, text = line.partition(",")[0], line.partition(";")[2].strip()
                self.story.append(f"{step}: log {level} " + re.sub(r"\b(ID|SEQ|ACK|FLOWLBL)=\d+", r"\1", text))
        return seen

    def _sighting(self, found, notes):
        where = "in" if found[1][2] == 1 else {1: "lo", 10: "eth0", 11: "wan1"}[int.from_bytes(found[5], "big")]
        packet, later = decode(found[9])
        sport, dport = ("nat" if port in NAT_PORTS[1:] else port for port in (packet.sport, packet.dport))
        name = next((name for name, number in PROTOCOLS.items() if number == packet.protocol), "icmp")
        what = "fragment" if later else f"{name} {sport}>{dport}" + f" flags {packet.flags}" * (name == "tcp")
        # Without the option, TCP assumes this size.
        what += f" mss {packet.mss}" * (packet.mss not in (0, 536 if self.family == "ip" else 1220))
        mark = [f"mark {int.from_bytes(found[2], 'big'):#x}"] if 2 in found else []
        text = " ".join([where, f"{packet.source}>{packet.destination}", what, *mark, *notes])
        return Sighting(where, packet, found[9], text)


def run(argv, text=None):
    done = subprocess.run(argv, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{argv}: {done.stderr}\n{text}"
    return done.stdout


def wait_for_addresses(*addresses):
    """Even without duplicate detection, an IPv6 address is tentative until a worker of the kernel gets to it."""
    deadline = time.monotonic() + 30
    while not set(addresses) <= set(run(["ip", "route", "show", "table", "all", "type", "local"]).split()):
        assert time.monotonic() < deadline, f"{addresses} are still not usable"
        time.sleep(0.01)


def examine(job):
    if LIBC.unshare(0x40000000) != 0:
        raise PermissionError("Only root can make a network namespace.")
    # On one CPU, a packet has met its fate when send() returns.
    os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[os.getpid() % len(os.sched_getaffinity(0))]})
    family = job["family"]
    for name, value in SETTINGS.items():
        Path("/proc/sys/net", name).write_text(str(value))
    routes = ROUTES.format(host=HOST[family], mac=PEER_MAC, **LINKS[family])
    run(["ip", "-4" if family == "ip" else "-6", "-batch", "-"], NETWORK + routes)
    wait_for_addresses(HOST[family], LINKS[family]["second"])
    run(["nft", "-f", "-"], OBSERVER + CONNECTION_OBSERVER * job["tracks"])
    run(job["load"], job["rules"])
    bench = Bench(family, job.get("logs"))
    return {"stories": [bench.play(flow) for flow in job["flows"]], "shown": run(job["show"])}


if __name__ == "__main__":
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        results = pool.map(examine, json.load(sys.stdin), chunksize=1)
    # Only now: a worker that is forked meanwhile would print its copy of the buffer too.
    json.dump(results, sys.stdout)
