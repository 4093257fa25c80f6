import pytest

from tests.support.real_host import RealHost

BLOCKED = "198.18.0.4"
NEIGHBOUR = "198.18.0.5"
API = "http://192.0.2.1:8080/"
ALLOWED = {API, "http://[2001:db8::1]:8080/", f"--interface {NEIGHBOUR} {API}"}
FORBIDDEN = {"http://192.0.2.1:9090/", "http://[2001:db8::1]:9090/", f"--interface {BLOCKED} {API}"}
RULES, LONG_RULES = "/etc/iptables/rules.v4", "/root/long-rules.v4"
# The first three addresses stay, and BLOCKED is one of them.
SHORTEN_BLOCKLIST = f"sed -i '8,${{/ -s 198.18./d}}' {RULES}; iptables-restore {RULES}"


@pytest.fixture(scope="session")
def api():
    return RealHost("api")


@pytest.fixture(scope="session")
def client():
    return RealHost("client")


@pytest.fixture(scope="session")
def vm():
    return RealHost("vm")


@pytest.fixture(scope="session")
def short_blocklist(api):
    """The lab's 10,000 rules slow every call down, and few tests need them."""
    api.sh(f"test -e {LONG_RULES} || cp -p {RULES} {LONG_RULES}; {SHORTEN_BLOCKLIST}")


@pytest.fixture
def long_blocklist(api, short_blocklist):
    """Name it before any fixture that compares the host with a snapshot."""
    api.sh(f"cp -p {LONG_RULES} {RULES}; iptables-restore {RULES}")
    yield
    api.sh(SHORTEN_BLOCKLIST)


def _verdict(reached):
    return "open" if reached == ALLOWED | FORBIDDEN else "guarded" if reached == ALLOWED else reached


@pytest.fixture
def api_firewall(api, client):
    """Call it for "guarded", "open", or else the connections that got through."""
    client.sh(f"ip address replace {BLOCKED}/32 dev eth0; ip address replace {NEIGHBOUR}/32 dev eth0")
    api.sh("ip route replace 198.18.0.0/24 dev eth0")
    return lambda: _verdict(client.reaches(*ALLOWED, *FORBIDDEN, seconds=1.5))


@pytest.fixture
def vm_firewall(vm):
    """The same for the virtual machine, whose visitor is a network namespace inside it."""

    def probe():
        vm.sh(f"""
            ip netns add visitor
            ip link add door type veth peer name eth0 netns visitor
            ip address add 192.0.2.1/24 dev door; ip address add 2001:db8::1/64 dev door nodad; ip link set door up
            ip route add 198.18.0.0/24 dev door
            for one in 192.0.2.2/24 {BLOCKED}/32 {NEIGHBOUR}/32; do ip -n visitor address add $one dev eth0; done
            ip -n visitor address add 2001:db8::2/64 dev eth0 nodad; ip -n visitor link set eth0 up
        """)
        try:
            return _verdict(vm.reaches(*ALLOWED, *FORBIDDEN, prefix="ip netns exec visitor", seconds=5))
        finally:
            vm.sh("ip link delete door; ip netns delete visitor")

    return probe
