"""Each kind of setting, declared once: the command that shows it, its parser, and the command that sets it. Pure."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from shlex import join, quote
from typing import Callable, Dict, Iterable, Mapping, NamedTuple, Sequence

from ..._core.machine import fields
from ..._core.plan import LiveChange
from ..._system.network import sysctl_parser
from ..._system.network.cpu_parser import as_list, as_mask, from_list, from_mask
from ..._system.network.devices import FOLDER
from . import shell

Value = Dict[str, str]
DEVICE_KINDS = ("queues", "interrupts", "xps", "rps", "coalescing", "byte_limits", "qdisc", "gro")
_END = "hotpath-end-of-setting"
_READ_ONLY = "read-only"
_NOT_FOUND = 127
_QDISC = re.compile(r"^qdisc (\S+) (\w+): (?:dev \S+ )?(root|parent (?!ffff:))", re.MULTILINE)
# We set no number of frames, but mlx5 resets both whenever it starts or stops adapting.
_FIXED_MODERATION = ("rx-usecs", "rx-frames")
_CHANNELS = re.compile(r"^(combined|rx|tx):[ \t]*([1-9]\d*)[ \t]*$", re.MULTILINE)


@dataclass(frozen=True)
class Reading:
    value: Value = field(default_factory=dict)
    # What it shows besides, such as the most queues that the device has.
    about: Value = field(default_factory=dict)
    # Why it cannot be changed, in words that follow "because".
    obstacle: str = ""

    @property
    def is_missing(self) -> bool:
        return "No such file" in self.obstacle

    def holds(self, wanted: Value) -> bool:
        """What is wanted of a queue that is not there is the business of the setting for the queues."""
        return all(self.value[name] == one for name, one in wanted.items() if name in self.value)


@dataclass(frozen=True)
class Kind:
    # With {} for the device, sysctl or service.
    title: str
    show: Callable[[str], str]
    parse: Callable[[str], Reading]
    change: Callable[[str, Value], str]
    # Whether it is set without losing a packet, and so can be flipped several times a second.
    is_quick: bool = False
    # Whether a new number of queues resets it.
    follows_queues: bool = False


class Setting(NamedTuple):
    kind: str
    target: str = ""

    @classmethod
    def of(cls, key: str) -> Setting:
        return cls(*key.split(" ", 1))

    @property
    def key(self) -> str:
        return " ".join(filter(None, self))

    @property
    def title(self) -> str:
        return KINDS[self.kind].title.format(self.target)

    def command(self, value: Value) -> str:
        return KINDS[self.kind].change(self.target, value)


IRQBALANCE = Setting("irqbalance")


@dataclass(frozen=True)
class SetSetting(LiveChange):
    setting: Setting
    before: Value
    after: Value
    # Whether it is left out, where the driver or the kernel refuses it. Otherwise the whole change fails.
    is_optional: bool
    # What it resets, with the values that those had.
    resets: tuple[tuple[Setting, Value], ...] = ()
    # What it may reset, and must not: these are set again after it, in both directions.
    keeps: tuple[tuple[Setting, Value], ...] = ()
    # For a sysctl, the plan's others that the kernel may check it against, each with its value before and after.
    beside: tuple[tuple[Setting, Value, Value], ...] = ()

    @property
    def is_quick(self) -> bool:
        return KINDS[self.setting.kind].is_quick


def in_order(settings: Iterable[Setting]) -> list[Setting]:
    """Sysctls keep the order in which they come, since the kernel checks some against others."""
    return sorted(settings, key=lambda one: (list(KINDS).index(one.kind), "" if one.kind == "sysctl" else one.target))


def is_met(now: Mapping[Setting, Reading], setting: Setting, value: Value, spared: Sequence[str] = ()) -> bool:
    """Interrupts that irqbalance moves have no place of their own. It is about to leave those of `spared` alone."""
    is_balanced = setting.kind == "interrupts" and "runs" in now[IRQBALANCE].about
    if is_balanced and setting.target not in (*spared, *now[IRQBALANCE].value["spares"].split()):
        return True
    reading = now[setting]
    return bool(reading.value or not reading.obstacle) and reading.holds(value)


def showing(settings: Sequence[Setting]) -> str:
    """One script for all of them."""
    return shell.script(f'( {KINDS[one.kind].show(one.target)} ) 2>&1; echo "{_END} $?"' for one in settings)


def readings(settings: Sequence[Setting], printed: str) -> dict[Setting, Reading]:
    answers = re.findall(rf"(.*?){_END} (\d+)\n", printed, re.DOTALL)
    return {one: _reading(one, text, int(status)) for one, (text, status) in zip(settings, answers)}


def _reading(setting: Setting, text: str, status: int) -> Reading:
    if status == _NOT_FOUND:
        return Reading(obstacle=f"{'tc (iproute2)' if setting.kind == 'qdisc' else 'ethtool'} is not installed")
    if status and "Operation not supported" in text:
        return Reading(obstacle="the driver does not support it")
    if status:
        return Reading(obstacle=f"it cannot be read ({' '.join(text.split()).rpartition(': ')[2] or 'it is missing'})")
    text, is_read_only, dummy = text.partition(f"{_END}-{_READ_ONLY}")
    read = KINDS[setting.kind].parse(text)
    return Reading(read.value, read.about, "it is read-only here" if is_read_only else read.obstacle)


def _writable(path: str) -> str:
    return f"{{ test -w {path} || echo {_END}-{_READ_ONLY}; }}"


def _pairs(value: Value) -> list[str]:
    return [f"{name}={one}" for name, one in value.items()]


def _words(value: Value) -> list[str]:
    return [word for pair in value.items() for word in pair]


def _parse_queues(text: str) -> Reading:
    limits, dummy, present = text.lower().partition("current hardware settings")
    most, now = (dict(_CHANNELS.findall(part)) for part in (limits, present))
    names = [name for name in (["combined"] if "combined" in now else now) if name in most]
    obstacle = "" if names else "the driver does not say how many it has"
    return Reading({name: now[name] for name in names}, {name: most[name] for name in names}, obstacle)


def _parse_interrupts(text: str) -> Reading:
    value = fields(text, "=")
    # Where the numbers begin at 1, or ports share a card's interrupts, we could pin those of another queue.
    is_plain = len(value) == len(text.split()) and all(f"{name.rstrip('0123456789')}0" in value for name in value)
    return Reading(value, obstacle="" if value and is_plain else "the driver names no interrupt for each queue")


def _per_queue(title: str, direction: str, file: str) -> Kind:
    """A file that each of a device's queues has. Those for steering hold a mask of CPUs."""
    steers = file.endswith("_cpus")

    def show(device: str) -> str:
        first = f"{direction}-0/{file}"
        return f"cd {FOLDER}/{quote(device)}/queues && grep -H . {direction}-*/{file} && {_writable(first)}"

    def parse(text: str) -> Reading:
        shown = dict(re.findall(rf"(?m)^(\w+-\d+)/{file}:([0-9a-f,]+)$", text))
        return Reading({queue: as_list(from_mask(mask)) for queue, mask in shown.items()} if steers else shown)

    def change(device: str, value: Value) -> str:
        written = {queue: as_mask(from_list(cpus)) for queue, cpus in value.items()} if steers else value
        return join(["steer", device, file, *_pairs(written)])

    return Kind(title, show, parse, change, is_quick=steers, follows_queues=True)


def _show_service(unit: str) -> str:
    return (
        f"if systemctl is-active --quiet -- {quote(unit)}; then echo state=running; else echo state=stopped; fi; "
        f"systemctl show --property=LoadState -- {quote(unit)}"
    )


def _parse_service(text: str) -> Reading:
    shown = fields(text, "=")
    is_gone = shown.get("LoadState") in ("masked", "not-found")
    return Reading({"state": shown.get("state", "")}, {"gone": "yes"} if is_gone else {})


def _parse_irqbalance(text: str) -> Reading:
    shown = fields(text, "=")
    return Reading({"spares": shown.pop("spares")} if "spares" in shown else {}, shown)


def _show_coalescing(device: str) -> str:
    """virtio_net lists the settings whether or not the hypervisor has them. Its feature bits say so."""
    features = f"{FOLDER}/{quote(device)}/device/features"
    return f"ethtool -c {quote(device)} && {{ sed 's/^/virtio: /' {features} 2>/dev/null || true; }}"


def _parse_coalescing(text: str) -> Reading:
    shown = fields(text, ":")
    adaptive = re.search(r"^Adaptive RX: (on|off)", text, re.MULTILINE)
    value = {"adaptive-rx": adaptive[1]} if adaptive else {}
    value.update({name: shown[name] for name in _FIXED_MODERATION if shown.get(name, "").isdigit()})
    # VIRTIO_NET_F_VQ_NOTF_COAL and VIRTIO_NET_F_NOTF_COAL.
    is_offered = value and "1" in shown.get("virtio", "1" * 64)[52:54]
    return Reading(value, obstacle="" if is_offered else "the device does not offer it")


def _change_coalescing(device: str, value: Value) -> str:
    """Some drivers take a time only while they do not adapt, and mlx5 forgets one that comes with that flag."""
    adaptive, fixed = value.get("adaptive-rx"), [(name, value[name]) for name in _FIXED_MODERATION if name in value]
    calls = [("adaptive-rx", "off")] if adaptive == "off" or (adaptive and fixed) else []
    calls += fixed
    calls += [("adaptive-rx", "on")] if adaptive == "on" else []
    return "; ".join(join(["ethtool", "-C", device, *call]) for call in calls)


def _parse_qdisc(text: str) -> Reading:
    """Those that the kernel has attached by itself have the handle 0."""
    found = _QDISC.findall(text)
    kinds = {kind for kind, dummy, dummy in found} - {"mq"}
    if kinds == {"noqueue"} or (kinds and all(handle == "0" for dummy, handle, dummy in found)):
        # Queues that were added after the device came up have pfifo_fast, whatever the default is.
        return Reading({"kind": min(kinds - {"pfifo_fast"} or kinds)})
    if not kinds:
        return Reading(obstacle="the device is down")
    names = "+".join(sorted(kinds))
    return Reading({"kind": names}, obstacle=f"someone has set up {names} there, which could not be put back")


def _change_qdisc(device: str, value: Value) -> str:
    if value["kind"] == "noqueue":
        return join(["remove_qdisc", device])
    return join(["default_qdisc", device, value["kind"]])


def _parse_gro(text: str) -> Reading:
    state, *marks = fields(text, ":").get("generic-receive-offload", "off [fixed]").split()
    return Reading({"gro": state}, obstacle="the driver has fixed it" if "[fixed]" in marks else "")


def _sysctl(name: str) -> str:
    return quote(sysctl_parser.path_of(name))


def _change_sysctl(name: str, value: Value) -> str:
    paths = map(sysctl_parser.path_of, [name, *value.get("except", "").split()])
    return join(["put_each" if sysctl_parser.is_pattern(name) else "put", value["value"], *paths])


# In the order in which they are set, there and back.
KINDS = {
    "queues": Kind(
        "the queues of {}",
        lambda device: f"ethtool -l {quote(device)}",
        _parse_queues,
        lambda device, value: join(["ethtool", "-L", device, *_words(value)]),
    ),
    "coalescing": Kind("the interrupt moderation of {}", _show_coalescing, _parse_coalescing, _change_coalescing),
    "gro": Kind(
        "generic receive offload on {}",
        lambda device: f"ethtool -k {quote(device)}",
        _parse_gro,
        lambda device, value: join(["ethtool", "-K", device, *_words(value)]),
    ),
    "byte_limits": _per_queue("the byte queue limits of {}", "tx", "byte_queue_limits/limit_min"),
    "qdisc": Kind(
        "the queueing discipline of {}",
        lambda device: f"tc qdisc show dev {quote(device)}",
        _parse_qdisc,
        _change_qdisc,
    ),
    "irqbalance": Kind(
        "the devices that irqbalance leaves alone",
        lambda _: "show_irqbalance",
        _parse_irqbalance,
        lambda _, value: join(["spare_from_irqbalance", *value["spares"].split()]),
        follows_queues=True,
    ),
    "interrupts": Kind(
        "the CPUs for the interrupts of {}",
        lambda device: f"show_interrupts {quote(device)} && {_writable('/proc/irq/default_smp_affinity')}",
        _parse_interrupts,
        lambda device, value: join(["pin_interrupts", device, *_pairs(value)]),
        is_quick=True,
        follows_queues=True,
    ),
    "xps": _per_queue("transmit steering on {}", "tx", "xps_cpus"),
    "rps": _per_queue("receive steering on {}", "rx", "rps_cpus"),
    "service": Kind(
        "{}",
        _show_service,
        _parse_service,
        lambda unit, value: (
            f"systemctl stop -- {quote(unit)}"
            if value["state"] == "stopped"
            else f"systemctl reset-failed -- {quote(unit)} 2>/dev/null; systemctl start -- {quote(unit)}"
        ),
    ),
    "sysctl": Kind(
        "{}",
        lambda name: f"cat {_sysctl(name)} && {_writable(_sysctl(name))}",
        lambda text: Reading({"value": " ".join(text.split())}),
        _change_sysctl,
        is_quick=True,
    ),
}
