"""The kernel's audit state, from a socket that answers as the kernel does."""

import errno
import socket
import struct
from unittest.mock import MagicMock

import pytest

from plugins.module_utils._core.netlink import message
from plugins.module_utils._switches.audit.kernel import KernelStatus, status

STATE = message(1000, 0, struct.pack("=8I", 0, 2, 1, 77, 0, 8192, 0, 0))
RULE, END = message(1013, 2, bytes(1043)), message(3, 2, b"")


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ([STATE, END], KernelStatus(2, 77, 0)),
        ([STATE, RULE, RULE, END], KernelStatus(2, 77, 2)),
        ([message(2, 0, struct.pack("=i16x", -errno.EPERM))], None),
        ([STATE, RULE, TimeoutError()], None),
    ],
)
def test_the_state_and_the_number_of_rules_are_known_together_or_not_at_all(monkeypatch, replies, expected):
    opened = MagicMock()
    opened.return_value.__enter__.return_value.recv.side_effect = replies
    monkeypatch.setattr(socket, "socket", opened)
    assert status() == expected


def test_a_kernel_without_the_socket_does_not_audit(monkeypatch):
    monkeypatch.setattr(socket, "socket", MagicMock(side_effect=OSError(errno.EPROTONOSUPPORT, "")))
    assert status() == KernelStatus(0)
