"""The way to each host."""

from __future__ import annotations

import subprocess
import time

from . import image, network
from .system import STATE, LabError, run

CONFIG = STATE / "ssh_config"
# Name: the namespace that SSH starts from, and how nc dials the host.
# The API is reached from the client's side, so SSH passes its firewall as a user's would.
ROUTES = {"api": ("client", "192.0.2.1 22"), "client": ("client", "127.0.0.1 22"), "vm": ("vm", "127.0.0.1 2222")}


def configure(**other_routes: tuple[str, str]) -> None:
    routes = "".join(
        f"Host {name}\n  ProxyCommand ip netns exec {network.namespace(origin)} nc -F {target}\n"
        for name, (origin, target) in (ROUTES | other_routes).items()
    )
    # ssh leaves the time limit for connecting to the proxy. Ansible's default is 10 seconds.
    routes += f"Host web*\n  ProxyCommand ip netns exec {network.namespace('%h')} nc -w 10 -F 127.0.0.1 22\n"
    # nc hands its socket to ssh, since it would not pass on that a host has closed the connection.
    routes += "Host *\n  ProxyUseFdpass yes\n"
    known_hosts = STATE / "known_hosts"
    known_hosts.write_text(f"* {image.host_key()}")
    # Only the way there and the keys. Any other setting could hide a fault that users meet.
    login = f"Host *\n  User root\n  IdentityFile {image.ssh_key()}\n  UserKnownHostsFile {known_hosts}\n"
    CONFIG.write_text(routes + login)


def run_on(name: str, script: str) -> None:
    run("ssh", "-F", CONFIG, name, script)


def wait_for_boot(name: str, seconds: int) -> None:
    deadline = time.monotonic() + seconds
    question = "systemctl is-system-running --wait || systemctl --failed"
    while time.monotonic() < deadline:
        probe = ["ssh", "-F", str(CONFIG), "-o", "ConnectTimeout=20", name, question]
        answer = subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False).stdout
        if answer.strip() == "running":
            return
        if answer.startswith("degraded"):
            raise LabError(f"{name} booted with failed units:\n{answer}")
        time.sleep(0.5)
    log = (STATE / f"{name}.log").read_text(errors="replace")[-3000:]
    raise LabError(f"{name} did not boot within {seconds} seconds:\n{log}")
