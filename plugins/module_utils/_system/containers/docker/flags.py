"""The daemon's command line. It will not start if a flag sets what daemon.json sets too, even to the same value."""

from __future__ import annotations

import re
import shlex
from typing import Any, Mapping, Sequence

from ...._core.machine import fields

# Properties for `systemctl show`. Old releases print the last one without its s.
PROPERTIES = "ExecStart,Environment,EnvironmentFiles"

_SHORT = dict(zip("bDGHlps", ("bridge", "debug", "group", "host", "log-level", "pidfile", "storage-driver")))
# Flags whose key in the file is not just their name, with or without an s. Runtimes from both places are merged.
_KEYS = {"insecure-registry": "insecure-registries"}


def parse(arguments: Sequence[str]) -> dict[str, list[str]]:
    """Each flag's long name, with its values."""
    flags: dict[str, list[str]] = {}
    for word, following in zip(arguments, [*arguments[1:], "-"]):
        if word.startswith("--"):
            name, dummy, value = word[2:].partition("=")
        elif word.startswith("-") and word[1:2] in _SHORT:
            name, value = _SHORT[word[1]], word[2:].lstrip("=")
        else:
            continue
        separate = not value and "=" not in word and not following.startswith("-")
        flags.setdefault(name, []).append(following if separate else value)
    return flags


def clashes(flags: Mapping[str, Any], settings: Mapping[str, Any]) -> list[str]:
    """The keys that a flag sets too."""
    keys = {*settings, *(settings["proxies"] if isinstance(settings.get("proxies"), dict) else ())}
    return sorted({key for name in flags for key in (_KEYS.get(name, name), f"{name}s") if key in keys})


def environment_files(shown: str) -> list[str]:
    return re.findall(r"^EnvironmentFiles?=(/.*) \(ignore_errors=\w+\)$", shown, re.MULTILINE)


def of_unit(shown: str, file_texts: Sequence[str]) -> list[str]:
    """The words of the next start, with the unit's variables filled in."""
    command = re.search(r"^ExecStart=.*? argv\[\]=(.*?) ; ignore_errors=", shown, re.MULTILINE)
    variables = dict(word.partition("=")[::2] for word in _words(fields(shown, "=").get("Environment", "")))
    for text in file_texts:
        # A quoted value may run over several lines.
        assignments = re.findall(r"""^[ \t]*(\w+)[ \t]*=[ \t]*("[^"]*"|'[^']*'|(?:\\\r?\n|.)*)""", text, re.MULTILINE)
        variables.update({name: value[1:-1] if value[:1] in "\"'" else value for name, value in assignments})
    line = re.sub(r"\$\{?(\w+)\}?", lambda found: variables.get(found[1], ""), command[1] if command else "")
    return _words(re.sub(r"\\\r?\n", " ", line))


def _words(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:
        # systemctl prints the words without their quotes, so one that holds a quote looks unbalanced.
        return line.split()
