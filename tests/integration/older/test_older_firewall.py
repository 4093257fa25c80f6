"""The firewall and its managers with the nft, iptables, systemd and Python of Debian 11 and 12."""

import random

import pytest

from tests.support import managers, stacks
from tests.support.firewall_trials import kill_the_controller, timers, wait_until
from tests.support.real_host import close_connections, outcomes
from tests.translation import cases
from tests.translation.compare import Trial, assert_same, through_iptables
from tests.translation.generate import FAMILIES, Generator


def test_packets_meet_the_same_fate_after_the_translation():
    originals = through_iptables("api", list(cases.translated().values()))
    for family in FAMILIES:
        generator = Generator(random.Random(family), family)
        trials = [Trial(family, generator.ruleset(), [generator.flow() for dummy in range(50)]) for dummy in range(4)]
        originals += through_iptables("api", trials[:2]) + through_iptables("api", trials[2:], "nft")
    assert_same("api", originals)


def test_each_state_converges_and_holds_across_a_boot(api, api_firewall):
    found = api.snapshot()
    for state, loaded in [("nftables", "table ip hotpath"), ("iptables_nft", "table ip filter"), ("disabled", "")]:
        asked = {"netfilter_state": state, "hotpath_accept": "open_firewall"}
        assert outcomes(api.play("apply", **asked)) == {"done": "api"}
        stacks.reboot(api)
        assert api.sh("nft list tables | grep ' ip ' || true") == loaded
        assert api_firewall() == ("open" if state == "disabled" else "guarded")
        assert not api.switch("netfilter", state=state, accept="open_firewall")["changed"]
    assert outcomes(api.play("restore")) == {"done": "api"}
    assert (api.snapshot(), api_firewall()) == (found, "guarded")


def test_the_timer_brings_the_firewall_back(api, api_firewall, tmp_path):
    found = api.snapshot()
    kill_the_controller(api, tmp_path, state="disabled", accept="open_firewall", confirm_timeout=20)
    assert api_firewall() == "open"
    wait_until(lambda: api_firewall() == "guarded")
    close_connections()
    wait_until(lambda: not timers(api))
    assert api.snapshot() == found


@pytest.mark.parametrize("name", managers.SET_UPS)
def test_a_manager_and_fail2ban_go_off_and_come_back(api, api_firewall, name):
    api.sh(managers.BARE)
    managers.SET_UPS[name](api)
    # These releases of fail2ban read sshd's log from a file.
    api.sh("touch /var/log/auth.log")
    managers.fail2ban(api)
    # firewalld before 2.0 empties every table when it starts.
    api.sh("iptables -t mangle -A INPUT -s 203.0.113.2 -j DROP")
    found = managers.everything(api)
    assert api_firewall() == "guarded"
    assert outcomes(api.play("apply", netfilter_state="disabled", hotpath_accept=managers.RISKS)) == {"done": "api"}
    assert (api_firewall(), managers.rules(api)) == ("open", "")
    stacks.reboot(api)
    assert (api_firewall(), managers.rules(api), api.fact("netfilter")["drifted"]) == ("open", "", False)
    assert outcomes(api.play("restore")) == {"done": "api"}
    managers.await_ban(api)
    assert (managers.everything(api), api_firewall()) == (found, "guarded")
