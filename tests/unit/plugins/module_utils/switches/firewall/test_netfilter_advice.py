"""Which states the rules suggest."""

import pytest

from plugins.module_utils._core.plan import Request
from plugins.module_utils._switches.firewall.advice import suggest
from tests.unit.plugins.module_utils.switches.firewall.model import Model


@pytest.mark.parametrize(("target", "folds"), [("DROP", True), ("DROP-LOG", False)])
def test_only_a_list_that_folds_suggests_nftables(target, folds):
    listed = "".join(f"-A INPUT -s 10.{n // 200}.{n % 200}.1/32 -j {target}\n" for n in range(400))
    host = Model(f"*filter\n:INPUT ACCEPT [0:0]\n:DROP-LOG - [0:0]\n{listed}-A DROP-LOG -j DROP\nCOMMIT\n")
    assert (Request("nftables") in suggest(host.observe(), Request("observed"))) == folds
