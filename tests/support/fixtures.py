import pytest

from tests.support.real_host import RealHost

BLOCKED = "198.18.0.4"
NEIGHBOUR = "198.18.0.5"
API = "http://192.0.2.1:8080/"
ALLOWED = {API, "http://[2001:db8::1]:8080/", f"--interface {NEIGHBOUR} {API}"}
FORBIDDEN = {"http://192.0.2.1:9090/", "http://[2001:db8::1]:9090/", f"--interface {BLOCKED} {API}"}


@pytest.fixture(scope="session")
def api():
    return RealHost("api")


@pytest.fixture(scope="session")
def client():
    return RealHost("client")


@pytest.fixture(scope="session")
def vm():
    return RealHost("vm")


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
