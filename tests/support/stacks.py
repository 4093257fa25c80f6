"""Lab hosts that run containers as people do, and what the tests ask of them."""

import json
import time

from tests.lab import ordinary
from tests.support import real_host
from tests.support.distribution import ROOT
from tests.support.firewall_trials import wait_until
from tests.support.real_host import FINGERPRINT, succeeds

FRONT = "http://192.0.2.1:8080/"
RECREATE = {"hotpath_allow_restart": True, "hotpath_recreate_tasks": str(ROOT / "examples/recreate_compose.yml")}
NO_FIREWALL = """
    sed -i 's/^:INPUT DROP/:INPUT ACCEPT/' /etc/iptables/rules.v4 /etc/iptables/rules.v6
    iptables -P INPUT ACCEPT; ip6tables -P INPUT ACCEPT
"""


def start(up=ordinary.UP):
    real_host.start_anew()
    ordinary.prepare(up)


def play(api, playbook, *flags, **variables):
    return succeeds(api.play(playbook, *flags, **variables))


def state_of(api):
    """What a restore must leave as it found it."""
    script = f"{FINGERPRINT}; ls -A /var/lib/hotpath* 2>&1 || true; nft list tables | grep hotpath || true"
    return set(api.sh(f"{script}; systemctl list-units --all --no-legend --plain 'hotpath*'").splitlines())


def on_the_host(api, engine="docker"):
    """By the kernel, the running containers that have the host's network."""
    script = f"""
        for name in $({engine} ps --format '{{{{.Names}}}}'); do
            pid=$({engine} inspect -f '{{{{.State.Pid}}}}' $name)
            if [ $(readlink /proc/$pid/ns/net) = $(readlink /proc/1/ns/net) ]; then echo $name; fi
        done
    """
    return set(api.sh(script).split())


def calls(api, caller, url, engine="docker"):
    """Whether a container gets an answer."""
    wget = f"/usr/bin/busybox timeout 3 /usr/bin/busybox wget -qO /dev/null {url}"
    return api.infra.run(f"{engine} exec {caller} {wget}").rc == 0


def inspected(api, folder, **variables):
    """What inspect printed, and what it stored."""
    printed = play(api, "inspect", hotpath_inspect_file=str(folder / "found.json"), **variables)
    return real_host.words(printed), json.loads((folder / "found.json").read_text())["hosts"]["api"]


def reboot(api):
    """The lab's hosts share this machine's boot ID, by which Ansible would tell."""
    api.sh("touch /run/before-the-boot; systemd-run --quiet --on-active=1 systemctl reboot")
    time.sleep(2)
    real_host.close_connections()
    has_booted = "test ! -e /run/before-the-boot && systemctl is-system-running --wait"
    wait_until(lambda: real_host.ansible("ansible", "api", "-m", "raw", "-a", has_booted).returncode == 0)
