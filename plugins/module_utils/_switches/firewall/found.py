"""The firewall as the journal has it, and how the files of saved rules stand to that."""

from __future__ import annotations

import hashlib
from typing import Any

from ..._core.plan import Findings
from ..._core.record import Record
from ..._system.netfilter import dump, rulesets
from ..._system.netfilter.rulesets import Rulesets
from .boot import saved
from .boot.loaders import FAMILY_OF, BootFirewall
from .managers import bans
from .managers.installed import LEARNT
from .owners import FAIL2BAN

# In the journal: the commands of the nft back end that we moved legacy rules to.
MOVED = "moved to"
# In the journal: the rules and the saved files as their owner has changed them since. The highest number counts.
ADOPTED = "adopted"
# In the journal: each file of saved rules, with its digest, that a change to nftables has passed over.
WARNED_OF = "warned of"
# In the journal: by its path and digest, the whole text of each file of saved rules that goes with those rules.
TEXTS = "saved texts"


def rules(record: Record) -> Rulesets:
    found = {command: dump.parse(text, "the undo journal") for command, text in _latest(record, "iptables").items()}
    # Only the stop of fail2ban showed which of them were its bans.
    lifted = record.things(LEARNT).get(FAIL2BAN, {}).get("bans")
    return bans.without(found, lifted) if lifted else found


def saved_digests(record: Record) -> dict[str, str]:
    return _latest(record, "saved")


def first(rules: Rulesets | None, now: BootFirewall) -> Findings:
    """None for rules that stay where they are: later changes to those are not ours to undo."""
    return {"saved": digests_of(now), **({} if rules is None else {"iptables": _texts(rules)})}


def texts(now: BootFirewall, record: Record) -> Findings:
    """Of the files as the journal has them. Saving the emptied tables over one leaves no other copy."""
    known = {f"{path} {digest}": now.saved[path] for path, digest in digests_of(now).items()}
    known.update(record.things(TEXTS))
    versions = [f"{path} {digest}" for path, digest in saved_digests(record).items()]
    kept = {version: known[version] for version in versions if version in known}
    return {TEXTS: kept} if kept else {}


def text_of(record: Record, path: str) -> str | None:
    """The file as the journal has it. Earlier releases kept only the rules, which do if the file held just those."""
    digest, tables = saved_digests(record).get(path, ""), rulesets.of_family(rules(record), FAMILY_OF[path])
    rendered = dump.render(tables) if rulesets.digest(tables) == digest else None
    return record.things(TEXTS).get(f"{path} {digest}", rendered)


def adopting(rules: Rulesets, digests: dict[str, str]) -> Findings:
    return {ADOPTED: {"1": {"iptables": _texts(rules), "saved": digests}}}


def version_of(now: BootFirewall, path: str) -> str:
    return f"{path} {digests_of(now).get(path)}"


def digests_of(now: BootFirewall) -> dict[str, str]:
    """Of each file of saved rules that has any. Saving the same rules again does not change it."""
    digests = {}
    for path, text in now.saved.items():
        tables = saved.as_written(text)
        if tables is None:
            digests[path] = hashlib.sha256(text.encode(errors="replace")).hexdigest()
        elif tables:
            digests[path] = rulesets.digest(tables)
    return digests


def resaved(now: BootFirewall, record: Record) -> list[str]:
    """The files that an enabled loader would load, where they are not as the journal has them."""
    if not _latest(record, "iptables"):
        return []
    return [path for path in changed_at_boot(now, record) if path in now.saved]


def changed_at_boot(now: BootFirewall, record: Record) -> list[str]:
    """The files of saved rules that have changed, or whose loader is no longer enabled."""
    digests, earlier = digests_of(now), saved_digests(record)
    return [path for path in {**earlier, **digests} if digests.get(path) != earlier.get(path)]


def _latest(record: Record, kind: str) -> dict[str, Any]:
    adopted = record.things(ADOPTED)
    return dict(adopted[str(len(adopted))][kind]) if adopted else record.things(kind)


def _texts(rules: Rulesets) -> dict[str, str]:
    return {command: dump.render(tables) for command, tables in rules.items()}
