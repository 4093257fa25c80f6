"""What needs a kernel of its own: perf, and the size of the conntrack table."""

import pytest

from tests.support.fixtures import RULES
from tests.support.real_host import succeeds
from tests.support.real_tuning import stored

URL = "http://127.0.0.1:8080/"


@pytest.fixture
def costly_blocklist(vm):
    """The lab's own costs little more than connection tracking, which stays after the switch."""
    vm.sh(f"cp -p {RULES} /root/rules; sed -i '/ -s 198.18./{{p;p;p;p}}' {RULES}; iptables-restore {RULES}")
    yield
    vm.sh(f"mv /root/rules {RULES}; iptables-restore {RULES}")


def test_the_profile_shows_the_firewalls_share_fall(vm, costly_blocklist, tmp_path):
    load = {"benchmark_url": URL, "benchmark_duration": 4, "benchmark_warmup": 0, "benchmark_connections": 4}
    load |= {"benchmark_timeout": 30, "benchmark_start_delay": 30}
    succeeds(vm.play("tune", cwd=tmp_path, hotpath_steps="netfilter", hotpath_pairs=2, hotpath_keep="none", **load))
    profiles = stored(tmp_path)[0]["vm"]["steps"][0]["profiles"]
    assert [one.get("problem") for one in profiles.values()] == [None, None]
    before, after = (profiles[side]["shares_percent"] for side in ("before", "after"))
    assert before["kernel"] > before["netfilter"] > 2 * after["netfilter"] > 0
    assert all(after[subject] > 0 for subject in ("seccomp", "syscall_entry", "mitigations")), after
    assert (tmp_path / "hotpath-results/report.html").read_text().count('<svg class="flame"') == 2
    assert not vm.exists("/root/.debug")


def test_a_profile_holds_the_period_that_it_names_and_nothing_around_it(vm):
    start_at = int(vm.sh("date +%s")) + 45
    spin = 'cp /usr/bin/dash /tmp/$1; timeout $(($2 - $(date +%s))) /tmp/$1 -c "while :; do :; done"'
    turns = f"spin early {start_at - 4}; spin during {start_at + 7}; spin late {start_at + 15}"
    vm.write("/tmp/turns", f"spin() {{ {spin}; }}; {turns}")
    vm.sh("systemd-run --collect sh /tmp/turns")
    result = vm.switch("kernel_profile", duration=3, start_at=start_at)
    assert 0 <= result["started_at"] - start_at < 1
    assert {stack.split(";")[0] for stack in result["stacks"]} & {"early", "during", "late"} == {"during"}


def test_a_forbidden_profile_names_its_cause(vm):
    vm.sh("sysctl kernel.kptr_restrict=2")
    try:
        assert "kernel.kptr_restrict=2" in vm.module("kernel_profile", duration=1)["msg"]
    finally:
        vm.sh("sysctl kernel.kptr_restrict=0")


def test_a_full_conntrack_table_makes_a_run_invalid(vm):
    # Only the load is tracked, so that SSH gets through a full table.
    chain = "type filter hook {} priority raw; tcp dport != 8080 tcp sport != 8080 notrack;"
    vm.sh(f"""
        nft 'table inet full {{
            chain in {{ {chain.format("prerouting")} }}
            chain out {{ {chain.format("output")} }}
            chain track {{ type filter hook input priority 0; ct state new counter; }}
        }}'
        conntrack -F 2>/dev/null
    """)
    limit = vm.sh("sysctl -n net.netfilter.nf_conntrack_max; sysctl -q net.netfilter.nf_conntrack_max=16")
    try:
        result = vm.module("http_benchmark", url=URL, duration=3, warmup=0, connections=64)
    finally:
        vm.sh(f"sysctl net.netfilter.nf_conntrack_max={limit}; nft delete table inet full")
    assert result["failed"]
    assert "conntrack table" in result["msg"]
