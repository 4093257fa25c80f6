"""Where firewalld's runtime configuration differs from the permanent one, which is all that a start loads."""

from __future__ import annotations

import re

from ...._core.host import Host

# Each lists its entries on one line.
_LISTS = ("interfaces", "sources", "services", "ports", "protocols", "source-ports", "icmp-blocks", "entries")
# firewall-cmd's status for an option that its version lacks.
_UNKNOWN_OPTION = 2


def unsaved(host: Host) -> list[str]:
    check = host.attempt(["firewall-cmd", "--check-config"])
    if check.status not in (0, _UNKNOWN_OPTION):
        return [f"the permanent configuration does not load ({' '.join(check.stderr.split())[:300]})"]
    runtime, permanent = _settings(host), _settings(host, "--permanent")
    return differences(runtime, permanent | {one for one in runtime - permanent if _is_bound_elsewhere(host, one)})


def has_direct_rules(host: Host) -> bool:
    return bool(re.search(r"<(rule|chain|passthrough)\b", host.read("/etc/firewalld/direct.xml") or ""))


def _is_bound_elsewhere(host: Host, setting: str) -> bool:
    """NetworkManager keeps its interfaces' zones itself, and only this question shows them."""
    zone, is_interface, name = setting.partition(": interfaces ")
    question = ["firewall-cmd", "--permanent", f"--get-zone-of-interface={name}"]
    return bool(is_interface) and zone in host.attempt(question).stdout.splitlines()


def differences(runtime: set[str], permanent: set[str]) -> list[str]:
    return [
        *(f"{one} (runtime only)" for one in sorted(runtime - permanent)),
        *(f"{one} (permanent only)" for one in sorted(permanent - runtime)),
    ]


def parse(text: str) -> set[str]:
    """A line for each setting of each zone, policy or set, without the interfaces that find their zone again."""
    settings: set[str] = set()
    section, is_default = "", False
    for line in filter(str.strip, text.splitlines()):
        if not line[0].isspace():
            section, is_default = line.split()[0], bool(re.search(r"\(.*default", line))
            continue
        key, dummy, values = line.strip().partition(":")
        if key == "interfaces" and (is_default or section == "docker"):
            continue
        if key in _LISTS:
            settings.update(f"{section}: {key} {value}" for value in values.split())
        else:
            settings.add(f"{section}: {' '.join(line.split())}")
    return settings


def _settings(host: Host, *side: str) -> set[str]:
    def ask(*question: str) -> str:
        answer = host.attempt(["firewall-cmd", *side, *question])
        if answer.status == _UNKNOWN_OPTION:
            return ""
        return host.run(["firewall-cmd", *side, *question]) if answer.status else answer.stdout

    default = host.run(["firewall-cmd", "--get-default-zone"]).strip()
    # Only newer versions mark the default zone themselves.
    zones = re.sub(rf"(?m)^{re.escape(default)}( .*)?$", lambda _: f"{default} (default)", ask("--list-all-zones"))
    sets = "".join(ask(f"--info-ipset={name}") for name in ask("--get-ipsets").split())
    direct = {f"direct: {rule}" for rule in ask("--direct", "--get-all-rules").splitlines() if rule.strip()}
    return parse(zones + ask("--list-all-policies") + sets) | direct
