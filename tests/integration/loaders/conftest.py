import pytest

from tests.support import disguise


@pytest.fixture(scope="session")
def disguised(client):
    disguise.disguise(client)
    return client


@pytest.fixture
def case(disguised):
    return lambda name: disguise.install(disguised, name)
