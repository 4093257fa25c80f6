"""Runs the documentation's examples on a lab host, as they are written."""

import json

import yaml

from plugins.module_utils._switches.register import SWITCHES
from tests.support import documentation
from tests.support.real_host import ansible, outcomes, succeeds

NEED_A_KERNEL = {"cpu_mitigations", "syscall_audit", "kernel_profile"}
# Ansible's own.
COMMON_RESULTS = {"changed", "failed", "warnings", "ansible_facts"}
# A switch's module returns it for the roles alone.
PRIVATE_RESULTS = {"departures"}


def run_plays(host, folder, plays, *flags):
    (folder / "inventory.yml").write_text(json.dumps({"api_servers": {"hosts": {host.name: None}}}))
    (folder / "example.yml").write_text(json.dumps(plays))
    arguments = ("-i", "inventory.yml", f"--limit={host}", "example.yml", *flags)
    return succeeds(ansible("ansible-playbook", *arguments, cwd=folder))


def run_tasks(host, folder, tasks, kept="none"):
    """Returns the value that the expression `kept` has afterwards."""
    save = {"content": f"{{{{ [{kept}] | to_json }}}}", "dest": str(folder / "kept.json")}
    tasks = [*tasks, {"ansible.builtin.copy": save, "delegate_to": "localhost"}]
    run_plays(host, folder, [{"hosts": "api_servers", "gather_facts": False, "tasks": tasks}])
    return json.loads((folder / "kept.json").read_text())[0]


def check_module(host, folder, name):
    examples, documented = (documentation.module(name, section) for section in ("EXAMPLES", "RETURN"))
    tasks = [{**task, "register": f"result{number}"} for number, task in enumerate(examples)]
    before = host.snapshot()
    results = run_tasks(host, folder, tasks, f"[{', '.join(task['register'] for task in tasks)}]")
    promised = {key for key, value in documented.items() if value["returned"] in ("success", "always")}
    for result in results:
        assert promised <= set(result) <= set(documented) | COMMON_RESULTS | PRIVATE_RESULTS
    if name in SWITCHES:
        assert results[0]["changed"]
    assert host.snapshot() == before


def check_role(host, folder, name):
    """Returns the role's result."""
    tasks = yaml.safe_load(documentation.role(name)["examples"])
    before = host.snapshot()
    result = run_tasks(host, folder, tasks, f"{name}_result | default(none)")
    if name in SWITCHES:
        assert host.fact(name)["switched"] == tasks[-1]["vars"][f"{name}_state"]
        host.put_back()
    assert host.snapshot() == before
    return result


def check_first_command(host, reader, name, state="disabled"):
    """Leaves the host switched."""
    reader.has_servers(host)
    assert outcomes(reader.type(reader.take(f"{name}.md"))) == {"done": host.name}
    assert host.fact(name)["switched"] == state
