"""Runs on a lab host: loads a firewall in a fresh network namespace, and tells the fate of real packets.

Reads a JSON list of {"load": argv, "rules": text, "show": argv, "family": ..., "packets": [...]}.
"""

import ipaddress
import json
import multiprocessing
import os
import socket
import struct
import subprocess
import sys

HOST = {"ip": "192.0.2.1", "ip6": "2001:db8::1"}
GATEWAY = {"ip": "192.0.2.2", "ip6": "2001:db8::2"}
MAC = "02:00:00:00:00:01"
PROTOCOLS = {"tcp": 6, "udp": 17, "gre": 47}
# What is sent into wire0 arrives on eth0, and all that the host sends comes out of wire0.
NETWORK = f"""
mount -t proc proc /proc
sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 net.ipv6.conf.default.forwarding=1 \
  net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.default.rp_filter=0 net.ipv4.icmp_ratemask=0 net.ipv6.icmp.ratemask=200 \
  net.ipv4.conf.all.send_redirects=0 net.ipv4.conf.default.send_redirects=0 net.ipv6.conf.default.accept_dad=0
ip link set lo up
for pair in eth0:wire0 wan1:wire1; do
  ip link add ${{pair%:*}} address {MAC} type veth peer name ${{pair#*:}}
  sysctl -qw net.ipv6.conf.${{pair#*:}}.disable_ipv6=1
  ip link set ${{pair%:*}} up; ip link set ${{pair#*:}} up
done
ip address add {HOST["ip"]}/30 dev eth0; ip address add {HOST["ip6"]}/126 dev eth0 nodad
for gateway in {" ".join(GATEWAY.values())}; do ip neighbour add $gateway lladdr 02:00:00:00:00:02 dev eth0; done
ip route add default via {GATEWAY["ip"]}; ip -6 route add default via {GATEWAY["ip6"]}
"""


def checksum(data):
    total = sum(struct.unpack(f"!{len(data) // 2}H", data))
    return struct.pack("!H", 0xFFFF - total % 0xFFFF)


def frame(packet, family, serial):
    source, destination = (ipaddress.ip_address(packet[end]).packed for end in ("source", "destination"))
    protocol = PROTOCOLS.get(packet["protocol"], 1 if family == "ip" else 58)
    ports = struct.pack("!HH", packet["sport"], packet["dport"])
    body, at = {
        "tcp": (ports + struct.pack("!IIBBHHH", serial, 0, 0x50, packet["flags"], 1000, 0, 0), 16),
        "udp": (ports + struct.pack("!HH", 8, 0), 6),
        "icmp": (struct.pack("!BBHI", packet["type"], packet["code"], 0, serial), 2),
        "gre": (bytes(8), 6),
    }[packet["protocol"]]
    pseudo = b"" if protocol == 1 else source + destination + struct.pack("!HH", protocol, len(body))
    body = body[:at] + checksum(pseudo + body) + body[at + 2 :]
    if family == "ip":
        head = struct.pack("!BBHHHBB", 0x45, 0, 20 + len(body), serial, 0, 64, protocol)
        header = b"\x08\x00" + head + checksum(head + source + destination) + source + destination
    else:
        header = b"\x86\xdd" + struct.pack("!IHBB", 6 << 28, len(body), protocol, 64) + source + destination
    return bytes.fromhex(MAC.replace(":", "")) + bytes.fromhex("020000000002") + header + body


def drain(link):
    while True:
        try:
            yield link.recvfrom(2048, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return


def kind_of(data, family):
    """An answer or a forwarded packet in brief. None for the chatter of IPv6 itself."""
    protocol, body = (data[23], data[34:]) if family == "ip" else (data[20], data[54:])
    if (
        data[12:14] != (b"\x08\x00" if family == "ip" else b"\x86\xdd")
        or data[0] & 1
        or (protocol, body[0]) == (58, 137)
    ):
        return None
    return f"icmp {body[0]}/{body[1]}" if protocol in (1, 58) else f"tcp {body[13]}" if protocol == 6 else str(protocol)


def examine(job):
    os.unshare(os.CLONE_NEWNET | os.CLONE_NEWNS)
    # On one CPU, a packet has met its fate when send() returns.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    subprocess.run(["sh", "-ec", "mount --make-rprivate /" + NETWORK], check=True)
    subprocess.run(job["load"], input=job["rules"], text=True, check=True)
    family = job["family"]
    domain = socket.AF_INET if family == "ip" else socket.AF_INET6
    # A raw socket sees a packet only after the input chain has let it pass.
    inside = [socket.socket(domain, socket.SOCK_RAW, number) for number in (6, 17, 47, 1 if family == "ip" else 58)]
    wires = [socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3)) for _ in range(2)]
    for number, wire in enumerate(wires):
        wire.bind((f"wire{number}", 0))
    fates = []
    for serial, packet in enumerate(job["packets"], 1):
        if packet["answers_us"]:
            with socket.socket(domain, socket.SOCK_DGRAM) as ours:
                ours.bind((HOST[family], packet["dport"]))
                try:
                    ours.sendto(b"", (packet["source"], packet["sport"]))
                except PermissionError:
                    fates.append("not let out")
        wires[packet["wire"]].send(frame(packet, family, serial))
        delivered = ["delivered" for link in inside for _ in drain(link)]
        heard = [kind_of(data, family) for data, origin in drain(wires[0]) if origin[2] != socket.PACKET_OUTGOING]
        fates.append(", ".join([*delivered, *filter(None, heard)]) or "dropped")
    return {"fates": fates, "shown": subprocess.run(job["show"], capture_output=True, text=True, check=True).stdout}


if __name__ == "__main__":
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        json.dump(pool.map(examine, json.load(sys.stdin), chunksize=1), sys.stdout)
