"""The texts of the kernel, ethtool and tc; the options as people type them; and the shell that we write."""

import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.plan import Request
from plugins.module_utils._switches.network_path import rivals, settings, shell
from plugins.module_utils._switches.network_path.options import options_of
from plugins.module_utils._switches.network_path.settings import KINDS, Setting
from plugins.module_utils._system.network import cpu_parser, sysctl_parser, table_parser
from tests.support.refusals import refused

CPUS = st.sets(st.integers(0, 1023), max_size=40).map(sorted)


@given(CPUS)
def test_cpus_come_back_from_both_notations(cpus):
    mask = cpu_parser.as_mask(cpus)
    assert cpu_parser.from_list(cpu_parser.as_list(cpus)) == cpu_parser.from_mask(mask) == cpus
    first, *rest = mask.split(",")
    assert 0 < len(first) <= 8
    assert all(len(word) == 8 for word in rest)


def test_a_mask_beyond_64_cpus():
    assert cpu_parser.as_mask([0, 64, 95]) == "80000001,00000000,00000001"
    assert (cpu_parser.as_list([0, 1, 2, 70]), cpu_parser.from_list("(null)\n")) == ("0-2,70", [])


def route(device, metric, destination="00000000", mask="00000000", flags="0003"):
    return f"{device}\t{destination}\t0100000A\t{flags}\t0\t0\t{metric}\t{mask}\t0\t0\t0\n"


@given(st.lists(st.integers(0, 9999), min_size=1, unique=True))
def test_the_default_route_is_the_one_with_the_lowest_metric(metrics):
    others = route("tun0", 0, mask="00000080") + route("docker0", 0, "000011AC", "0000FFFF")
    table = "Iface\n" + others + "".join(route(f"eth{metric}", metric) for metric in metrics)
    assert table_parser.default_device(table, "") == f"eth{min(metrics)}"


def test_a_host_with_only_ipv6_has_a_default_route_too():
    line = f"{'0' * 32} 00 {'0' * 32} 00 {'0' * 32} {{}} 00000001 00000000 {{}} {{}}\n"
    unreachable = line.format("ffffffff", "00200200", "lo")
    assert table_parser.default_device("Iface\n", unreachable) is None
    assert table_parser.default_device("Iface\n", unreachable + line.format("00000400", "00000003", "ens5")) == "ens5"


@given(st.dictionaries(st.integers(1, 10**9), st.tuples(st.sampled_from(["0003", "0800", "88cc"]), st.integers(0, 9))))
def test_only_sockets_for_all_protocols_count(sockets):
    rows = "".join(f"ffff 3 3 {protocol} {index} 1 0 0 {inode}\n" for inode, (protocol, index) in sockets.items())
    wanted = {inode: index for inode, (protocol, index) in sockets.items() if protocol == "0003"}
    assert table_parser.all_protocol_sockets(f"sk RefCnt Type Proto Iface R Rmem User Inode\n{rows}") == wanted


@given(st.dictionaries(st.from_regex(r"[a-z][a-z0-9.]{0,9}", fullmatch=True), st.integers(0, 2**63)))
def test_the_bytes_that_each_device_has_sent(sent):
    rows = "".join(f"{name:>6}:1 2 3 4 5 6 7 8 {count} 2 3 4 5 6 7 8\n" for name, count in sent.items())
    assert table_parser.sent_bytes(f"Inter-|   Receive\n face |bytes\n{rows}") == sent


@given(st.sampled_from(["\n", "\r\n"]), st.sampled_from(["", "-", "  "]), st.sampled_from(["=", " = ", "\t=\t"]))
def test_a_sysctl_file_as_people_save_it(newline, front, equals):
    lines = ["# net.a.b = 1", "; x=2", "net.a.b=9", f"{front}net/a/b{equals}4096\t8192", "net/c/eth0.7/d = 1 # ours"]
    assert sysctl_parser.assignments(newline.join(lines)) == {"net.a.b": "4096 8192", "net.c.eth0/7.d": "1"}
    assert sysctl_parser.path_of("net.c.eth0/7.d") == "/proc/sys/net/c/eth0.7/d"


CHANNELS = "Channel parameters for e:\nPre-set maximums:\n{}Current hardware settings:\n{}"
COUNTS = "RX:\t\t{}\nTX:\t\t{}\nOther:\t\t1\nCombined:\t{}\n"
MQ = "qdisc mq {0}: root\nqdisc {1} 0: parent {2}:2 limit 10240p\nqdisc {1} 0: parent {2}:1 limit 10240p\n"


@pytest.mark.parametrize(
    ("kind", "text", "value", "has_obstacle"),
    [
        ("queues", CHANNELS.format(COUNTS.format("n/a", "n/a", 8), COUNTS.format(0, 0, 4)), {"combined": "4"}, False),
        ("queues", CHANNELS.format(COUNTS.format(8, 4, 0), COUNTS.format(2, 1, 0)), {"rx": "2", "tx": "1"}, False),
        ("queues", CHANNELS.format(COUNTS.format(0, 0, 0), COUNTS.format(0, 0, 0)), {}, True),
        ("byte_limits", "tx-0/byte_queue_limits/limit_min:0\n", {"tx-0": "0"}, False),
        ("coalescing", "Adaptive RX: on  TX: n/a\nrx-usecs: 20\n", {"adaptive-rx": "on", "rx-usecs": "20"}, False),
        ("coalescing", "Adaptive RX: n/a  TX: n/a\nrx-usecs:\t3\nrx-usecs-irq: 9\n", {"rx-usecs": "3"}, False),
        ("coalescing", f"rx-usecs: 0\nvirtio: {'1' * 52}00{'1' * 10}\n", {"rx-usecs": "0"}, True),
        ("coalescing", f"rx-usecs: 0\nvirtio: {'0' * 53}1{'0' * 10}\n", {"rx-usecs": "0"}, False),
        ("gro", "generic-receive-offload: on\nrx-gro-hw: off [fixed]\n", {"gro": "on"}, False),
        ("gro", "generic-receive-offload: on [fixed]\n", {"gro": "on"}, True),
        ("qdisc", MQ.format(0, "fq", "") + "qdisc clsact ffff: parent ffff:fff1\n", {"kind": "fq"}, False),
        ("qdisc", MQ.format(0, "pfifo_fast", ""), {"kind": "pfifo_fast"}, False),
        ("qdisc", MQ.format(0, "sfq", "") + "qdisc pfifo_fast 0: parent :3 bands 3\n", {"kind": "sfq"}, False),
        ("qdisc", MQ.format(8001, "fq", 8001), {"kind": "fq"}, True),
        ("qdisc", "qdisc htb 1: root refcnt 2\nqdisc sfq 10: parent 1:10\n", {"kind": "htb+sfq"}, True),
        ("qdisc", "qdisc noqueue 8001: root refcnt 5\n", {"kind": "noqueue"}, False),
        ("qdisc", "", {}, True),
        ("interrupts", "comp0=0-95\ncomp1=1\n", {"comp0": "0-95", "comp1": "1"}, False),
        ("interrupts", "tx-0=0\nrx-1=1\n", {"tx-0": "0", "rx-1": "1"}, True),
        ("interrupts", "TxRx-0=0\nTxRx-0=1\n", {"TxRx-0": "1"}, True),
        ("xps", "tx-0/xps_cpus:00000001,00000000,00000001\ntx-1/xps_cpus:0\n", {"tx-0": "0,64", "tx-1": ""}, False),
    ],
)
def test_what_the_tools_print(kind, text, value, has_obstacle):
    reading = KINDS[kind].parse(text)
    assert (reading.value, bool(reading.obstacle)) == (value, has_obstacle)


@given(st.sampled_from(sorted(KINDS)), st.text(st.sampled_from("abr0 19:=-/\n")))
def test_no_text_crashes_a_parser(kind, text):
    assert isinstance(KINDS[kind].parse(text).value, dict)


@pytest.mark.parametrize(
    ("name", "queue"),
    [
        ("ens5-Tx-Rx-11", "Tx-Rx-11"),
        ("i40e-eno1-TxRx-3", "TxRx-3"),
        ("virtio2-output.1", "output.1"),
        ("mlx5_comp7@pci:0000:3b:00.0", "comp7"),
        ("eth0-rxtx-0", "rxtx-0"),
        ("ena-mgmnt@pci:0000:00:05.0", None),
        ("mlx5_async0@pci:0000:3b:00.0", None),
        ("virtio2-config", None),
    ],
)
def test_the_interrupts_of_common_drivers_are_found_and_pinned(tmp_path, name, queue):
    for folder in ("sys/class/net/e/device/msi_irqs/40", f"proc/irq/40/{name}"):
        (tmp_path / folder).mkdir(parents=True)
    script = shell.script([Setting("interrupts", "e").command({queue or "rx-0": "70"}), "show_interrupts e"])
    script = script.replace("/sys/", f"{tmp_path}/sys/").replace("/proc/", f"{tmp_path}/proc/")
    assert subprocess.check_output(["sh", "-c", script], text=True) == (f"{queue}=70\n" if queue else "")


@given(st.text(st.characters(codec="ascii", min_codepoint=33, max_codepoint=126), min_size=1))
def test_a_value_stays_text_in_the_shell(value):
    with tempfile.TemporaryDirectory() as folder:
        script = shell.script([Setting("sysctl", "a").command({"value": value})]).replace("/proc/sys", folder)
        subprocess.run(["sh", "-c", script], check=True)
        assert Path(folder, "a").read_text() == f"{value}\n"


@pytest.mark.parametrize(
    ("shown", "is_replaced"),
    [(MQ.format(0, "fq", "") + "qdisc clsact ffff: parent ffff:fff1\n", True), (MQ.format(1, "fq", 1), False)],
)
def test_a_shaper_that_was_added_later_survives_the_boot(shown, is_replaced):
    tc = f"tc() {{ [ $2 = show ] && printf '{shown}' || echo replaced; }}"
    script = shell.script([tc, Setting("qdisc", "e").command({"kind": "noqueue"})])
    assert subprocess.check_output(["sh", "-c", script], text=True) == "replaced\n" * is_replaced


def test_a_time_for_coalescing_goes_in_a_call_of_its_own_while_the_driver_does_not_adapt():
    calls = Setting("coalescing", "e").command({"adaptive-rx": "on", "rx-usecs": "8"}).split("; ")
    assert [call.split(" e ")[1] for call in calls] == ["adaptive-rx off", "rx-usecs 8", "adaptive-rx on"]


def test_each_setting_gets_its_own_answer_also_after_one_that_fails():
    wanted = [Setting("sysctl", "net.no.such"), Setting("sysctl", "kernel.ostype")]
    printed = subprocess.check_output(["sh", "-c", settings.showing(wanted)], text=True, env={"LC_ALL": "C"})
    missing, present = settings.readings(wanted, printed).values()
    assert (missing.value, "No such file" in missing.obstacle) == ({}, True)
    assert (present.value, "read-only" in present.obstacle) == ({"value": "Linux"}, True)


def options(**given):
    return options_of(Request("tuned", given))


def test_options_as_people_type_them():
    assert options().features == ["locality", "coalescing", "busy_poll", "no_packet_sockets"]
    assert options(features=[""]).features == options(features=[]).features == []
    assert options(features=[" No-GRO", "locality", "no_gro"]).features == ["locality", "no_gro"]
    typed = {"net/a/b": False, " net.c.d": [4096, "8192"], "net.e.f": "1\t2\r\n"}
    values = {name: one.value for name, one in options(sysctls=typed).sysctls.items()}
    assert values == {"net.a.b": "0", "net.c.d": "4096 8192", "net.e.f": "1 2"}


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"features": ["gro"]}, "'gro'"),
        ({"interfaces": ["../eth0"]}, "../eth0"),
        ({"interfaces": ["-K"]}, "-K"),
        ({"busy_poll_usecs": 0}, "busy_poll_usecs"),
        ({"sysctls": {f"net.a{number}": 1 for number in range(1001)}}, "1000"),
    ],
)
def test_bad_options(given, named):
    with refused(naming=[named]):
        options(**given)


def test_only_a_rival_with_another_value_is_named():
    tuned = rivals.Rival("tuned's profile p", "soon", {"net.a": "1", "net.b": "2", "channels": "combined 8"})
    wanted = {Setting("sysctl", name): {"value": "1"} for name in ("net.a", "net.b", "net.c")}
    told = rivals.overruling([tuned], {**wanted, Setting("queues", "e"): {"combined": "2"}, Setting("gro", "e"): {}})
    assert [("net.b" in line, "queues of e" in line) for line in told] == [(True, False), (False, True)]
