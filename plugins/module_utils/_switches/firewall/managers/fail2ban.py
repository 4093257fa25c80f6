"""What fail2ban itself says about its jails and bans. Ask only while it runs, since its socket would start it."""

from __future__ import annotations

import re

from ...._core.host import Host


def has_jails(host: Host) -> bool:
    """By its files. A server that has just started does not show its jails yet."""
    return bool(re.search(r"(?m)^\['start', ", host.attempt(["fail2ban-client", "-d"]).stdout))


def banned(host: Host) -> dict[str, list[str]]:
    """By jail, the addresses."""
    jails = _list(_ask(host, "status"), "Jail list:")
    return {jail: _list(_ask(host, "status", jail), "Banned IP list:") for jail in jails}


def banned_by_rich_rules(host: Host) -> list[str]:
    return [one for jail, its in banned(host).items() if its and _adds_rich_rules(host, jail) for one in its]


def _adds_rich_rules(host: Host, jail: str) -> bool:
    actions = _list(_ask(host, "get", jail, "actions"), "actions:\n")
    return any("--add-rich-rule" in _ask(host, "get", jail, "action", one, "actionban") for one in actions)


def _ask(host: Host, *question: str) -> str:
    return host.attempt(["fail2ban-client", *question]).stdout


def _list(answer: str, label: str) -> list[str]:
    return answer.partition(label)[2].partition("\n")[0].replace(",", " ").split()
