import pytest

from tests.lab import hosts
from tests.support import real_host


@pytest.fixture(autouse=True)
def fresh_hosts(monkeypatch):
    """No package leaves a host as it found it."""
    monkeypatch.setattr(real_host, "LONGEST_RUN", 600)
    real_host.close_connections()
    hosts.down()
    hosts.up("container")
