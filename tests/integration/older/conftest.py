import pytest

from tests.support import real_host
from tests.support.fixtures import SHORTEN_BLOCKLIST


@pytest.fixture(autouse=True, params=["debian11", "debian12"])
def debian(request, api, monkeypatch):
    """A new host for each test. Its value is the number of the release."""
    monkeypatch.setattr(real_host, "LONGEST_RUN", 600)
    real_host.start_anew(request.param)
    release = int(api.sh("cut -d. -f1 /etc/debian_version"))
    assert request.param == f"debian{release}"
    api.sh(SHORTEN_BLOCKLIST)
    return release
