"""Where fail2ban's jails put their bans, from what `fail2ban-client -d` prints."""

from __future__ import annotations

import re
from typing import Dict, Set

# Each jail in words, with all words of the commands that start it and that ban. Its chain or hook is among them.
Jails = Dict[str, Set[str]]
# Stands for the commands of a jail that cannot be read.
ANYWHERE = "*"

_TEXT = r"""(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
_SETTING = re.compile(rf"\['(?:multi-)?set', ({_TEXT}), 'action', ")
_COMMAND = re.compile(rf"'(?:actionstart|actionban|chain|chain_hook)(?:\?[^']*)?', ({_TEXT})")


def parse(printed: str) -> Jails:
    jails: Jails = {}
    for line in printed.splitlines():
        if setting := _SETTING.match(line):
            commands = re.sub(r"\\.", " ", " ".join(_COMMAND.findall(line)))
            jails.setdefault(f"fail2ban's jail {setting[1][1:-1]}", set()).update(re.findall(r"[\w-]+", commands))
    return jails
