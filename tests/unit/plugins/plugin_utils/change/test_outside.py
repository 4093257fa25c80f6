"""The check from outside, against sockets on loopback."""

import socket
import subprocess
from types import SimpleNamespace

import pytest

from plugins.plugin_utils._change import outside


def test_a_port_that_has_closed_is_named_and_one_that_answers_is_not():
    with socket.create_server(("127.0.0.1", 0)) as stays, socket.create_server(("127.0.0.1", 0)) as goes:
        before = [outside.Port(*server.getsockname()) for server in (stays, goes)]
        assert outside.fault(before, retries=0) is None
        goes.close()
        fault = outside.fault(before, retries=0)
    assert fault == f"port {before[1].number} of 127.0.0.1 answered before the change, and not after it"


@pytest.mark.parametrize(
    ("inventory", "connection", "addresses"),
    [
        ("203.0.113.7", "", {"203.0.113.7"}),
        ("127.0.0.1", "10.0.2.2 40000 10.0.2.15 22", set()),
        ("127.0.0.1", "192.0.2.2 40000 192.0.2.1 22", {"192.0.2.1"}),
    ],
    ids=["the inventory's", "neither a forwarded port nor one behind a jump host", "that of a direct connection"],
)
def test_only_addresses_that_lead_to_the_host_are_tried(monkeypatch, inventory, connection, addresses):
    """The shell is real, and shows this machine's sockets. Nothing is sent."""
    monkeypatch.setattr(outside, "_own_address_towards", lambda _: "192.0.2.2")
    monkeypatch.setattr(outside, "_open", list)

    def shell(script, as_root):
        return subprocess.check_output(["sh", "-c", f"SSH_CONNECTION='{connection}'; {script}"], text=True)

    with socket.create_server(("", 0)) as public, socket.create_server(("127.0.0.1", 0)) as local:
        tried = outside.answering(SimpleNamespace(is_ssh=True, address=inventory, shell=shell), forwarded=[8443, 22])
        numbers = {port.number for port in tried}
        assert {port.address for port in tried} == addresses
        assert ({80, 8443, public.getsockname()[1]} <= numbers) == bool(addresses)
        assert local.getsockname()[1] not in numbers
        assert (22 in numbers) == (not connection)
