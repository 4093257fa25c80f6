"""fail2ban's jails. One has no rule in the kernel until its first ban, so only its configuration shows it."""

from __future__ import annotations

from ..._core.errors import HotpathError
from ..._core.host import Host
from .jail_parser import ANYWHERE, Jails, parse

_UNIT = "fail2ban.service"


def observe(host: Host) -> Jails:
    questions = (["systemctl", question, "--quiet", _UNIT] for question in ("is-active", "is-enabled"))
    if not host.has("fail2ban-client") or all(host.attempt(question).status for question in questions):
        return {}
    try:
        return parse(host.run(["fail2ban-client", "-d"]))
    except HotpathError:
        return {"fail2ban's jails, which 'fail2ban-client -d' does not show": {ANYWHERE}}
