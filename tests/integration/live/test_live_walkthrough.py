"""The walkthrough's section on live traffic, as it stands there."""

import os
import re
import subprocess

import yaml

from tests.lab import live
from tests.lab.hosts import SSH_CONFIG
from tests.support.distribution import ROOT

SECTION = (ROOT / "docs/walkthrough.md").read_text().partition("## Under live traffic")[2]
SHARED = {"ansible_ssh_common_args": f"-F {SSH_CONFIG}", "ansible_ssh_use_tty": False, "hotpath_live_seconds": 180}


def test_the_firewall_is_measured_and_ends_translated_on_every_server(servers, tmp_path):
    inventory = {"all": {"hosts": dict.fromkeys(live.SERVERS), "vars": SHARED}}
    (tmp_path / "inventory").write_text(yaml.safe_dump(inventory))
    (tmp_path / "live.yml").write_text(re.search(r"```yaml\n(.*?)```", SECTION, re.DOTALL)[1])
    script = re.search(r"```sh\n(.*?)```", SECTION, re.DOTALL)[1]
    environment = {**os.environ, "ANSIBLE_SSH_CONTROL_PATH_DIR": str(SSH_CONFIG.parent)}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    argv = [*live.CONTROLLER, "sh", "-exc", script]
    done = subprocess.run(argv, cwd=tmp_path, env=environment, text=True, **streams, check=False)
    assert done.returncode == 0, done.stdout[-5000:]
    assert yaml.safe_load((tmp_path / "hotpath-results/decision.yml").read_text())["netfilter_state"] == "nftables"
    assert [("hotpath" in one.sh("nft list tables"), one.iptables_rules()) for one in servers] == [(True, [])] * 4
