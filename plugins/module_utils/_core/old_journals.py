"""Journals of versions 1 and 2, as today's code would have written them. No other code knows of those versions.

Names and paths are spelt out here, because those files keep them whatever the switches call them later.
"""

from __future__ import annotations

import re

from .record import Record

_ADDED_WORD = re.compile(r'^GRUB_CMDLINE_LINUX="(\S+) \$GRUB_CMDLINE_LINUX"$', re.MULTILINE)


def convert(record: Record) -> None:
    """In place. Each step knows its own findings by their kind and keys."""
    for step in (_boot_menu, _audit_rule, _containers, _firewall):
        step(record)


def _boot_menu(record: Record) -> None:
    """They named only the parameters. Our lines in GRUB's defaults show their values."""
    if "keys" in record.found:
        in_drop_in = [word for texts in record.files.values() for text in texts for word in _ADDED_WORD.findall(text)]
        record.found.setdefault("words", dict.fromkeys(sorted({*in_drop_in, *record.things("added")}), True))


def _audit_rule(record: Record) -> None:
    """They did not say whether the host's own files held never,task. What was done about it shows that."""
    kernel = record.things("kernel")
    if "never_task" not in kernel:
        return
    ours = "/etc/audit/rules.d/00-hotpath.rules"
    # Ours stays among the written files after an undo that a restart has finished.
    lifted_theirs = any(path.endswith(".rules") for path in set(record.written) - {ours, *record.things("files")})
    kernel.setdefault("stored", ours not in record.files and (lifted_theirs or not kernel["never_task"]))
    kernel.setdefault("waits_for_boot", False)


def _containers(record: Record) -> None:
    for container in record.things("containers").values():
        container.setdefault("engine", "docker")
        if "networks" in container:
            container.setdefault("listeners", [])
            container.setdefault("names", [])


def _firewall(record: Record) -> None:
    """They numbered the owner's edits beside the first rules, and kept neither the saved files nor any triggers."""
    if adopted := record.found.pop("adopted", None):
        record.found.update(adopted[max(adopted, key=int)])
    for manager in record.things("stopped managers").values():
        manager.setdefault("triggers", [])
    # The rules stand in for a file that held just those. Its digest tells.
    for path, digest in record.things("saved").items() if "iptables" in record.found else ():
        command = "ip6tables" if path.endswith(("v6", "ip6tables")) else "iptables"
        rules = "".join(text for name, text in record.things("iptables").items() if name.startswith(command))
        record.found.setdefault("saved texts", {}).setdefault(f"{path} {digest}", rules)
