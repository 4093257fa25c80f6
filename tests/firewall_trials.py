"""Interferes with the confirmation of a firewall change, on the controller's side."""

import json
import os
import signal
import subprocess
import time

from tests.real_host import INVENTORY


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.2)


def ssh_that(folder, at_reset):
    """Ansible's flags for a real ssh that first runs a shell command whenever it is to close the shared connection."""
    wrapper = folder / "ssh"
    wrapper.write_text(f'#!/bin/sh\ncase " $* " in *" -O stop "*) {at_reset};; esac\nexec ssh "$@"\n')
    wrapper.chmod(0o755)
    return "-e", f"ansible_ssh_executable={wrapper}"


def kill_the_controller(host, folder, **options):
    """Starts a change, and kills Ansible once that is live, just before it would be confirmed."""
    mark = folder / "group"
    flags = ssh_that(folder, f"ps -o pgid= $$ > {mark}.new; mv {mark}.new {mark}; sleep 600")
    argv = ["ansible", "-i", str(INVENTORY), host.name, "-m", "hotpath.linux.netfilter", "-a", json.dumps(options)]
    controller = subprocess.Popen([*argv, *flags], stdin=subprocess.DEVNULL, start_new_session=True)
    try:
        wait_until(lambda: mark.exists() or controller.poll() is not None)
        assert controller.poll() is None
        # A worker has a process group of its own.
        for group in {controller.pid, int(mark.read_text())}:
            os.killpg(group, signal.SIGKILL)
    finally:
        controller.kill()
        controller.wait()
        mark.unlink(missing_ok=True)


def timers(host):
    units = "systemctl list-units --all --no-legend 'hotpath-revert-*'"
    return host.sh(f"ls /run/hotpath-netfilter 2>/dev/null || true; {units}")
