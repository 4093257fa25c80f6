"""From counters and samples to shares of CPU time, and to the costs that no switch removes."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core import costs
from plugins.module_utils._core.costs import Range, Watch
from plugins.module_utils._measure.profile import stacks
from plugins.module_utils._measure.watch import counted, findings, growth, rules, sampled
from plugins.module_utils._measure.watch.findings import Surroundings
from plugins.module_utils._measure.watch.growth import Network, Process, Reading
from plugins.module_utils._system.netfilter import counter_parser, dump, lengths
from plugins.module_utils._system.network import table_parser

CHAINS = ("INPUT", "first", "second")
LEGACY = dump.Backend("ip", "legacy")


@st.composite
def rulesets(draw):
    """By chain, each rule's port and its target. A chain leads only to later ones."""
    found = {}
    for place, chain in enumerate(CHAINS):
        targets = ["-j ACCEPT", "-j DROP", "-j LOG", "-j RETURN", *(f"-j {one}" for one in CHAINS[place + 1 :])]
        found[chain] = draw(st.lists(st.tuples(st.integers(0, 3), st.sampled_from(targets)), max_size=5))
    return found


def sent_through(ruleset, ports):
    """The listing that the kernel would then give, and how many packets really reached each rule. Port 0 is any."""
    matched, reached = Counter(), Counter()

    def walk(chain, port):
        for place, (own, verdict) in enumerate(ruleset[chain]):
            reached[chain, place] += 1
            if own in (0, port):
                matched[chain, place] += 1
                target = verdict[3:]
                if target == "RETURN":
                    return False
                if target in ("ACCEPT", "DROP") or (target in CHAINS and walk(target, port)):
                    return True
        return False

    by_policy = sum(not walk("INPUT", port) for port in ports)
    lines = [
        f"[{matched[chain, place]}:0] -A {chain} -p tcp -m tcp --dport {port} {verdict}"
        for chain, own in ruleset.items()
        for place, (port, verdict) in enumerate(own)
    ]
    head = ["*filter", f":INPUT DROP [{by_policy}:0]", ":first - [0:0]", ":second - [0:0]"]
    return "\n".join([*head, *lines, "COMMIT\n"]), reached


@given(rulesets(), st.lists(st.integers(1, 4), max_size=9), st.lists(st.integers(1, 4), max_size=20))
def test_the_counters_tell_how_many_packets_reached_each_rule(ruleset, earlier, ports):
    listings = (sent_through(ruleset, sent)[0] for sent in (earlier, earlier + ports))
    found = counter_parser.reached(*map(counter_parser.parse, listings))
    truth = sent_through(ruleset, ports)[1]
    jumps = Counter(verdict for own in ruleset.values() for dummy, verdict in own)
    # Of a chain that several rules lead to, the counters do not say whose packets came back.
    is_exact = max(jumps["-j first"], jumps["-j second"]) <= 1
    for chain, own in ((chain, own) for chain, own in ruleset.items() if own):
        expected = [truth[chain, place] for place in range(len(own))]
        assert found["filter", chain][0] == pytest.approx(expected[0])
        assert not is_exact or found["filter", chain] == pytest.approx(expected)


def test_rules_that_were_loaded_anew_count_from_zero():
    ruleset = {"INPUT": [(1, "-j DROP"), (0, "-j ACCEPT")], "first": [], "second": []}
    before, after = (counter_parser.parse(sent_through(ruleset, [2] * count)[0]) for count in (50, 7))
    assert counter_parser.reached(before, after) == {("filter", "INPUT"): [7, 7]}


@given(st.text())
def test_other_text_has_no_packets(text):
    counts = counter_parser.parse(text.replace("[", "("))
    assert counter_parser.reached(counts, counts) == {}


def listing(*lines):
    return "\n".join(["*filter", ":INPUT ACCEPT [0:0]", ":FORWARD ACCEPT [0:0]", *lines, "COMMIT\n"])


@pytest.mark.parametrize(
    ("first", "met"),
    [("-i lo -j ACCEPT", 1), ("-m state --state ESTABLISHED -j ACCEPT", 1), ("! -i lo -j ACCEPT", 3), ("-j LOG", 3)],
)
def test_loopback_meets_the_rules_up_to_its_own_or_that_for_established_connections(first, met):
    text = listing(f"-A INPUT {first}", "-A INPUT -s 192.0.2.7 -j DROP", "-A INPUT -i lo -j ACCEPT", "-A INPUT -j DROP")
    assert lengths.on_loopback(dump.parse(text, "it")["filter"]) == met


def test_forwarded_packets_are_told_from_the_hosts_own():
    def counting(count):
        return listing(
            f"[{count}:0] -A INPUT -j ACCEPT",
            "[0:0] -A FORWARD -s 192.0.2.7 -j DROP",
            f"[{count}:0] -A FORWARD -j ACCEPT",
        )

    work = rules.between({LEGACY: counting(0)}, {LEGACY: counting(100)}, {}, 10, has_guests=True)
    each = rules.NANOSECONDS["legacy"]
    assert (work.local, work.forwarded, work.on_loopback) == (10 * each, 20 * each, each)


@given(st.lists(st.integers(0, 2**63), min_size=5, max_size=5))
def test_the_packets_of_both_families_are_read(counts):
    snmp = "Ip: Forwarding InReceives OutRequests\nIp: {} {} {}\nIcmp: InReceives\nIcmp: 9\n".format(*counts)
    snmp6 = "Ip6InReceives \t{}\nIp6OutRequests \t{}\nIcmp6InReceives \t9\n".format(*counts[3:])
    ways = [(family, way) for family in ("ip", "ip6") for way in ("received", "sent")]
    assert table_parser.ip_packets(snmp, snmp6) == {way: counts[place] for place, way in enumerate(ways, 1)}
    assert table_parser.ip_packets("", "") == {}


def test_a_blocklist_costs_time_where_the_policy_has_no_counter():
    text, backend = listing(*["[0:0] -A INPUT -s 192.0.2.7 -j DROP"] * 20), dump.Backend("ip", "nft")
    work = rules.between({backend: text}, {backend: text}, {("ip", "delivered"): 500}, 10, has_guests=False)
    assert work.local == 20 * 50 * rules.NANOSECONDS["nft"]


def test_rules_that_iptables_cannot_show_do_not_end_the_watch():
    text = "# Table `nat' is incompatible, use 'nft' tool.\n" + listing("[9:0] -A INPUT -j ACCEPT")
    assert rules.between({LEGACY: ""}, {LEGACY: text}, {}, 1, has_guests=True).local > 0


def test_what_ends_during_the_watch_takes_nothing_from_the_rest():
    def network(count):
        return Network("", {("ip", "sent"): count}, {"eth0": (count, count)})

    before, after = Reading(None, network(0)), Reading(None, network(0))
    before.networks, after.networks = {1: network(50_000_000), 2: network(100)}, {2: network(130), 3: network(7)}
    assert [(one.handled, one.exchanged) for one in growth.networks(before, after)] == [(30, 60), (7, 14)]
    # A worker ends after 40 more ticks, and another process then gets its ID.
    before.processes = {(1, 0): Process("api", "main", 5, 0), (2, 0): Process("api", "worker", 9000, 0)}
    after.processes = {(1, 0): Process("api", "main", 6, 9040), (2, 77): Process("api", "worker", 20, 0)}
    before.processes[3, 0] = Process("other", "worker", 70_000, 0)
    assert growth.ticks(before, after) == ({"api": 61}, {"main": 1, "worker": 20})


@given(st.lists(st.integers(0, 2**32), max_size=4))
def test_connections_that_were_dropped_for_room_are_added_up_over_the_cpus(counts):
    text = "entries drop early_drop\n" + "".join(f"00000010 00000003 {count:08x}\n" for count in counts)
    assert table_parser.tracking_failures(text) == sum(counts)


ARRIVES = "handle_softirqs net_rx_action br_handle_frame br_nf_pre_routing"
CROSSES = f"{ARRIVES} br_nf_pre_routing_finish br_handle_frame_finish __br_forward nf_hook_slow br_nf_forward_ip"
GOES_UP = f"{ARRIVES} br_handle_frame_finish br_pass_frame_up ip_rcv nf_hook_slow ip_sabotage_in"


@pytest.mark.parametrize(
    ("stack", "kind"),
    [
        ("ip_rcv ip_local_deliver nf_hook_slow ipt_do_table", costs.RULES),
        ("ip_rcv nf_hook_slow nf_conntrack_in __nf_conntrack_find_get", costs.TRACKING),
        ("ip_rcv ip_forward nf_hook_slow nft_do_chain_inet nft_do_chain", costs.RULES),
        ("ip_rcv ip_forward ip_output br_dev_xmit __dev_queue_xmit veth_xmit", costs.BRIDGING),
        (f"{CROSSES} nf_hook_slow ipt_do_table", costs.BRIDGE_FILTER),
        (f"{CROSSES} br_nf_forward_finish br_forward_finish br_dev_queue_push_xmit veth_xmit", costs.BRIDGING),
        (f"{GOES_UP} ip_output __dev_queue_xmit", costs.BRIDGING),
        (f"{GOES_UP} nf_hook_slow ipt_do_table", costs.RULES),
        # The host's own socket would get that packet in any case.
        (f"{GOES_UP} ip_local_deliver ip_local_deliver_finish tcp_v4_rcv", None),
        ("ip_rcv ip_forward ip_output __dev_queue_xmit sch_direct_xmit start_xmit", None),
        ("ip_output nf_hook_slow selinux_ip_postroute", None),
        ("br_dev_xmit veth_xmit handle_softirqs net_rx_action ip_rcv tcp_v4_rcv", None),
        ("do_syscall_64 syscall_trace_enter __secure_computing", costs.CALL_FILTER),
        ("do_syscall_64 syscall_exit_work __audit_syscall_exit kfree", costs.AUDITING),
        ("do_syscall_64 syscall_trace_enter bpf_trace_run2 bpf_prog_0a1b_sys_enter", sampled.TRACING),
        ("", None),
    ],
)
def test_a_sample_belongs_to_the_work_that_would_take_it_away(stack, kind):
    assert sampled.kind_of(stack.split()) == kind


@pytest.mark.parametrize(("between_ports", "kind"), [(1, costs.BRIDGE_FILTER), (0, costs.TRACKING)])
def test_the_bridges_first_hook_is_its_filters_cost_only_for_packets_between_containers(between_ports, kind):
    found = sampled.shares(Counter({("nginx", *ARRIVES.split()): 1000, ("nginx",): 9000}), between_ports)
    assert [name for name, share in found.items() if share.low] == [kind]
    assert 9.4 < found[kind].low < 10 < found[kind].high < 10.6


def test_user_code_counts_and_the_rest_of_a_containers_machine_does_not():
    frames = [f"\tffffffff81000000 {name}\n" for name in ("ksys_read", "handle_softirqs", "do_idle")]
    every = stacks.parse("   71 \n\n   71 \n{}\n    0 \n{}\n    0 \n{}\n".format(*frames), kernel_only=True)
    own = {("71",): 1, ("71", "ksys_read"): 1}
    assert stacks.busy(every, in_a_container=True) == own
    assert stacks.busy(every) == {**own, ("0", "handle_softirqs"): 1}


RATES = st.floats(0, 1e7)


@given(st.lists(RATES, min_size=7, max_size=7), st.booleans(), st.floats(0.05, 64), st.floats(0, 1))
def test_no_count_of_packets_costs_more_than_the_kernel_took(rates, filters, busy, kernel_part):
    traffic = counted.Traffic(*rates[:5], rules.Work({}, *rates[5:]), filters)
    found = counted.shares(traffic, busy, busy * kernel_part)
    assert all(0 <= low <= high <= 100 * kernel_part + 1e-6 for low, high in found.values())
    assert sum(share.low for share in found.values()) <= 100 * kernel_part + 1e-6


def kinds(watch=None, **around):
    return [one.kind for one in findings.find(watch or Watch(50), Surroundings(**around))]


@pytest.mark.parametrize(
    ("kind", "costly", "harmless"),
    [
        ("quota", {"throttled": {"/a": 0, "/api": 40}}, {"throttled": {"/api": 1}}),
        ("steal", {"stolen_percent": 12}, {"stolen_percent": 1}),
        ("clock", {"clock": "hpet"}, {"clock": "kvm-clock"}),
        ("connections", {"tracked": 990, "most_tracked": 1000}, {"tracked": 500, "most_tracked": 1000}),
        ("connections", {"forgotten": 3, "most_tracked": 1000}, {}),
    ],
)
def test_a_cost_of_others_is_named_only_where_it_matters(kind, costly, harmless):
    assert (kinds(**costly), kinds(**harmless)) == ([kind], [])


def test_samples_can_clear_a_slow_clock_and_an_agent():
    cheap = Watch(50, True, dict.fromkeys((sampled.CLOCK, sampled.TRACING), Range(0, 0.1)), programs={"falco": 0.2})
    assert kinds(cheap, clock="xen") == []
    assert kinds(Watch(50, programs={"falco": 0.2})) == ["agent"]
    assert kinds(Watch(50, True, {sampled.TRACING: Range(6, 8)})) == ["agent"]


@pytest.mark.parametrize(("passing", "found"), [(10_000, ["chain"]), (10, [])])
def test_a_long_chain_of_the_owners_counts_only_if_packets_go_through_it(passing, found):
    reached = {("iptables-nft", "filter", "DOCKER-USER"): [10_000, *[passing] * 900]}
    assert kinds(Watch(50, reached=reached, rule_price={"nft": Range(1e-6, 2e-6)})) == found
