import json
import re
import shutil

import pytest
import yaml

from plugins.module_utils._switches.register import SWITCHES
from plugins.plugin_utils._input.declared import VARIABLES
from tests.support import documentation, manual
from tests.support.distribution import ROOT
from tests.support.real_examples import (
    NEED_A_KERNEL,
    check_first_command,
    check_module,
    check_role,
    run_plays,
    run_tasks,
)
from tests.support.real_host import succeeds
from tests.support.real_tuning import LOAD, SHORTEN_FIREWALL
from tests.support.tunings import Tuning, canary

pytestmark = pytest.mark.usefixtures("short_blocklist")
NEED_A_CONTAINER = ["seccomp", "container_network", "container_forwarding"]
# Its example is a file for hotpath_recreate_tasks.
RECREATES = "recreate_container"
CONTAINER = """
    systemctl start docker; tar -c -C / usr/bin/busybox | docker import - sleeper
    docker run -d --name api --cap-drop=ALL --stop-timeout=1 sleeper /usr/bin/busybox sleep 3600
"""


@pytest.fixture
def with_container(api):
    """Docker leaves firewall rules behind, so the tests that take this come last."""
    if api.infra.run("docker inspect --type container api").rc != 0:
        # The examples are for an ordinary server. Behind a blocklist, container_network asks for a risk.
        api.sh(SHORTEN_FIREWALL + CONTAINER)


@pytest.mark.parametrize("name", sorted(set(documentation.MODULES) - NEED_A_KERNEL - {*NEED_A_CONTAINER, RECREATES}))
def test_a_modules_examples(api, tmp_path, name):
    check_module(api, tmp_path, name)


@pytest.mark.parametrize("name", sorted(set(SWITCHES) - NEED_A_KERNEL - {"container_network", "container_forwarding"}))
def test_a_switch_roles_example(api, tmp_path, name):
    check_role(api, tmp_path, name)


@pytest.mark.manual("seccomp.md")
def test_the_commands_on_the_page_of_seccomp(api, reader):
    before = api.snapshot()
    check_first_command(api, reader, "seccomp")
    assert api.seccomp_modes() == {"0"}
    api.sh(reader.take("seccomp.md#undoing-it-by-hand").text)
    assert api.seccomp_modes() == {"2"}
    api.put_back()
    assert api.snapshot() == before


@pytest.mark.manual("netfilter.md#netfilter")
def test_the_command_on_the_page_of_netfilter(api, reader):
    before = api.snapshot()
    check_first_command(api, reader, "netfilter", "nftables")
    api.put_back()
    assert api.snapshot() == before


@pytest.mark.manual("network_path.md")
def test_the_way_back_on_the_page_of_network_path(api, reader):
    before = api.snapshot()
    api.switch("network_path", state="tuned", features=[], sysctls={"net.ipv4.tcp_slow_start_after_idle": 0})
    for block in reader.take_all("network_path.md"):
        api.sh(block.text)
    assert api.sh("find /etc -name '*hotpath*'") == ""
    api.put_back()
    assert api.snapshot() == before


@pytest.mark.manual("roll-out.md#exceptions")
def test_the_manuals_exception_leaves_a_switch_out(api, reader):
    reader.follow("roll-out.md")
    (file,) = reader.folder.glob("host_vars/*")
    before = api.snapshot()
    succeeds(api.play("apply", "-e", f"@{file}", seccomp_state="disabled", seccomp_services="api"))
    assert api.snapshot() == before


def test_the_example_of_benchmark(api, tmp_path):
    assert check_role(api, tmp_path, "benchmark")["requests_per_second"] > 0


def test_the_example_of_tuning_report(api, tmp_path):
    results = Tuning(api=canary()).run().stored
    (tmp_path / "hotpath-results").mkdir()
    (tmp_path / "hotpath-results/results.json").write_text(json.dumps(results))
    check_role(api, tmp_path, "tuning_report")
    assert json.loads((tmp_path / "published/results.json").read_text()) == results


@pytest.mark.parametrize("block", manual.of_kind("fragment"), ids=str)
def test_the_manuals_yaml(api, tmp_path, block):
    """Plays, roles and tasks run. Variables must be ones that we read, and go through a preview."""
    example, before = yaml.safe_load(block.text), api.snapshot()
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    if isinstance(example, dict):
        of_steps = re.findall(r"{{ (\w+)", "".join(path.read_text() for path in tmp_path.glob("steps/*.yml")))
        assert [variable for variable in example if variable not in {*VARIABLES, *of_steps}] == []
        known = {key: one for role in documentation.ROLES for key, one in documentation.role(role)["options"].items()}
        check = {"argument_spec": {variable: known[variable] for variable in example if variable in known}}
        run_tasks(api, tmp_path, [{"ansible.builtin.validate_argument_spec": check, "vars": example}])
        has_state = any(f"{switch}_state" in example for switch in SWITCHES)
        succeeds(api.play("apply" if has_state else "inspect", "--check", cwd=tmp_path, **example))
        if "hotpath_steps" in example:
            api.sh("ip route replace default via 192.0.2.2")
            succeeds(api.play("tune", "--check", cwd=tmp_path, **LOAD | example))
            api.sh("ip route delete default")
    else:
        part = {"hosts": "api_servers", "gather_facts": False, "roles" if "role" in example[0] else "tasks": example}
        run_plays(api, tmp_path, example if "hosts" in example[0] else [part])
        api.put_back()
    assert api.snapshot() == before


@pytest.mark.parametrize("name", NEED_A_CONTAINER)
def test_the_examples_of_a_module_for_containers(api, with_container, tmp_path, name):
    check_module(api, tmp_path, name)


def test_the_example_of_the_role_container_network(api, with_container, tmp_path):
    assert check_role(api, tmp_path, "container_network")["pending"]["recreate"] == ["api"]


def test_the_example_of_the_role_container_forwarding(api, with_container, tmp_path):
    api.sh("docker update --restart always api; systemctl reset-failed; systemctl restart docker")
    assert check_role(api, tmp_path, "container_forwarding")["pending"]["restart"] == []


def test_the_example_of_the_module_that_recreates_a_container(api, with_container, tmp_path):
    (tmp_path / "recreate.yml").write_text(json.dumps(documentation.module(RECREATES, "EXAMPLES")))
    leave = {"hotpath_allow_restart": True, "hotpath_recreate_tasks": str(tmp_path / "recreate.yml")}
    options = "docker inspect -f {{.HostConfig.SecurityOpt}} api"
    succeeds(api.play("apply", seccomp_state="disabled", seccomp_containers="api", **leave))
    assert api.sh(options) == "[seccomp=unconfined]"
    succeeds(api.play("restore", **leave))
    assert api.sh(options) == "[]"
