"""fail2ban's jails. One has no rule in the kernel until its first ban, so only its configuration shows it."""

from __future__ import annotations

import re
from typing import Dict, Set

from ..._core.errors import HotpathError
from ..._core.host import Host

_UNIT = "fail2ban.service"
# Each jail in words, with all words of the commands that start it and that ban. Its chain or hook is among them.
Jails = Dict[str, Set[str]]
# Stands for the commands of a jail that cannot be read.
ANYWHERE = "*"

_TEXT = r"""(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
_SETTING = re.compile(rf"\['(?:multi-)?set', ({_TEXT}), 'action', ")
_COMMAND = re.compile(rf"'(?:actionstart|actionban|chain|chain_hook)(?:\?[^']*)?', ({_TEXT})")


def parse(printed: str) -> Jails:
    """From what `fail2ban-client -d` prints."""
    jails: Jails = {}
    for line in printed.splitlines():
        if setting := _SETTING.match(line):
            commands = re.sub(r"\\.", " ", " ".join(_COMMAND.findall(line)))
            jails.setdefault(f"fail2ban's jail {setting[1][1:-1]}", set()).update(re.findall(r"[\w-]+", commands))
    return jails


def observe(host: Host) -> Jails:
    questions = (["systemctl", question, "--quiet", _UNIT] for question in ("is-active", "is-enabled"))
    if not host.has("fail2ban-client") or all(host.attempt(question).status for question in questions):
        return {}
    try:
        return parse(host.run(["fail2ban-client", "-d"]))
    except HotpathError:
        return {"fail2ban's jails, which 'fail2ban-client -d' does not show": {ANYWHERE}}
