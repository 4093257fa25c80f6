import pytest

from tests.support import managers, real_host


@pytest.fixture(autouse=True)
def fresh_hosts(monkeypatch):
    monkeypatch.setattr(real_host, "LONGEST_RUN", 900)
    real_host.start_anew()


@pytest.fixture
def bare(api):
    api.sh(managers.BARE)
