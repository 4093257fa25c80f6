"""The planner against a device in memory, which resets much whenever it gets another number of queues."""

import copy
import subprocess
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.host import Moment
from plugins.module_utils._core.plan import Request, Run, SetFile
from plugins.module_utils._core.record import Record
from plugins.module_utils._switches.network_path import facts
from plugins.module_utils._switches.network_path.observe import SCRIPT, SYSCTL_FILE, UNIT_FILE, Observed
from plugins.module_utils._switches.network_path.options import FEATURES
from plugins.module_utils._switches.network_path.planner import plan
from plugins.module_utils._switches.network_path.settings import IRQBALANCE, KINDS, Reading, SetSetting, Setting
from plugins.module_utils._switches.network_path.wish import attempt
from plugins.module_utils._system.network import cpu_parser
from plugins.module_utils._system.network.devices import Device, Place
from plugins.module_utils._system.network.packet_sockets import Holder
from tests.support.refusals import refused

QUEUES, INTERRUPTS, XPS, RPS, COALESCING, GRO = (
    Setting(kind, "e") for kind in ("queues", "interrupts", "xps", "rps", "coalescing", "gro")
)
LIMITS, OWN = Setting("byte_limits", "e"), Setting("sysctl", "net.own")
RENO = Setting("sysctl", "net.ipv4.tcp_congestion_control")
ORIGINAL = Request("original")


class Model:
    def __init__(self, cpus=4, most=8, queues=2, **observed):
        self.cpus, self.most, self.extra, self.unused = cpus, most, observed, {}
        self.values = {
            GRO: {"gro": "on"},
            Setting("qdisc", "e"): {"kind": "fq_codel"},
            IRQBALANCE: {},
            Setting("service", "lldpd.service"): {"state": "running"},
            Setting("sysctl", "net.core.busy_poll"): {"value": "0"},
            Setting("sysctl", "net.ipv4.tcp_congestion_control"): {"value": "cubic"},
            Setting("sysctl", "net.own"): {"value": "1"},
        }
        self.set(QUEUES, {"combined": str(queues)})
        self.values[RPS]["rx-0"], self.values[COALESCING] = "0", {"adaptive-rx": "off", "rx-usecs": "20"}
        self.files, self.is_enabled = dict.fromkeys((SCRIPT, UNIT_FILE, SYSCTL_FILE)), False
        self.record, self.refused, self.boot = Record(), {}, "first"

    def set(self, setting, value):
        if setting == QUEUES:
            numbers = range(int(value["combined"]))
            self.values[QUEUES], self.values[COALESCING] = dict(value), {"adaptive-rx": "on", "rx-usecs": "50"}
            self.values[INTERRUPTS] = {f"TxRx-{n}": cpu_parser.as_list(range(self.cpus)) for n in numbers}
            self.values[XPS], self.values[RPS] = ({f"{way}-{n}": "" for n in numbers} for way in ("tx", "rx"))
            # A queue keeps its byte limit while it is out of use.
            limits = {**self.unused, **self.values.get(LIMITS, {})}
            self.values[LIMITS] = {name: limits.pop(name, "0") for name in self.values[XPS]}
            self.unused = {name: one for name, one in limits.items() if one != "0"}
        self.values[setting] = {name: value.get(name, one) for name, one in self.values[setting].items()}

    def perform(self, operation):
        for setting, value in ((operation.setting, operation.after), *operation.keeps):
            self.set(setting, value)

    @property
    def observed(self):
        about = {QUEUES: {"combined": str(self.most)}, IRQBALANCE: {"runs": "yes"} if self.values[IRQBALANCE] else {}}
        readings = {setting: Reading(dict(value), about.get(setting, {})) for setting, value in self.values.items()}
        host = {"files": dict(self.files), "is_enabled": self.is_enabled, "refused": self.refused, "boot_id": self.boot}
        devices = {"e": [Device("e", "ena", {"e": 2})]}
        cpus = {cpu: Place(0, cpu) for cpu in range(self.cpus)}
        return Observed("e", devices, cpus, readings, present=["e"], **host, **self.extra)

    @property
    def state(self):
        return copy.deepcopy((self.values, self.unused, self.files, self.is_enabled))

    def plan(self, request):
        return plan(self.observed, request, self.record)

    def converge(self, request):
        planned = self.plan(request)
        self.record = self.record.expecting(request, planned, [])
        for operation in planned.operations:
            if isinstance(operation, SetSetting):
                self.perform(operation)
            elif isinstance(operation, SetFile):
                self.files[operation.path] = operation.after
            elif isinstance(operation, Run):
                self.is_enabled = operation.argv[1] == "enable"
        assert self.plan(request).operations == []
        self.record = replace(self.record, applied_at=Moment(self.boot, 1))
        assert self.plan(request).operations == []
        return planned


def tuned(*features, **options):
    return Request("tuned", {"features": list(features), **options})


MODELS = st.builds(
    lambda cpus, counts: Model(cpus, max(counts), min(counts)),
    st.sampled_from([1, 2, 3, 8, 96, 192]),
    st.tuples(st.integers(1, 128), st.integers(1, 8)),
)
REQUESTS = st.builds(
    lambda features, sysctls, usecs: tuned(*features, sysctls=sysctls, coalescing_usecs=usecs),
    st.lists(st.sampled_from(FEATURES), unique=True),
    st.dictionaries(st.just("net.own"), st.integers(0, 2)),
    st.sampled_from([0, 64]),
)


@given(MODELS, st.lists(REQUESTS, min_size=1, max_size=4))
def test_any_requests_in_a_row_end_as_the_last_alone_would_and_original_gives_all_back(model, requests):
    found, alone = model.state, copy.deepcopy(model)
    for request in requests:
        model.converge(request)
    alone.converge(requests[-1])
    if model.values[COALESCING]["adaptive-rx"] == "on":
        # A driver that adapts has no use for the time that an earlier request has left.
        alone.values[COALESCING]["rx-usecs"] = model.values[COALESCING]["rx-usecs"]
    assert model.state == alone.state
    if script := model.files[SCRIPT]:
        subprocess.run(["sh", "-n"], input=script, text=True, check=True)
    model.converge(ORIGINAL)
    assert model.state == found


@given(MODELS, REQUESTS)
def test_the_timers_revert_gives_all_back(model, request):
    found, planned = model.state, model.plan(request)
    live = planned.operations[: planned.on_trial]
    assert all(isinstance(one, SetSetting) for one in live)
    for operation in live:
        model.perform(operation)
    for operation in reversed(live):
        for setting, value in ((operation.setting, operation.before), *operation.resets, *operation.keeps):
            model.set(setting, value)
    assert model.state == found


@given(MODELS.filter(lambda model: model.cpus > 1))
def test_locality_gives_each_cpu_one_queue_and_each_queue_a_cpu_of_its_own(model):
    model.converge(tuned("locality"))
    count = min(model.cpus, model.most)
    assert model.values[QUEUES] == {"combined": str(count)}
    assert sorted(map(int, model.values[INTERRUPTS].values())) == list(range(count))
    hands = [cpu_parser.from_list(model.values[RPS][f"rx-{n}"]) or [n] for n in range(count)]
    assert sorted(cpu for hand in hands for cpu in hand) == list(range(model.cpus))
    assert count == 1 or [cpu_parser.from_list(cpus) for cpus in model.values[XPS].values()] == hands
    assert facts.promising(model.observed) == []


def test_irqbalance_is_kept_off_before_the_interrupts_are_pinned_and_then_gets_them_back():
    model = Model()
    model.values[IRQBALANCE] = {"spares": ""}
    planned = model.converge(tuned("locality"))
    kinds = [one.setting.kind for one in planned.operations[: planned.on_trial]]
    assert (kinds, planned.can_flip) == (["queues", "irqbalance", "interrupts", "xps", "rps"], False)
    back = model.converge(ORIGINAL)
    assert [one.setting.kind for one in back.operations[: back.on_trial]][1::3] == ["interrupts", "irqbalance"]
    model.values[INTERRUPTS]["TxRx-0"] = "3"
    assert (model.values[IRQBALANCE], model.plan(ORIGINAL).operations) == ({"spares": ""}, [])


def test_what_the_driver_has_refused_is_named_and_counts_for_nothing():
    model = Model()
    model.refused = {attempt(COALESCING, {"adaptive-rx": "on"}): "the kernel refuses it"}
    planned = model.converge(tuned("coalescing", "reno"))
    assert planned.returns["left_out"] == {"the interrupt moderation of e (coalescing)": "the kernel refuses it"}
    assert ([part["name"] for part in planned.returns["parts"]], len(planned.gives_up)) == (["reno"], 1)
    assert "ethtool" not in model.files[SCRIPT]
    assert model.plan(tuned("coalescing")).unmet


@pytest.mark.parametrize("request_", [ORIGINAL, tuned("reno")])
def test_a_value_that_cannot_be_put_back_is_pending_until_a_boot(request_):
    model = Model()
    model.converge(tuned("no_gro"))
    model.refused = {attempt(GRO, {"gro": "on"}): "the kernel refuses it"}
    model.converge(request_)
    assert model.plan(request_).pending.reboot
    model.boot = "second"
    assert not model.plan(request_).pending


@pytest.mark.parametrize(("present", "is_pending"), [(["e"], True), ([], False)])
def test_a_value_that_cannot_be_read_is_not_taken_for_restored_unless_its_device_is_gone(present, is_pending):
    model = Model()
    model.converge(tuned("no_gro"))
    observed = replace(model.observed, present=present)
    observed.readings[GRO] = Reading(obstacle="ethtool is not installed")
    assert plan(observed, ORIGINAL, model.record).pending.reboot == is_pending


def test_a_setting_that_someone_has_made_by_hand_is_kept_for_the_next_boot_and_is_no_part():
    model = Model()
    model.values[GRO] = {"gro": "off"}
    planned = model.converge(tuned("no_gro"))
    assert (planned.only_tidies, planned.returns["parts"]) == (True, [])
    assert {"device1=$(await_device e ena 1)", 'ethtool -K "$device1" gro off'} <= set(model.files[SCRIPT].split("\n"))


LLDPD = Holder("lldpd", 2, "lldpd.service")


@pytest.mark.parametrize(
    ("observed", "named"),
    [
        ({"holders": [LLDPD, Holder("dhclient", 2)]}, "dhclient"),
        ({"holders": [replace(LLDPD, has_dhcp_port=True)]}, "systemd-networkd"),
        ({"holders": [LLDPD], "leased": ["e"]}, "e has a lease"),
        ({"holders": [LLDPD, Holder("tcpdump", 0)]}, "tcpdump"),
        ({"holders": [replace(LLDPD, dependents=("api.service",))]}, "api.service"),
    ],
)
def test_nothing_is_stopped_where_that_is_not_safe(observed, named):
    planned = Model(**observed).plan(tuned("no_packet_sockets", accept=["stopped_listeners"]))
    assert (planned.operations, named in " ".join(planned.unmet)) == ([], True)


def test_a_socket_on_another_device_is_none_of_ours():
    planned = Model(holders=[Holder("dhclient", 7)]).plan(tuned("no_packet_sockets"))
    assert (planned.operations, planned.unmet) == ([], [])


def test_the_default_takes_nothing_whose_cost_small_requests_cannot_show():
    planned = Model().plan(Request("tuned"))
    assert [part["name"] for part in planned.returns["parts"]] == ["locality", "coalescing", "busy_poll"]


def test_no_qdisc_lifts_the_byte_limits_of_every_queue_first_or_is_left_out():
    model = Model()
    observed = model.observed
    observed.readings[LIMITS] = replace(observed.readings[LIMITS], obstacle="it is read-only here")
    planned = plan(observed, tuned("no_qdisc"), Record())
    assert (planned.operations, "read-only" in " ".join(planned.unmet)) == ([], True)
    kinds = [one.setting.kind for one in model.converge(tuned("locality", "no_qdisc")).operations[:3]]
    assert kinds == ["queues", "byte_limits", "qdisc"]
    assert list(model.values[LIMITS].values()) == ["1879048192"] * 4


@pytest.mark.parametrize("queues", [2, 8])
def test_no_queue_goes_out_of_use_with_its_byte_limit_lifted(queues):
    model = Model(queues=queues)
    found = model.state
    for request in (tuned("no_qdisc"), tuned("locality", "no_qdisc"), tuned("locality"), tuned("locality", "no_qdisc")):
        model.converge(request)
    model.converge(ORIGINAL)
    assert model.state == found


@pytest.mark.parametrize(
    ("setting", "theirs"),
    [(OWN, {"value": "7"}), (RENO, {"value": "bbr"}), (QUEUES, {"combined": "3"}), (RPS, {"rx-1": "2-3"})],
)
@pytest.mark.parametrize("request_", [ORIGINAL, tuned("no_gro")])
def test_a_value_that_the_owner_has_set_since_stays(setting, theirs, request_):
    model = Model()
    model.converge(tuned("locality", "reno", "busy_poll", sysctls={"net.own": 2}))
    model.set(setting, theirs)
    assert setting.title in " ".join(model.converge(request_).warnings)
    assert theirs.items() <= model.values[setting].items()
    assert model.values[Setting("sysctl", "net.core.busy_poll")] == {"value": "0"}


def test_a_line_that_the_owner_has_written_since_takes_effect_once_ours_is_gone():
    model = Model(configured={RENO.target: "never loaded"})
    model.converge(tuned("reno", sysctls={"net.own": 2}))
    model.extra["configured"]["net.own"] = "7"
    model.converge(tuned("reno", sysctls={"net.own": 3}))
    model.converge(ORIGINAL)
    assert (model.values[OWN], model.values[RENO]) == ({"value": "7"}, {"value": "cubic"})


def test_a_listener_that_the_owner_has_removed_since_is_not_waited_for():
    model, service = Model(holders=[LLDPD]), Setting("service", "lldpd.service")
    model.converge(tuned("no_packet_sockets", accept=["stopped_listeners"]))
    observed = model.observed
    observed.readings[service] = KINDS["service"].parse("state=stopped\nLoadState=masked\n")
    planned = plan(observed, ORIGINAL, model.record)
    assert (planned.on_trial, bool(planned.pending)) == (0, False)


def test_sysctls_are_set_in_the_order_given_and_go_back_in_the_other():
    model, given = Model(), {"net.own": 2, "net.core.busy_poll": 9}
    there = model.converge(tuned(sysctls=given))
    assert model.files[SYSCTL_FILE].splitlines()[1:] == ["net.own = 2", "net.core.busy_poll = 9"]
    back = model.converge(ORIGINAL)
    names = [one.setting.target for one in (*there.operations[:2], *back.operations[:2])]
    assert names == [*given, *reversed(list(given))]


def test_a_sysctl_that_would_pass_a_running_container_by_needs_its_risk():
    model = Model(bridged=["nginx"])
    with refused("bridged_containers", [RENO.target, "nginx"]):
        model.plan(tuned("reno"))
    assert model.plan(tuned("busy_poll")).operations
    model.converge(tuned("reno", accept=["bridged_containers"]))
    model.converge(ORIGINAL)
    assert model.values[RENO] == {"value": "cubic"}


class Mlx5:
    """It goes back to its own time and number of frames whenever it starts or stops adapting."""

    def __init__(self):
        self.values = {"adaptive-rx": "off", "rx-usecs": "20", "rx-frames": "7"}

    def read(self):
        shown = "Adaptive RX: {adaptive-rx}  TX: on\nrx-usecs: {rx-usecs}\nrx-frames: {rx-frames}\n"
        return KINDS["coalescing"].parse(shown.format(**self.values)).value

    def set(self, value):
        for name, one in (call.split()[-2:] for call in COALESCING.command(value).split("; ")):
            if name == "adaptive-rx" and one != self.values[name]:
                self.values.update({"rx-usecs": "8", "rx-frames": "128"})
            self.values[name] = one


def test_the_frames_that_mlx5_forgets_come_back():
    card = Mlx5()
    found, read = dict(card.values), card.read()
    card.set({"adaptive-rx": "on"})
    card.set(read)
    assert card.values == found
