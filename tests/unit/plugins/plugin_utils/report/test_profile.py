"""From perf's text to shares and flame graphs."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._measure.profile import stacks
from plugins.plugin_utils._report.page.charts import flame

FRAMES = st.lists(st.sampled_from(["do_syscall_64", "nf_hook_slow", "tcp_sendmsg", "__do_softirq"]), max_size=5)
STACKS = st.dictionaries(
    st.builds(lambda name, frames: (name, *frames), st.sampled_from(["nginx", "a b", "kworker/0:1"]), FRAMES),
    st.integers(1, 50),
    min_size=1,
).map(Counter)


@given(STACKS)
def test_perfs_text_is_read_back(counted):
    def text(command, *frames):
        kernel = "".join(f"\tffffffff81000000 {frame}.isra.0\n" for frame in reversed(frames))
        return f"{command} \n{kernel}\t    7f0000001000 writev\n\n"

    assert stacks.parse("".join(text(*stack) for stack in counted.elements())) == counted


@given(st.text())
def test_other_text_gives_no_stacks(text):
    assert not stacks.parse(text.replace("\t", " "))


@pytest.mark.parametrize(
    ("stack", "subject"),
    [
        # Linux 4.14
        ("do_softirq_own_stack __softirqentry_text_start ip_rcv nf_hook_slow ipt_do_table", "netfilter"),
        ("do_syscall_64 syscall_trace_enter __audit_syscall_entry", "audit"),
        ("do_syscall_64 syscall_trace_enter __seccomp_filter __bpf_prog_run32", "seccomp"),
        ("entry_SYSCALL_64_trampoline", "syscall_entry"),
        ("do_syscall_64 sys_writev __x86_indirect_thunk_rax", "mitigations"),
        # Linux 6
        ("handle_softirqs nf_hook_slow nft_do_chain_inet nft_do_chain nft_rhash_lookup", "netfilter"),
        ("do_syscall_64 syscall_exit_to_user_mode syscall_exit_work __audit_syscall_exit kfree", "audit"),
        ("entry_SYSCALL_64_after_hwframe do_syscall_64", "syscall_entry"),
        ("nf_hook_slow srso_alias_safe_ret", "mitigations"),
        ("el0t_64_sync el0_svc", "syscall_entry"),
        # Neither the system call itself, nor an interrupt that happens to arrive.
        ("entry_SYSCALL_64_after_hwframe do_syscall_64 ksys_read", None),
        ("__audit_syscall_exit asm_common_interrupt handle_softirqs rcu_core", None),
        ("entry_SYSCALL_64_after_hwframe do_syscall_64 tcp_sendmsg kmem_cache_alloc", "network"),
        ("__audit_syscall_exit asm_common_interrupt handle_softirqs net_rx_action virtnet_poll", "network"),
        ("handle_softirqs net_rx_action ip_rcv nf_hook_slow nf_conntrack_in tcp_error", "netfilter"),
        ("tcp_sendmsg asm_common_interrupt common_interrupt handle_edge_irq vring_interrupt", "interrupts"),
        ("default_idle asm_sysvec_call_function_single", "interrupts"),
        ("", None),
    ],
)
def test_subjects_in_old_and_new_kernels(stack, subject):
    assert stacks.subject_of(stack.split()) == subject


def test_shares_are_of_busy_time_which_includes_interrupts_of_an_idle_cpu():
    counted = {
        ("swapper", "do_idle", "default_idle"): 900,
        ("swapper", "do_idle", "asm_common_interrupt", "handle_softirqs", "nf_hook_slow"): 30,
        ("nginx", "do_syscall_64", "tcp_sendmsg"): 20,
        ("nginx",): 50,
    }
    shares = stacks.shares_percent(stacks.busy(Counter(counted)))
    assert shares == dict.fromkeys(stacks.SUBJECTS, 0) | {"netfilter": 30, "network": 20, "kernel": 50}


@given(STACKS, st.floats(0, 0.5))
def test_folding_loses_no_sample_and_each_frame_stands_on_its_caller(counted, least):
    folded = stacks.folded(counted, least)
    assert sum(folded.values()) == counted.total()
    graph = flame([{"stacks": folded, "samples": counted.total(), "shares_percent": {}}])
    ground = [{"x": 0, "width": graph["width"], "y": graph["height"]}]
    for frame in graph["frames"]:
        below = [one for one in graph["frames"] + ground if one["y"] == frame["y"] + graph["row"]]
        assert any(one["x"] <= frame["x"] <= one["x"] + one["width"] - frame["width"] + 0.21 for one in below)
    lowest = [frame["width"] for frame in graph["frames"] if frame["y"] == graph["height"] - graph["row"]]
    assert sum(lowest) == pytest.approx(graph["width"], abs=0.5)


def test_a_frame_has_a_subjects_colour_only_where_most_of_its_time_is_that_subjects():
    folded = {"nginx;do_syscall_64": 5, "nginx;do_syscall_64;nf_hook_slow": 90, "nginx;entry_SYSCALL_64": 5}
    frames = flame([{"stacks": folded, "samples": 100, "shares_percent": {}}])["frames"]
    assert [frame["kind"] for frame in frames] == ["process", "kernel", "netfilter", "syscall_entry"]
