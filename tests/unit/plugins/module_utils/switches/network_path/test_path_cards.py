"""The cards of AWS, Google Cloud and Azure, as their drivers lay them out in sysfs."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.host import Host
from plugins.module_utils._core.record import Record
from plugins.module_utils._switches.network_path import facts, placement, renaming, shell
from plugins.module_utils._switches.network_path.observe import SCRIPT, VALUES
from plugins.module_utils._switches.network_path.planner import plan
from plugins.module_utils._switches.network_path.settings import DEVICE_KINDS, KINDS, Reading, Setting
from plugins.module_utils._system.network import devices
from plugins.module_utils._system.network.devices import Device, Place
from tests.unit.plugins.module_utils.switches.network_path.test_path_planner import (
    INTERRUPTS,
    QUEUES,
    RPS,
    XPS,
    Model,
    tuned,
)

# By card, the names that its driver gives its interrupts, in the order of their numbers, and the queue of each.
CARDS = json.loads((Path(__file__).parents[5] / "cases/cards/interrupts.json").read_text())


class Tree(Host):
    """A host whose /sys and /proc are in a folder."""

    def __init__(self, root):
        self.root = root

    def read(self, path):
        return super().read(f"{self.root}{path}")

    def names_in(self, directory):
        return super().names_in(f"{self.root}{directory}")

    def link_target(self, path):
        return super().link_target(f"{self.root}{path}")

    def put(self, path, text=""):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(f"{text}\n")

    def card(self, name, driver, below=None, interrupts=()):
        folder = self.root / "sys/class/net" / name
        self.put(folder / "ifindex", 2)
        self.put(folder / "operstate", "up")
        (folder / "device").mkdir()
        (folder / "device/driver").symlink_to(f"../drivers/{driver}")
        if below:
            (folder.parent / below / f"lower_{name}").symlink_to(folder)
        # The shell sorts 100 before 99.
        for number, action in enumerate(interrupts, 98):
            self.put(folder / f"device/msi_irqs/{number}")
            self.put(f"proc/irq/{number}/smp_affinity_list", number)
            (self.root / f"proc/irq/{number}/{action}").mkdir()

    def sh(self, *lines):
        script = shell.script(lines).replace("/sys/", f"{self.root}/sys/").replace("/proc/", f"{self.root}/proc/")
        return subprocess.check_output(["sh", "-c", script], text=True)


@pytest.mark.parametrize("card", CARDS)
def test_each_interrupt_is_taken_for_its_own_queue(tmp_path, card):
    host = Tree(tmp_path)
    host.card("e", "any", interrupts=CARDS[card])
    numbers = {queue: str(number) for number, queue in enumerate(CARDS[card].values(), 98) if queue}
    reading = KINDS["interrupts"].parse(host.sh("show_interrupts e"))
    assert (reading.value, bool(reading.obstacle)) == (numbers, not numbers)
    host.sh(INTERRUPTS.command({queue: f"1{number}" for queue, number in numbers.items()}))
    for number, queue in enumerate(CARDS[card].values(), 98):
        assert host.read(f"/proc/irq/{number}/smp_affinity_list") == f"{'1' * bool(queue)}{number}\n"


def test_the_cpus_of_a_large_aws_host(tmp_path):
    host = Tree(tmp_path)
    files = {"cpu/online": "0-63", "cpu/isolated": "63", "node/online": "0-1"}
    files.update({"node/node0/cpulist": "0-15,32-47", "node/node1/cpulist": "16-31,48-63"})
    files.update({f"cpu/cpu{n}/topology/thread_siblings_list": f"{n % 32},{n % 32 + 32}" for n in range(64)})
    for path, text in files.items():
        host.put(f"sys/devices/system/{path}", text)
    cpus = devices.usable_cpus(host)
    assert (len(cpus), cpus[48]) == (63, Place(1, 16))
    wanted = after(replace(Model(most=8).observed, cpus=cpus))
    assert list(wanted[INTERRUPTS].values()) == ["0", "1", "2", "3", "16", "17", "18", "19"]
    assert (wanted[RPS]["rx-0"], wanted[XPS]["tx-0"]) == ("0,4,8,12,36,40,44", "0,4,8,12,32,36,40,44")


@st.composite
def machines(draw):
    nodes, cores, threads = draw(st.integers(1, 4)), draw(st.integers(1, 12)), draw(st.sampled_from([1, 2, 4]))
    places = [Place(core % nodes, core) for core in range(nodes * cores)]
    # Azure numbers a core's threads in a row, and AWS a whole round apart.
    order = draw(st.sampled_from([places * threads, [place for place in places for dummy in range(threads)]]))
    isolated = draw(st.sets(st.integers(1, len(order)), max_size=3))
    return {cpu: place for cpu, place in enumerate(order) if cpu not in isolated}


@given(machines(), st.integers(1, 64))
def test_packets_stay_on_their_node_and_off_the_siblings_of_an_interrupt(cpus, queues):
    hands = placement.hands(cpus, queues)
    busy = {cpus[hand.interrupt] for hand in hands}
    assert len({hand.interrupt for hand in hands}) == min(queues, len(cpus))
    assert len(busy) == min(queues, len(set(cpus.values())))
    assert sorted(cpu for hand in hands for cpu in hand.sending) == sorted(cpus)
    for hand in hands:
        helpers = {cpus[cpu] for cpu in hand.receiving if cpu != hand.interrupt}
        assert {place.node for place in helpers} <= {cpus[hand.interrupt].node}
        assert not helpers & busy
        assert {hand.interrupt, *hand.receiving} <= set(hand.sending)
    working = busy | {cpus[cpu] for hand in hands for cpu in hand.receiving}
    assert working == {place for place in cpus.values() if place.node in {one.node for one in busy}}


def after(observed):
    return {one.setting: one.after for one in plan(observed, tuned("locality"), Record()).live}


def test_one_queue_for_each_core_is_not_taken_for_scattered():
    model = Model(cpus=2, most=2)
    model.converge(tuned("locality"))
    assert facts.promising(replace(model.observed, cpus={cpu: Place(0, cpu % 2) for cpu in range(4)})) == []
    assert facts.promising(replace(model.observed, cpus={cpu: Place(0, cpu) for cpu in range(4)})) == ["locality"]


def test_gve_sends_and_receives_a_queue_on_one_cpu():
    observed = Model().observed
    observed.readings[QUEUES] = Reading({"rx": "2", "tx": "2"}, {"rx": "16", "tx": "16"})
    observed.readings[INTERRUPTS] = Reading({f"{way}-{n}": "0-3" for way in ("tx", "rx") for n in range(16)})
    wanted = after(observed)
    assert wanted[QUEUES] == {"rx": "4", "tx": "4"}
    assert wanted[INTERRUPTS] == {f"{way}-{n}": str(n) for way in ("tx", "rx") for n in range(4)}


def on_azure(model, driver, function="e"):
    """eth0 is the synthetic card."""
    observed = model.observed
    for kind in DEVICE_KINDS:
        observed.readings[Setting(kind, "eth0")] = Model().observed.readings[Setting(kind, "e")]
        observed.readings[Setting(kind, function)] = observed.readings.pop(Setting(kind, "e"))
    below = [Device(function, driver, {"eth0": 2, function: 3})] if driver else []
    cards = {"eth0": [Device("eth0", "hv_netvsc", {"eth0": 2}), *below]}
    return replace(observed, default_interface="eth0", devices=cards, present=["eth0", function])


@pytest.mark.parametrize(
    ("driver", "kinds"),
    [("mlx5_core", ["queues", "interrupts", "xps", "rps"]), ("mana", ["queues", "interrupts", "rps"]), (None, [])],
)
def test_only_the_virtual_function_is_localised_and_only_as_far_as_its_driver_follows(driver, kinds):
    observed = on_azure(Model(), driver)
    assert list(after(observed)) == [Setting(kind, "e") for kind in kinds]
    planned = plan(observed, tuned("locality"), Record())
    assert "eth0" in " ".join(planned.returns["left_out"])
    assert (bool(planned.unmet), bool(facts.promising(observed))) == (not driver, bool(driver))


def test_no_locality_is_claimed_for_interrupts_that_we_do_not_know():
    observed = Model().observed
    pinned = plan(observed, tuned("locality"), Record())
    observed.readings[INTERRUPTS] = KINDS["interrupts"].parse("")
    planned = plan(observed, tuned("locality"), Record())
    assert INTERRUPTS.title in " ".join(planned.returns["left_out"])
    assert not set(planned.gives_up) & set(pinned.gives_up)


@pytest.mark.parametrize("interfaces", [[], ["eth0"]])
@pytest.mark.parametrize("is_name_reused", [False, True])
def test_a_virtual_function_is_followed_to_its_new_name(tmp_path, interfaces, is_name_reused):
    model, request = Model(), tuned("locality", interfaces=interfaces)
    first = plan(on_azure(model, "mlx5_core"), request, Record())
    model.converge(tuned("locality"))
    record = Record().expecting(request, first, [])
    files = {one.path: one.after for one in first.operations if hasattr(one, "path")}
    host = Tree(tmp_path)
    host.put("proc/net/route", "Iface\neth0 00000000 0 3 0 0 50 00000000")
    host.card("eth0", "hv_netvsc")
    host.card("enP200s1", "mlx5_core", below="eth0")
    if is_name_reused:
        host.card("eth1", "hv_netvsc")
        host.card("e", "mlx5_core" if interfaces else "mana", below="eth1")
    (lookup,) = (line for line in files[SCRIPT].splitlines() if line.startswith("device1="))
    assert host.sh(lookup, "echo $device1") == "enP200s1\n"
    below = devices.under(host, "eth0")
    names = renaming.new_names(record.things(renaming.SEATS), [*devices.under(host, "e"), *below], below)
    moved = replace(on_azure(model, "mlx5_core", "enP200s1"), new_names=names, is_enabled=True)
    again = plan(replace(moved, files={**moved.files, **files}), request, record)
    assert (again.operations, again.found[VALUES]) == ([], record.things(VALUES))


def test_the_cards_of_a_named_bond_keep_their_names():
    cards = [Device(name, "ena", {"bond0": 1, name: 2}) for name in "ab"]
    assert renaming.seats_of(cards, ["bond0"]) == {}
