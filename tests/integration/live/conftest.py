import contextlib
import os
import signal

import pytest

from tests.lab import live
from tests.support import real_live


@pytest.fixture(scope="session")
def servers():
    return real_live.servers()


@pytest.fixture(autouse=True)
def _unharmed(servers):
    """Each test leaves the hosts as they were, and no client has lost a request."""
    before, earlier = [one.snapshot() for one in servers], live.clients()
    yield
    now = live.clients()
    assert (now["lost"], now["sent"] > earlier["sent"]) == (earlier["lost"], True)
    for one in servers:
        one.put_back()
    assert [one.snapshot() for one in servers] == before
    assert [one.sh("pgrep -fa '[.]pyz' || true") for one in servers] == [""] * len(servers)


@pytest.fixture
def start(tmp_path):
    started = []
    yield lambda **variables: started.append(real_live.start(tmp_path, **variables)) or started[-1]
    for one in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(one.pid, signal.SIGKILL)
        one.wait()
