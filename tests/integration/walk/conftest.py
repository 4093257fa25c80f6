import pytest

from tests.support import real_host


@pytest.fixture(autouse=True)
def fresh_hosts(monkeypatch):
    monkeypatch.setattr(real_host, "LONGEST_RUN", 600)
    real_host.start_anew()
