"""The user's own sysctls, as files have them, against a /proc/sys in a folder."""

import subprocess
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.host import Moment
from plugins.module_utils._core.plan import SetFile
from plugins.module_utils._core.record import Record
from plugins.module_utils._switches.network_path import observe, rivals
from plugins.module_utils._switches.network_path.observe import SCRIPT, SYSCTL_FILE, VALUES
from plugins.module_utils._switches.network_path.planner import plan
from plugins.module_utils._switches.network_path.settings import Setting
from plugins.module_utils._system.network import sysctl_parser, table_parser
from tests.support.refusals import refused
from tests.unit.plugins.module_utils.switches.network_path.test_path_cards import Tree
from tests.unit.plugins.module_utils.switches.network_path.test_path_planner import ORIGINAL, Model, tuned

MARTIANS = "net.ipv4.conf.{}.log_martians"
KERNEL = {
    **{MARTIANS.format(name): "0" for name in ("all", "default", "eth0", "eth0/7")},
    "net.core.busy_poll": "0",
    "net.ipv4.ip_forward": "0",
    "net.ipv4.tcp_congestion_control": "cubic",
    "net.ipv4.tcp_fin_timeout": "60",
    "net.ipv4.tcp_tw_reuse": "2",
    "net.ipv4.neigh.default.unres_qlen": "101",
    "net.ipv6.conf.eth0.accept_ra": "1",
    "kernel.modules_disabled": "0",
    "kernel.yama.ptrace_scope": "0",
    "vm.dirty_ratio": "0",
}
ROUTE = f"{'0' * 32} 00 {'0' * 32} 00 {'0' * 32} 00000400 00000001 00000000 {{}} eth0"


class Kernel(Tree):
    def __init__(self, root):
        super().__init__(root)
        self.record = Record()
        for name, value in KERNEL.items():
            self.set(name, value)

    def set(self, name, value):
        self.put(sysctl_parser.path_of(name)[1:], value)

    def get(self, name):
        return self.read(sysctl_parser.path_of(name)).strip()

    def run(self, argv, stdin=None):
        script = stdin.replace("/proc/sys/", f"{self.root}/proc/sys/").replace("show_irqbalance )", ": )")
        return subprocess.check_output(argv, input=script, text=True, env={"PATH": "/usr/bin:/bin"})

    def now(self):
        return Moment("first", 1)

    def plan(self, request):
        return plan(observe.observe(self, request, self.record), request, self.record)

    def converge(self, request):
        planned = self.plan(request)
        self.record = replace(self.record.expecting(request, planned, []), applied_at=self.now())
        for one in planned.live:
            self.set(one.setting.target, one.after["value"])
        for one in (one for one in planned.operations if isinstance(one, SetFile)):
            self.put(one.path[1:], (one.after or "")[:-1])
        assert (self.plan(request).live, planned.unmet) == ([], [])
        return planned

    @property
    def values(self):
        return {name: self.get(name) for name in KERNEL}

    def boot(self):
        for name, value in KERNEL.items():
            self.set(name, value)
        self.run(["sh"], self.read(SCRIPT))


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    monkeypatch.setattr(observe.trial, "live_trial", lambda *_: None)
    return Kernel(tmp_path)


def test_a_file_from_an_article_is_taken_as_it_is(kernel):
    skipped = {"net.ipv4.ip_forward": 0, "net.ipv4.route.flush": 1, "net.ipv4.tcp_tw_recycle": 0}
    skipped.update({"net.ipv4.neigh.default.unres_qlen": 6, "net.*.none": 1})
    taken = {"net.ipv4.tcp_congestion_control": "bbr", "net.ipv4.tcp_fin_timeout": "20"}
    planned = kernel.converge(tuned("reno", sysctls={**skipped, "-kernel.modules_disabled": 1, **taken}))
    assert kernel.values == {**KERNEL, **taken}
    assert set(planned.returns["left_out"]) > {*skipped, "kernel.modules_disabled"}
    assert sysctl_parser.assignments(kernel.read(SYSCTL_FILE)) == taken
    kernel.converge(ORIGINAL)
    assert kernel.values == KERNEL


def test_a_value_that_holds_is_enough_and_one_that_is_missing_is_not(kernel):
    assert kernel.converge(tuned(sysctls={"net.ipv4.ip_forward": 0})).operations == []
    assert kernel.plan(tuned(sysctls={"net.ipv4.tcp_tw_recycle": 0})).unmet


def test_every_obstacle_is_named_in_one_run(kernel):
    kernel.put("proc/net/ipv6_route", ROUTE.format("00450003"))
    wrong = {"net.//.//.etc.passwd": 1, "net": {"core": 1}, "net.a": None, "net.b": 1, "net/b": 2, "net.c;d": 1}
    wrong.update({"kernel.modules_disabled": 1, "kernel.yama.ptrace_scope": 3, "net.ipv4.ip_forward": 1})
    wrong.update({"net.ipv6.conf.eth0.accept_ra": 0, "vm.dirty_ratio": 10, "net.ipv4.tcp_fin_timout": 1})
    wrong.update({"net.ipv4.tcp_tw_reuse": ""})
    with refused(naming=["'net'", "tcp_fin_timeout", *(name for name in wrong if name != "net/b")]):
        kernel.plan(tuned(sysctls=wrong))


def test_what_can_go_back_on_this_host_is_not_refused(kernel):
    kernel.put("proc/net/ipv6_route", ROUTE.format("00000003"))
    request = tuned(sysctls={"net.ipv6.conf.eth0.accept_ra": 0, "kernel.yama.ptrace_scope": 2})
    assert len(kernel.converge(request).live) == 2
    kernel.put("proc/net/ipv6_route", ROUTE.format("00450003"))
    assert table_parser.is_advertised(kernel.read("/proc/net/ipv6_route"))
    assert kernel.plan(request).live == []


def test_hundreds_of_sysctls_make_a_plan_of_a_size_in_proportion(kernel):
    many = {f"net.many.n{number}_x": 1 for number in range(200)}
    for name in many:
        kernel.set(name, "0")
    live = kernel.plan(tuned(sysctls=many)).live
    assert (len(live), sum(len(one.beside) for one in live)) == (200, 0)


@pytest.mark.parametrize("other", [{f"-{MARTIANS.format('eth0')}": None}, {MARTIANS.format("eth0"): 0}])
def test_a_pattern_passes_over_what_is_named_now_at_boot_and_as_a_part(kernel, other):
    wanted = {**KERNEL, **{MARTIANS.format(name): "1" for name in ("all", "default", "eth0/7")}}
    (part,) = kernel.converge(tuned(sysctls={**other, MARTIANS.format("*"): 1})).returns["parts"]
    assert kernel.values == wanted
    kernel.boot()
    assert kernel.values == wanted
    for sysctls in (part["options"]["sysctls"], {**part["options"]["sysctls"], **other}):
        assert kernel.plan(tuned(sysctls=sysctls)).live == []
    kernel.converge(ORIGINAL)
    assert kernel.values == KERNEL


def test_the_later_of_two_patterns_counts(kernel):
    kernel.converge(tuned(sysctls={MARTIANS.format("*"): 1, MARTIANS.format("eth[0-9]*"): 2}))
    kernel.boot()
    assert [kernel.get(MARTIANS.format(name)) for name in ("all", "eth0", "eth0/7")] == ["1", "2", "2"]


def test_a_pattern_does_not_reach_at_boot_what_it_may_not_set_now(kernel):
    kernel.converge(tuned(sysctls={"-net.ipv4.[it][pc]*": 1}))
    kernel.boot()
    assert (kernel.get("net.ipv4.ip_forward"), kernel.get("net.ipv4.tcp_tw_reuse")) == ("0", "1")


def test_interfaces_come_and_go_under_a_pattern_without_drift_and_go_back(kernel):
    request, gone = tuned(sysctls={MARTIANS.format("*"): 1}), MARTIANS.format("eth0/7")
    kernel.converge(request)
    subprocess.run(["rm", "-r", kernel.root / "proc/sys/net/ipv4/conf/eth0.7"], check=True)
    kernel.set(MARTIANS.format("veth1"), "1")
    again = kernel.plan(request)
    assert [one for one in again.operations if isinstance(one, SetFile)] == again.live == again.warnings == []
    assert f"sysctl {gone}" not in again.found[VALUES]
    assert not kernel.converge(ORIGINAL).pending
    assert kernel.get(MARTIANS.format("veth1")) == "0"


def test_a_sysctl_wins_over_a_default_feature():
    model = Model()
    planned = model.converge(tuned("busy_poll", sysctls={"net.core.busy_poll": 9}))
    assert model.values[Setting("sysctl", "net.core.busy_poll")] == {"value": "9"}
    assert [part["name"] for part in planned.returns["parts"]] == ["net.core.busy_poll"]


@pytest.mark.parametrize(
    ("name", "typed", "present", "printed"),
    [
        ("ip_local_reserved_ports", "9100,8080,8081", "", "8080-8081,9100"),
        ("ip_local_reserved_ports", "5-9, 7 3", "1", "3,5-9"),
        ("ip_local_reserved_ports", "9-5,3", "", "9-5,3"),
        ("ip_local_reserved_ports", "ssh", "", "ssh"),
        ("ip_local_reserved_ports", "", "1", ""),
        ("tcp_fastopen", "0x403", "1", "1027"),
        ("tcp_rmem", "010 -1", "1 2 3", "8 -1 3"),
        ("domainname", "007", "(none)", "007"),
        ("rps_default_mask", "F", "00,00000000", "00,0000000f"),
    ],
)
def test_a_value_as_the_kernel_prints_it(name, typed, present, printed):
    assert sysctl_parser.as_printed(f"net.{name}", typed, present) == printed


@given(st.sampled_from(["a.b", "a.ip_local_reserved_ports"]), *[st.text(st.sampled_from("0189x-, "), max_size=7)] * 2)
def test_a_value_that_is_set_stays_what_is_wanted(name, typed, present):
    typed, present = (" ".join(text.split()) for text in (typed, present))
    printed = sysctl_parser.as_printed(name, typed, present)
    assert sysctl_parser.as_printed(name, typed, printed) == printed


@pytest.mark.parametrize(("enabled", "is_named"), [("yes", True), ("no", False)])
def test_ufw_is_a_rival_while_it_is_enabled(kernel, enabled, is_named):
    kernel.put("etc/ufw/ufw.conf", f"ENABLED={enabled}")
    kernel.put("etc/default/ufw", "#IPT_SYSCTL=/etc/other\nIPT_SYSCTL=/etc/ufw/sysctl.conf")
    kernel.put("etc/ufw/sysctl.conf", "net/ipv4/conf/all/log_martians=0")
    warnings = kernel.plan(tuned(sysctls={MARTIANS.format("all"): 1})).warnings
    assert ("/etc/ufw/sysctl.conf" in " ".join(warnings)) == is_named


def test_a_rivals_pattern_counts_and_its_spelling_does_not():
    rival = rivals.Rival("file", "soon", {"net.*.b": "2", "net.c": "0x1"})
    told = rivals.overruling([rival], {Setting("sysctl", name): {"value": "1"} for name in ("net.a.b", "net.c")})
    assert ["net.a.b" in line for line in told] == [True]


@pytest.mark.parametrize("other", [{}, {f"-{MARTIANS.format('eth0')}": None}])
def test_a_pattern_leaves_alone_what_the_host_sets_by_name(kernel, other):
    theirs = MARTIANS.format("eth0")
    kernel.put("etc/sysctl.d/60-owner.conf", f"{theirs} = 0")
    planned = kernel.converge(tuned(sysctls={MARTIANS.format("*"): 1, **other}))
    kernel.boot()
    assert (kernel.get(theirs), kernel.get(MARTIANS.format("all"))) == ("0", "1")
    assert (theirs in kernel.read(SYSCTL_FILE), theirs in planned.returns["left_out"]) == (False, not other)


@pytest.mark.parametrize("sysctls", [{"e*": 1}, {"*": 1, "default": 0}, {"*": 2, "eth*": 1}, {"*": 1, "v*": 2}])
def test_an_interface_that_our_file_has_set_changes_no_file_and_goes_back(kernel, sysctls):
    kernel.set(MARTIANS.format("veth0"), "0")
    request = tuned(sysctls={MARTIANS.format(name): value for name, value in sysctls.items()})
    kernel.converge(request)
    kernel.set(MARTIANS.format("eth9"), "1")
    assert [one for one in kernel.plan(request).operations if isinstance(one, SetFile)] == []
    kernel.converge(ORIGINAL)
    assert (kernel.values, kernel.get(MARTIANS.format("eth9"))) == (KERNEL, "0")


@pytest.mark.parametrize("value", ["3 # no attach", "3 1", "0x3", "03"])
def test_a_lock_is_refused_however_its_value_is_written(kernel, value):
    with refused(naming=["ptrace_scope", "could not be undone"]):
        kernel.plan(tuned(sysctls={"kernel.yama.ptrace_scope": value}))
