import pytest

from tests.support import distribution


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The collection's folder, installed from its archive."""
    archive = distribution.archive(tmp_path_factory.mktemp("archive"))
    return distribution.install(archive, tmp_path_factory.mktemp("collections"))
