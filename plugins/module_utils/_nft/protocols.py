"""The numbers and names in a packet's headers, and in its connection."""

from __future__ import annotations

PROTOCOLS = {
    "icmp": 1, "igmp": 2, "ipencap": 4, "tcp": 6, "udp": 17, "ipv6": 41, "gre": 47, "esp": 50, "ah": 51,
    "ipv6-icmp": 58, "ospf": 89, "pim": 103, "vrrp": 112, "l2tp": 115, "sctp": 132, "udplite": 136,
}  # fmt: skip
TCP, UDP = PROTOCOLS["tcp"], PROTOCOLS["udp"]
ICMP = {"ip": PROTOCOLS["icmp"], "ip6": PROTOCOLS["ipv6-icmp"]}
# As nft names them.
HEADERS = {TCP: "tcp", UDP: "udp", ICMP["ip"]: "icmp", ICMP["ip6"]: "icmpv6"}
TCP_FLAGS = {"fin": 1, "syn": 2, "rst": 4, "psh": 8, "ack": 16, "urg": 32}
FIN, SYN, RST, PSH, ACK, URG = TCP_FLAGS.values()
# A packet is in exactly one of these. In the first three it belongs to a connection.
TRACKED_STATES = ("established", "related", "new")
STATES = (*TRACKED_STATES, "invalid", "untracked")
ALL_BITS = 0xFFFFFFFF
ADDRESS_BITS = {"ip": 32, "ip6": 128}
