"""Debian's SELinux policy, enforcing. Each switch goes on, lasts through a boot, and goes off."""

import difflib
import re

import pytest

from tests.support import managers
from tests.support.firewall_trials import kill_the_controller, timers, wait_until
from tests.support.real_host import close_connections, outcomes, succeeds
from tests.support.real_tuning import LOAD, stored
from tests.support.stacks import RECREATE, on_the_host

# An emulated CPU can take longer than the default to confirm.
PATIENTLY = {f"{switch}_confirm_timeout": 900 for switch in ("netfilter", "network_path", "container_forwarding")}
LEAVE = {"hotpath_allow_reboot": True, "ansible_pipelining": True, **RECREATE, **PATIENTLY}
LABELS = "find /etc /boot -printf '%p %Z\\n' | sort"
MISLABELLED = "restorecon -Rnv /etc /boot $(ls -d /var/lib/hotpath* 2>/dev/null)"
DENIALS = "{ cat /var/log/audit/audit.log*; journalctl -o cat _TRANSPORT=kernel; } | grep -a 'avc: *denied' || true"
RUN = "docker run -d --restart always --stop-timeout 1"


def denials(vm):
    pattern = r"denied +\{(.*?)\}.* scontext=\w+:\w+:(\w+).* tcontext=\w+:\w+:(\w+).* tclass=(\w+).*"
    return {one.groups(): one[0] for one in re.finditer(pattern, vm.sh(DENIALS))}


@pytest.fixture(scope="module")
def usual(vm):
    """What the policy denies the host's own programs, whoever runs them."""
    # What is denied late in a shutdown reaches a log only at times, so networkd stops here.
    vm.sh("systemctl restart systemd-networkd")
    # In any service, and so in our timer, nft may not seed its JSON library from /dev/urandom. It then uses the clock.
    vm.sh("systemd-run --wait --quiet nft --json list tables")
    # This also gives Ansible's own session, with a terminal, its turn.
    vm.reboot()
    close_connections()
    assert vm.sh("getenforce") == "Enforcing"
    return denials(vm)


@pytest.fixture
def as_found(vm, usual):
    """Call it once the host is prepared. It gives a check for the time in between, and checks the end itself."""
    found = {}

    def look():
        return [*vm.snapshot(), *vm.sh(LABELS).splitlines()]

    def meanwhile():
        assert {kind: line for kind, line in denials(vm).items() if kind not in usual} == {}
        assert (vm.sh(MISLABELLED), vm.sh("systemctl is-system-running --wait")) == (found["wrong"], "running")

    def remember():
        usual.update(denials(vm))
        found.update(files=look(), wrong=vm.sh(MISLABELLED))
        return meanwhile

    yield remember
    meanwhile()
    changed = "\n".join(difflib.unified_diff(found["files"], look(), n=0))
    assert not changed, changed


def change(vm, playbook, **variables):
    assert outcomes(vm.play(playbook, **LEAVE, **variables)) == {"done": "vm"}
    close_connections()


def test_a_denial_is_seen(vm, usual):
    vm.sh("runcon -r system_r -t iptables_t /usr/sbin/nft -f /etc/shadow || true")
    wait_until(lambda: denials(vm).keys() - usual.keys())


def test_the_switches_of_a_plain_server(vm, vm_firewall, as_found):
    is_clean, found = as_found(), vm.vulnerabilities()
    asked = {f"{switch}_state": "disabled" for switch in ("cpu_mitigations", "syscall_audit", "seccomp")}
    asked |= {"netfilter_state": "nftables", "network_path_state": "tuned", "hotpath_services": "api"}
    asked |= {"network_path_features": ["locality", "busy_poll", "no_gro", "no_qdisc"]}
    change(vm, "apply", **asked)
    vm.reboot()
    assert vm.vulnerabilities()["spectre_v1"].startswith("Vulnerable")
    assert (vm.audits_the_api(), vm.seccomp_modes(), vm.sh("sysctl -n net.core.busy_poll") != "0") == (
        False,
        {"0"},
        True,
    )
    assert (vm.sh("nft list tables | grep -c hotpath"), vm.iptables_rules(), vm_firewall()) == ("2", [], "guarded")
    succeeds(vm.play("inspect", **asked, hotpath_fail_on_drift=True))
    is_clean()
    change(vm, "restore")
    assert (vm.vulnerabilities(), vm.audits_the_api(), vm.seccomp_modes()) == (found, True, {"2"})


def test_a_tuning_that_the_host_itself_switches(vm, as_found, tmp_path):
    # The policy forbids sampling, whoever asks for it.
    vm.sh("! perf record --event=cpu-clock --all-cpus --output=/run/perf.data true")
    as_found()
    load = LOAD | {"benchmark_url": "http://127.0.0.1:8080/", "benchmark_clients": [], "benchmark_duration": 2}
    load |= {"hotpath_pairs": 2}
    asked = {"hotpath_steps": "netfilter", "hotpath_alternate_seconds": 30, "hotpath_accept": "load_on_server"}
    assert "no kernel profile" in succeeds(vm.play("tune", cwd=tmp_path, hotpath_keep="none", **LEAVE, **load, **asked))
    (step,) = stored(tmp_path)[0]["vm"]["steps"]
    # The host flips either way, but an emulated CPU may be too slow to send the load on time.
    assert re.search("^$|still starting|began late|on schedule in only", step["alternation"]["problem"])
    assert step["verdict"] not in (None, "invalid")


def test_a_manager_goes_off_and_the_timer_or_restore_brings_it_back(vm, vm_firewall, as_found, tmp_path):
    """Debian's policy does not let firewalld start."""
    vm.sh(managers.BARE)
    managers.nftables(vm)
    is_clean = as_found()
    kill_the_controller(vm, tmp_path, state="disabled", accept=managers.RISKS, confirm_timeout=120)
    wait_until(lambda: not timers(vm), seconds=600)
    assert vm_firewall() == "guarded"
    change(vm, "apply", netfilter_state="disabled", hotpath_accept=managers.RISKS)
    vm.reboot()
    assert vm_firewall() == "open"
    is_clean()
    change(vm, "restore")
    assert vm_firewall() == "guarded"


def test_the_switches_for_containers(vm, as_found):
    vm.sh(f"""
        systemctl disable --now nftables; nft flush ruleset; systemctl enable --now docker
        tar -c -C / usr/bin/busybox | docker import - web
        {RUN} --name moved -p 8081:8081 web /usr/bin/busybox httpd -f -p 8081 -h /usr/bin
        {RUN} --name bridged -p 127.0.0.1:8082:8082 web /usr/bin/busybox httpd -f -p 8082 -h /usr/bin
    """)
    is_clean = as_found()
    visits = {f"http://127.0.0.1:{port}/busybox" for port in (8081, 8082)}
    asked = {"container_network_state": "host", "container_network_containers": "moved"}
    asked |= {"seccomp_state": "disabled", "seccomp_containers": "moved"}
    asked |= {"container_forwarding_state": "direct", "container_forwarding_features": "no_userland_proxy"}
    change(vm, "apply", **asked)
    vm.reboot()
    wait_until(lambda: vm.reaches(*visits, seconds=5) == visits, seconds=300)
    assert (on_the_host(vm), vm.sh("pgrep -c docker-proxy || true")) == ({"moved"}, "0")
    succeeds(vm.play("inspect", **asked, hotpath_fail_on_drift=True))
    is_clean()
    change(vm, "restore")
    assert (on_the_host(vm), vm.reaches(*visits, seconds=5)) == (set(), visits)
    # Docker's rules name each container's address, which depends on the order of their starts.
    vm.sh("docker stop moved bridged; docker start moved; docker start bridged")
