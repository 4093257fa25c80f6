import pytest

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._switches.register import SWITCHES
from plugins.modules.overhead_facts import choose


def test_gather_subset():
    assert choose(["Boot", "host"]) == ["boot", "host"]
    assert choose(["!boot"]) == [*SWITCHES, "host"]
    with pytest.raises(Refusal, match="'audit' is not"):
        choose(["audit"])
