"""Four servers behind HAProxy. The balancer's host also runs Prometheus and the clients, and has the controller."""

from __future__ import annotations

import json
from pathlib import Path

from . import network, ssh
from .debian import SHELF
from .system import run

SERVERS = {f"web{number}": f"192.0.2.{10 + number}" for number in range(1, 5)}
ROLES = {**dict.fromkeys(SERVERS, "server"), "balancer": "balancer"}
ROUTES = {name: ("balancer", f"{address} 22") for name, address in {**SERVERS, "balancer": "127.0.0.1"}.items()}
# Words that run the command after them where it reaches the servers, Prometheus and HAProxy's page.
CONTROLLER = ("nsenter", f"--net=/run/netns/{network.namespace('balancer')}")
_FILES = Path(__file__).with_name("live_files")
_BLOCKED_ADDRESSES = 2000
_START = f"""
    set -e
    DEBIAN_FRONTEND=noninteractive dpkg --force-confold --install {SHELF}/haproxy/*.deb {SHELF}/prometheus/*.deb
    systemctl restart haproxy prometheus
    for url in 8000/health 9090/-/ready; do
        curl --silent --fail --retry 30 --retry-all-errors --retry-delay 1 http://127.0.0.1:$url
    done
    systemctl start clients
    until curl --silent 'http://127.0.0.1:9090/api/v1/query?query=sum(up)' | grep -q '"4"'; do sleep 1; done
    sleep 5
"""


def preparation(role: str) -> str:
    """A shell command, in the folder that has the host's root."""
    copy = f"cp -r --no-preserve=mode {_FILES / role}/. root"
    if role == "balancer":
        off = "systemctl --quiet --root=root disable netfilter-persistent api"
        return f"{copy}; {network.naming(SERVERS)}; {off}"
    shorter = f"awk '!/ -s 198.18./ || ++n <= {_BLOCKED_ADDRESSES}' root/etc/iptables/rules.v4 >rules"
    return f"{copy}; {shorter}; cp rules root/etc/iptables/rules.v4; systemctl --quiet --root=root enable app"


def start_traffic() -> None:
    ssh.run_on("balancer", _START)


def clients() -> dict[str, int]:
    """The requests that they have `sent` so far, those that got an error `status`, and those that they have `lost`."""
    return dict(json.loads(run("ssh", "-F", ssh.CONFIG, "balancer", "sleep 1; cat /run/clients.json")))
