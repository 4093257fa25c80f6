"""A clone whose network card has another name."""

import subprocess
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._switches.network_path import renaming, shell
from plugins.module_utils._switches.network_path.observe import VALUES
from plugins.module_utils._switches.network_path.planner import plan
from plugins.module_utils._switches.network_path.settings import DEVICE_KINDS, SetSetting, Setting
from plugins.module_utils._system.network.devices import Device
from tests.unit.plugins.module_utils.switches.network_path.test_path_planner import MODELS, ORIGINAL, REQUESTS

NAMES = st.lists(st.sampled_from(["eth0", "eth1", "ens5", "ens6"]), unique=True, min_size=1)
CARDS = NAMES.flatmap(
    lambda names: st.tuples(*(st.builds(Device, st.just(one), st.sampled_from("ab"), st.just({})) for one in names))
)


def on_a_clone(observed):
    def there(setting):
        return Setting(setting.kind, "new") if setting.kind in DEVICE_KINDS else setting

    readings = {there(setting): reading for setting, reading in observed.readings.items()}
    devices = {"new": [Device("new", "ena", {"new": 2})]}
    return replace(
        observed,
        default_interface="new",
        devices=devices,
        readings=readings,
        present=["new"],
        new_names={"e": "new", "new": "e"},
    )


@given(MODELS, REQUESTS)
def test_a_clone_has_nothing_to_change_and_goes_back_as_its_builder_would(model, request):
    model.converge(request)
    clone = on_a_clone(model.observed)
    again = plan(clone, request, model.record)
    assert again.operations == []
    assert [again.found[kind] for kind in (VALUES, renaming.SEATS)] == [
        model.record.things(kind) for kind in (VALUES, renaming.SEATS)
    ]
    ours, theirs = plan(clone, ORIGINAL, model.record), model.plan(ORIGINAL)
    assert [one.purpose.replace("new", "e") for one in ours.operations] == [one.purpose for one in theirs.operations]
    assert not [one for one in ours.operations if isinstance(one, SetSetting) and one.setting.target == "e"]
    assert (ours.warnings, ours.pending) == (theirs.warnings, theirs.pending)


@given(CARDS, CARDS)
def test_no_two_names_ever_merge(baked, now):
    seats = renaming.seats_of(baked)
    names = renaming.new_names(seats, [one for one in now if one.name in seats], now)
    assert sorted(names) == sorted(names.values())
    found = {"values": {f"gro {name}": name for name in ("eth0", "eth1", "ens5", "ens6")}, renaming.SEATS: seats}
    assert renaming.renamed(renaming.renamed(found, names), {new: old for old, new in names.items()}) == found
    assert renaming.new_names(seats, baked, baked) == {}


@pytest.mark.parametrize(
    ("cards", "asked", "found"),
    [
        ({"eth0": "ena", "ens5": "ena"}, "eth0 ena 1", "eth0"),
        ({"ens5": "ena"}, "eth0 ena 1", "ens5"),
        ({"ens5": "ena", "eth0": "e1000"}, "eth0 ena 1", "ens5"),
        ({"ens5": "gve", "eth0": "e1000"}, "eth0 ena 1", ""),
        ({"ens5": "ena"}, "eth0", "eth0"),
        ({"ens5": None}, "eth0 virtual 1", "ens5"),
        ({"ens5": None, "a": "ena", "b": "ena"}, "eth1 ena 2", "b"),
        ({"ens5": "hv_netvsc", "a": "mlx5_core"}, "enP1s1 mlx5_core 1", "a"),
    ],
)
def test_the_boot_script_finds_the_card(tmp_path, cards, asked, found):
    """ens5 has the default route, and a and b lie below it."""
    net = tmp_path / "sys/class/net"
    for name, driver in cards.items():
        (net / name / "device").mkdir(parents=True)
        (net / name / "ifindex").touch()
        if driver:
            (net / name / "device/driver").symlink_to(f"../drivers/{driver}")
        if name in "ab":
            (net / f"ens5/lower_{name}").symlink_to(net / name)
    (tmp_path / "proc/net").mkdir(parents=True)
    routes = ["Iface Destination", "wg0 00000000 0 3 0 0 200 00000000", "ens5 00000000 0 3 0 0 50 00000000"]
    (tmp_path / "proc/net/route").write_text("\n".join([*routes, "tun0 00000000 0 3 0 0 0 00000080\n"]))
    script = (
        shell.script([f"card_for {asked}"]).replace("/sys/", f"{tmp_path}/sys/").replace("/proc/", f"{tmp_path}/proc/")
    )
    assert subprocess.check_output(["sh", "-c", script], text=True).strip() == found
