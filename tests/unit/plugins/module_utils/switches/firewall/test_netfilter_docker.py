"""Taking Docker out of the firewall, and putting it back."""

import ipaddress
import json
from dataclasses import replace

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._core.host import Moment
from plugins.module_utils._core.plan import Request, Run, SetFile
from plugins.module_utils._core.record import Record
from plugins.module_utils._switches.firewall.docker import Docker
from plugins.module_utils._switches.firewall.planner import plan
from plugins.module_utils._system.containers.docker import flags
from plugins.module_utils._system.containers.docker.bridge import Bridge, addresses_in
from plugins.module_utils._system.containers.docker.daemon import Daemon
from plugins.module_utils._system.containers.model import Container, Live
from plugins.module_utils._system.netfilter.reader import Native
from plugins.module_utils._system.systemd.units import Unit
from tests.support import paths
from tests.unit.plugins.module_utils.switches.firewall.model import EVERY_RISK, Model

CASES = paths.CASES / "docker"
DISABLED, ORIGINAL = Request("disabled", {"accept": EVERY_RISK}), Request("original")
WEB = Container("web", "1", True, network_mode="host", restart_policy="always")
TABLES = [Native(family, "docker-bridges", 5) for family in ("ip", "ip6")]


class DockerHost:
    """The daemon does with its bridge and its tables what Docker's source says."""

    def __init__(self, text=None, containers=(WEB,), command_line="", native=()):
        unit = Unit({"Id": "docker.service", "LoadState": "loaded", "ActiveState": "active"})
        self.daemon = Daemon(unit, (29, 0), flags=flags.parse(command_line.split()), text=text)
        self.firewall, self.record, self.starts = Model(), Record(), 0
        self.containers, self.native = list(containers), list(native)
        self.bridge, self.problem = Bridge(addresses=("172.17.0.1",)), None
        self.restart()

    def restart(self, after_boot=False):
        takes_over = self.daemon.keeps_containers and any(one.running for one in self.containers) and not after_boot
        if not takes_over:
            self.bridge = replace(self.bridge, exists=self.daemon.settings.get("bridge") != "none")
        self.daemon = replace(
            self.daemon, live=Live("builtin", "live-restore" in self.daemon.settings, self.containers)
        )
        self.starts += 1

    def plan(self, request):
        docker = Docker(replace(self.daemon, identity=str(self.starts)), bridge=self.bridge)
        observed = replace(self.firewall.observe(), docker=Docker(problem=self.problem) if self.problem else docker)
        return plan(replace(observed, live=replace(observed.live, native=self.native)), request, self.record)

    def converge(self, request):
        planned = self.plan(request)
        self.record = replace(self.record.expecting(request, planned, []), applied_at=Moment("boot", 0))
        for operation in planned.operations:
            if isinstance(operation, SetFile) and operation.path == self.daemon.path:
                self.daemon = replace(self.daemon, text=operation.after)
            elif isinstance(operation, Run) and operation.argv[:3] == ("nft", "delete", "table"):
                self.native = [one for one in self.native if (one.family, one.name) != operation.argv[3:]]
            else:
                self.firewall.perform(operation)
        rest = self.plan(request)
        assert rest.operations == []
        return rest


def switched(text=None):
    host = DockerHost(text)
    host.converge(DISABLED)
    host.restart(after_boot=True)
    return host


def test_the_firewall_returns_beside_a_container_that_the_restart_would_stop_and_that_one_is_named():
    host = switched()
    host.containers.append(Container("job", "2", True, network_mode="host"))
    rest = host.converge(ORIGINAL)
    assert (host.firewall.guarded, host.daemon.text) == ((True, True), None)
    assert any("job" in line and "stopped_containers" in line for line in rest.warnings)


def test_the_firewall_returns_beside_a_docker_that_cannot_be_read():
    host = switched()
    host.problem = "Docker runs, but does not answer."
    assert host.problem in host.converge(ORIGINAL).unmet[0]
    assert host.firewall.guarded == (True, True)


@pytest.mark.parametrize("reboots", [True, False])
def test_a_bridge_that_no_restart_brings_back_is_pending_until_the_advice_is_followed(reboots):
    host = switched('{"live-restore": true}')
    assert host.converge(ORIGINAL).pending.restart == ["docker.service"]
    host.restart()
    rest = host.converge(ORIGINAL)
    assert (rest.pending.reboot, rest.pending.restart) == (True, [])
    assert "stop web, restart Docker" in " ".join(rest.warnings)
    if not reboots:
        host.containers[0] = replace(WEB, running=False)
        assert host.converge(ORIGINAL).pending.restart == ["docker.service"]
    host.restart(after_boot=reboots)
    assert not host.converge(ORIGINAL).pending


@pytest.mark.parametrize(("text", "line"), [('{"bridge": "none"}', ""), (None, "-b none")])
def test_a_bridge_that_its_owner_has_turned_off_is_not_waited_for(text, line):
    host = DockerHost(text, command_line=line)
    for request in (DISABLED, ORIGINAL):
        host.converge(request)
        host.restart()
        host.bridge = Bridge(exists=False)
    assert not host.converge(ORIGINAL).pending


@pytest.mark.parametrize(
    ("text", "line", "place"),
    [
        ((CASES / "dns-on-the-bridge.json").read_text(), "", r"dns in /etc/docker/daemon.json \(172.19.0.1\)"),
        ('{"metrics-addr": "172.17.0.1:9323"}', "", "metrics-addr in"),
        ('{"host-gateway-ip": "172.17.0.1"}', "", "host-gateway-ip in"),
        ('{"log-opts": {"syslog-address": "udp://172.17.0.1:514"}}', "", "log-opts in"),
        ('{"bip6": "fd00::1/64", "dns": ["fd00:0::1"]}', "", "dns in"),
        (None, "-H tcp://172.17.0.1:2375 -H fd://", "flag --host"),
    ],
)
def test_a_setting_that_names_the_bridges_address_is_refused_until_it_names_another(text, line, place):
    with pytest.raises(Refusal, match=place):
        DockerHost(text, command_line=line).plan(DISABLED)
    text, line = (one.replace("172.17.0.1", "127.0.0.1") for one in (text or "{}", line))
    mended = {**json.loads(text), "dns": ["127.0.0.1"]}
    assert DockerHost(json.dumps(mended), command_line=line).converge(DISABLED).pending.restart == ["docker.service"]


@pytest.mark.parametrize(
    "text",
    [
        '{"dns": ["172.17.0.10"], "insecure-registries": ["172.17.0.1/16"]}',
        '{"bip": "172.19.0.1/16", "default-gateway": "172.19.0.1"}',
        '{"bridge": "br0", "dns": ["172.17.0.1"]}',
    ],
)
def test_what_does_not_depend_on_an_address_that_goes_is_no_obstacle(text):
    assert DockerHost(text).converge(DISABLED).pending.restart == ["docker.service"]


@given(st.ip_addresses(), st.sampled_from(["{}", "db:{}", "DB={}", "http://{url}:80/a", "http://{url}/", "a, {}, b"]))
def test_an_address_is_found_however_it_is_written(address, form):
    address = ipaddress.ip_address(int(address) | 1)
    assume(not getattr(address, "ipv4_mapped", None))
    text = form.format(address, url=f"[{address}]" if address.version == 6 else address)
    assert str(address) in addresses_in({"key": [None, 1, text]})


def test_the_tables_of_the_nftables_back_end_go_once_the_daemon_no_longer_writes_them():
    text = (CASES / "nftables-backend.json").read_text()
    host = DockerHost(text, native=[*TABLES, Native("inet", "mine", 1), Native("inet", "hotpath_container_network", 1)])
    rest = host.converge(DISABLED)
    assert (rest.pending.restart, len(host.native)) == (["docker.service"], 4)
    assert [line.endswith("left in place: inet mine.") for line in rest.warnings if "in place" in line] == [True]
    host.restart()
    assert not host.converge(DISABLED).pending
    assert [one.name for one in host.native] == ["mine", "hotpath_container_network"]
    assert (host.converge(ORIGINAL).pending.restart, host.daemon.text) == (["docker.service"], text)


def test_the_nftables_back_end_has_the_same_guards():
    text = (CASES / "nftables-backend.json").read_text()
    with pytest.raises(Refusal, match=r"web.*container_network"):
        DockerHost(text, [replace(WEB, network_mode="bridge")], native=TABLES).plan(DISABLED)
    with pytest.raises(Refusal, match="docker_networking"):
        DockerHost(text, native=TABLES).plan(Request("disabled", {"accept": ["open_firewall"]}))
