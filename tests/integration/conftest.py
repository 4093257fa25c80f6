"""Each suite runs against a lab that is up. The Makefile says which kind it needs."""

import os
import sys
from pathlib import Path

import pytest

from tests.support.distribution import ROOT
from tests.support.fixtures import api, api_firewall, client, long_blocklist, short_blocklist, vm, vm_firewall
from tests.support.manual import Reader

__all__ = ["api", "api_firewall", "client", "long_blocklist", "short_blocklist", "vm", "vm_firewall"]

# What make sets, for a pytest that is started by hand.
os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
os.environ["ANSIBLE_COLLECTIONS_PATH"] = str(ROOT / ".cache/collections")


@pytest.fixture
def reader(request, tmp_path):
    reader = Reader(tmp_path, request.node.get_closest_marker("manual").args)
    yield reader
    assert list(map(str, reader.left)) == [], "The test has not run these blocks of the manual."
