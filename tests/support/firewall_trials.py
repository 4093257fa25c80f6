"""Interferes with the confirmation of a firewall change, on the controller's side."""

import json
import os
import shlex
import signal
import subprocess
import time

from tests.lab.hosts import SSH_CONFIG
from tests.support.real_host import INVENTORY


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.2)


def ssh_that(folder, at_reset, host="api"):
    """Ansible's flags for a real ssh that runs a shell command whenever it is to close the shared connection.

    It first waits until the change is live, so the command comes between the change and its confirmation.
    """
    underway = shlex.quote("grep -qsE 'armed|changing' /run/hotpath-*/*/progress.json")
    wait = f"while timeout {60 if host == 'vm' else 3} {on(host, underway)}; do sleep 0.1; done"
    wrapper = folder / "ssh"
    wrapper.write_text(f'#!/bin/sh\ncase " $* " in *" -O stop "*) {wait}; {at_reset};; esac\nexec ssh "$@"\n')
    wrapper.chmod(0o755)
    return "-e", f"ansible_ssh_executable={wrapper}"


def on(host, command):
    return f"ssh -n -F {SSH_CONFIG} {host} {command}"


def before_the_confirmation(folder, command):
    """Ansible's flags, with which the host runs a command once."""
    return ssh_that(folder, f"! mkdir {folder}/once 2>/dev/null || {on('api', shlex.quote(command))}")


def kill_the_controller(host, folder, module="netfilter", **options):
    """Starts a change, and kills Ansible once that is live, just before it would be confirmed."""
    mark = folder / "group"
    flags = ssh_that(folder, f"ps -o pgid= $$ > {mark}.new; mv {mark}.new {mark}; sleep 600", host.name)
    argv = ["ansible", "-i", str(INVENTORY), host.name, "-m", f"hotpath.linux.{module}", "-a", json.dumps(options)]
    controller = subprocess.Popen([*argv, *flags], stdin=subprocess.DEVNULL, start_new_session=True)
    try:
        wait_until(lambda: mark.exists() or controller.poll() is not None)
        assert controller.poll() is None
        # A worker has a process group of its own.
        for group in dict.fromkeys([controller.pid, int(mark.read_text())]):
            os.killpg(group, signal.SIGKILL)
    finally:
        controller.kill()
        controller.wait()
        mark.unlink(missing_ok=True)


def timers(host):
    units = "systemctl list-units --all --no-legend 'hotpath-revert-*'"
    return host.sh(f"ls /run/hotpath-netfilter 2>/dev/null || true; {units}")
