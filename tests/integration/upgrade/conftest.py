import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import real_host
from tests.support.first_release import unpack
from tests.support.fixtures import FORBIDDEN


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    """Call it for a block in which Ansible finds the first release in place of the working tree."""
    return unpack(tmp_path_factory.mktemp("first-release"))


@pytest.fixture(autouse=True)
def as_found(api, short_blocklist, monkeypatch):
    """The host's snapshot. Whatever a failed test leaves switched is restored for the next one."""
    monkeypatch.setattr(real_host, "LONGEST_RUN", 600)
    before = api.snapshot()
    yield before
    api.put_back()
    assert api.snapshot() == before


@pytest.fixture
def intruder(client, api_firewall):
    """Call it for a block during which forbidden connections are tried without pause. It yields those that got in."""

    @contextlib.contextmanager
    def knocking():
        got_in, stop = set(), threading.Event()

        def knock():
            while not stop.is_set():
                got_in.update(client.reaches(*FORBIDDEN, seconds=0.5))

        with ThreadPoolExecutor() as pool:
            knocker = pool.submit(knock)
            try:
                yield got_in
            finally:
                stop.set()
            knocker.result()

    return knocking
