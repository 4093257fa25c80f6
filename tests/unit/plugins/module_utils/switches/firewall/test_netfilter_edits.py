"""Saved rules that change under nftables."""

import copy
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core import journal
from plugins.module_utils._core.plan import Request
from plugins.module_utils._switches.firewall.live.swaps import TableSwap
from plugins.module_utils._switches.firewall.planner import plan
from plugins.module_utils._system.netfilter import dump
from tests.unit.plugins.module_utils.switches.firewall.model import EDITED, RULES, SAVED, Model, refused


def blocking(numbers):
    return RULES.replace("-A INPUT", "".join(f"-A INPUT -s 203.0.113.{n}/32 -j DROP\n" for n in numbers) + "-A INPUT")


def translated(command="iptables-legacy"):
    host = Model(command=command)
    host.can_ask = True
    host.converge("nftables")
    return host


def edit(host, text):
    host.saved = {SAVED["ip"]: text}
    host.versions.insert(0, dump.parse(text, "test"))
    return [dump.parse(text, "test")]


@given(st.sampled_from(["iptables-legacy", "iptables-nft"]), st.lists(st.sets(st.integers(1, 3)), max_size=5))
def test_each_edit_is_in_force_after_one_run_and_never_passes_through_iptables(command, lists):
    host, earlier, wanted = translated(command), set(), [dump.parse(RULES, "test")]
    for numbers in lists:
        wanted = edit(host, blocking(sorted(numbers)))
        if earlier - numbers:
            with refused("removed_rules"):
                host.plan("nftables")
        done = host.converge("nftables", *["removed_rules"] * bool(earlier - numbers))
        assert not [one for one in done.plan.operations if isinstance(one, TableSwap)]
        assert (done.plan.on_trial, done.plan.one_way, done.rest.departures) == (*[numbers != earlier] * 2, [])
        booted = copy.copy(host).reboot()
        assert (host.in_force, booted.in_force, booted.iptables) == (wanted, wanted, {})
        earlier = numbers
    host.converge("original")
    assert host.iptables == {command: wanted[0]}


def test_the_journal_does_not_grow_by_a_firewall_with_each_edit():
    host, sizes = translated(), []
    for last in range(200, 210):
        edit(host, blocking(range(last)))
        host.converge("nftables")
        sizes.append(len(journal.encode(host.record)))
    assert sizes[-1] - sizes[1] < len(blocking(range(200)))


def test_a_look_that_cannot_read_the_file_still_says_that_a_run_would_load_it():
    host = translated()
    edit(host, EDITED)
    looked = plan(replace(host.observe(), meanings={}, only_looked=True), Request("nftables"), host.record)
    assert [one.purpose for one in looked.operations] == ["translate the changed /etc/iptables/rules.v4, and load it"]
    assert (looked.unmet, len(looked.departures)) == ([], 1)
