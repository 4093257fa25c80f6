"""A host that forwards, and whose firewall is all that keeps it from routing."""

import pytest

OPEN = {"state": "disabled", "accept": "open_firewall"}
AT_BOOT = "/etc/sysctl.d/50-forwarding.conf"
SETTINGS = "cd /proc/sys/net; grep . ipv?/conf/all/forwarding ipv?/conf/eth0/forwarding ipv4/conf/all/accept_redirects"
BEHIND = {"http://203.0.113.2:8000/", "http://[2001:db8:7::2]:8000/"}


@pytest.fixture
def routed(api, client, undo):
    """Call it for the servers behind the host that the client reaches."""
    undo.append(f"rm {AT_BOOT}; sysctl -q net.ipv4.ip_forward=0 net.ipv6.conf.all.forwarding=0")
    undo.append("systemctl stop behind && ip link delete door && ip netns delete behind || true")
    api.write(AT_BOOT, "net.ipv4.ip_forward = 1\nnet.ipv6.conf.all.forwarding = 1\n")
    api.sh(f"sysctl -qp {AT_BOOT}")
    client.sh("ip route replace 203.0.113.0/24 via 192.0.2.1; ip route replace 2001:db8:7::/64 via 2001:db8::1")

    def probe():
        api.sh("""
            ! systemctl is-active --quiet behind || exit 0
            ip netns add behind; ip link add door type veth peer name eth0 netns behind
            echo 0 > /proc/sys/net/ipv6/conf/door/accept_dad
            ip address add 203.0.113.1/24 dev door; ip address add 2001:db8:7::1/64 dev door; ip link set door up
            ip -n behind address add 203.0.113.2/24 dev eth0; ip -n behind address add 2001:db8:7::2/64 dev eth0 nodad
            ip -n behind link set eth0 up
            ip -n behind route add default via 203.0.113.1; ip -n behind route add default via 2001:db8:7::1
            systemd-run --unit behind nsenter --net=/run/netns/behind python3 -m http.server -b :: -d /var/empty
            curl -s --retry 20 --retry-connrefused --retry-delay 1 -o /dev/null http://203.0.113.2:8000/
        """)
        return client.reaches(*BEHIND, seconds=3)

    api.sh("mkdir -p /var/empty")
    yield probe
    client.sh("ip route delete 203.0.113.0/24; ip route delete 2001:db8:7::/64")


def test_a_host_that_routed_nothing_routes_nothing_without_its_firewall(api, routed):
    found = api.sh(SETTINGS)
    api.switch("netfilter", **OPEN)
    assert routed() == set()
    assert "accept_redirects:0" in api.sh(SETTINGS)
    api.reboot()
    assert (routed(), api.fact("netfilter")["drifted"]) == (set(), False)
    api.switch("netfilter", state="original")
    assert (routed(), api.sh(SETTINGS)) == (set(), found)


def test_a_router_routes_for_everyone_only_by_name(api, routed):
    api.sh("iptables -A FORWARD -p tcp --dport 443 -j ACCEPT")
    assert "open_routing" in api.refusal("netfilter", **OPEN)
    api.switch("netfilter", state="disabled", accept="open_firewall,open_routing")
    assert routed() == BEHIND
    api.switch("netfilter", state="original")
    api.sh(api.refusal("netfilter", **OPEN).split("'")[1])
    api.switch("netfilter", **OPEN)
    assert routed() == set()
