import pytest

from tests.lab.hosts import fleet_names
from tests.support.real_host import RealHost


@pytest.fixture(scope="session")
def fleet():
    return [RealHost(name) for name in fleet_names()]


@pytest.fixture
def web(fleet):
    yield fleet[0]
    fleet[0].put_back()
