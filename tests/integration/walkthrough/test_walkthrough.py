"""Every command of the walkthrough, as it stands there, with the collection installed as it says."""

import os
import re
import subprocess

import yaml

from tests.lab import network
from tests.lab.hosts import SSH_CONFIG
from tests.support.distribution import ROOT

# The rest needs the lab of the suite live.
PAGE = (ROOT / "docs/walkthrough.md").read_text().partition("## Under live traffic")[0]
TO_THE_CANARY = f"-o 'ProxyCommand=ip netns exec {network.namespace('client')} nc -F %h 22'"
# The reader's inventory may shorten the load too. A tuning of several steps keeps none before its sixth pair.
BRIEF = {"benchmark_duration": 2, "benchmark_warmup": 1, "hotpath_pairs": 6, "hotpath_alternate_seconds": 30}
INVENTORY = {
    "api_servers": {"hosts": {"canary1": {"ansible_host": "192.0.2.1", "ansible_ssh_extra_args": TO_THE_CANARY}}},
    "all": {
        "hosts": {"load1": {"ansible_host": "client"}},
        "vars": {"ansible_ssh_common_args": f"-F {SSH_CONFIG}", "ansible_ssh_use_tty": False, **BRIEF},
    },
}


def test_the_walkthrough_gains_and_ends_with_the_host_as_it_was(api, tmp_path):
    before = api.snapshot()
    (tmp_path / "inventory").write_text(yaml.safe_dump(INVENTORY))
    (tmp_path / "tuning.yml").write_text(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1])
    install, *commands = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).splitlines()
    environment = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "collections")}
    environment["ANSIBLE_SSH_CONTROL_PATH_DIR"] = str(SSH_CONFIG.parent)
    script = "\n".join([f"(cd {ROOT} && {install})", *commands])
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(["sh", "-exc", script], cwd=tmp_path, env=environment, text=True, **streams, check=False)
    print(done.stdout)
    assert done.returncode == 0
    assert yaml.safe_load((tmp_path / "hotpath-results/decision.yml").read_text())["netfilter_state"] == "nftables"
    assert len(re.findall(r"^done +1 +canary1$", done.stdout, re.MULTILINE)) == 2
    assert api.snapshot() == before
