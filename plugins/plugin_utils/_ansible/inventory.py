"""What Ansible's command line says, and host patterns at a time when a plugin gets only the groups."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ansible import context
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader


def only_lists() -> bool:
    """Whether this run shows the playbook, and runs no play."""
    return any(map(context.CLIARGS.get, ("syntax", "listhosts", "listtasks", "listtags")))


def matches_a_host(pattern: object, groups: Mapping[str, Sequence[str]]) -> bool:
    inventory = InventoryManager(DataLoader(), parse=False)
    for group, hosts in groups.items():
        inventory.add_group(group)
        for host in hosts:
            inventory.add_host(host, group)
    return bool(inventory.get_hosts(pattern))


def needs_no_pattern() -> bool:
    """--limit names the hosts. A linter's syntax check of a playbook that imports ours has neither."""
    return any(map(context.CLIARGS.get, ("subset", "syntax")))


def variables_files() -> list[str]:
    """Those that this run was given with -e. Its other extra variables may be secrets."""
    return [one for one in context.CLIARGS.get("extra_vars") or () if one.startswith("@")]
