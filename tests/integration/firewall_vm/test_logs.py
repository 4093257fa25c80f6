"""LOG writes the same lines. Only the virtual machine has a kernel log of its own to read them from.

This file runs last, because the modules for logging stay loaded.
"""

import pytest

from tests.translation.cases import flow
from tests.translation.compare import Trial, assert_same, through_iptables
from tests.translation.generate import FAMILIES
from tests.translation.packet_probe import HOST

RULES = r"""*filter
:INPUT ACCEPT [0:0]
-A INPUT -j LOG
-A INPUT -j LOG --log-prefix "cost $x " --log-level 6
-A INPUT -j LOG --log-prefix "a\\b; #{} " --log-level debug --log-macdecode
-A INPUT -p tcp -j LOG --log-tcp-sequence --log-tcp-options --log-ip-options
-A INPUT -p udp -m limit --limit 1/hour --limit-burst 1 -j LOG --log-prefix "once "
-A OUTPUT -p tcp -j LOG --log-prefix "out " --log-uid
COMMIT
"""


@pytest.mark.parametrize("family", FAMILIES)
def test_the_kernel_logs_the_same_lines(vm, family):
    vm.sh("sysctl net.netfilter.nf_log_all_netns=1; dmesg --console-off")
    peer = FAMILIES[family]["address"].format(1)
    flows = [flow(peer, HOST[family], protocol, 23) for protocol in ("tcp", "udp")]
    [stories] = assert_same("vm", through_iptables("vm", [Trial(family, RULES, flows)], logs=True), logs=True)
    logged = "\n".join(line for story in stories for line in story)
    assert all(
        part in logged for part in ("log 4 IN=eth0", "log 6 cost $x IN=", "log 7 a", "MACSRC=", " SEQ ", "out IN=")
    )
    assert logged.count("once IN=") == 1
