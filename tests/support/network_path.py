"""What a host's own tools say of its network settings."""

# Without the handles that the kernel numbers anew, and the counts of references.
SETTINGS = """
for device in $(ls /sys/class/net | grep '^eth'); do
    ethtool -l $device; ethtool -k $device
    tc qdisc show dev $device | sed 's/ refcnt [0-9]*//'
    grep -s . /sys/class/net/$device/queues/*/?ps_cpus /sys/class/net/$device/queues/*/*/limit_min || true
done
sysctl -e net.core.busy_poll net.core.default_qdisc net.ipv4.tcp_congestion_control net.ipv4.tcp_slow_start_after_idle
"""
# Also those that the default leaves out.
FEATURES = ["locality", "coalescing", "busy_poll", "no_qdisc", "no_gro", "reno", "no_packet_sockets"]
OWN = {"net.ipv4.tcp_slow_start_after_idle": 0}


def settings(host):
    return host.sh(SETTINGS).splitlines()


def all_protocol_sockets(host):
    return int(host.sh("awk '$4 == \"0003\"' /proc/net/packet | wc -l"))
