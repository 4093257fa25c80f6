"""The firewall as the journal has it, and how the files of saved rules stand to that."""

from __future__ import annotations

import hashlib
from functools import lru_cache

from ..._core.plan import Findings
from ..._core.record import Record
from ..._system.netfilter import dump, rulesets
from ..._system.netfilter.rulesets import Rulesets
from .boot import saved
from .boot.loaders import BootFirewall
from .managers import bans
from .managers.installed import LEARNT
from .owners import FAIL2BAN

# In the journal: the rules, and the digests of the saved files. Their owner's changes since replace both.
FIREWALL = ("iptables", "saved")
# In the journal: the commands of the nft back end that we moved legacy rules to.
MOVED = "moved to"
# In the journal: each file of saved rules, with its digest, that a change to nftables has passed over.
WARNED_OF = "warned of"
# In the journal: by its path and digest, the whole text of each file of saved rules that goes with those rules.
TEXTS = "saved texts"


def rules(record: Record) -> Rulesets:
    found = {command: dump.parse(text, "the undo journal") for command, text in record.things("iptables").items()}
    # Only the stop of fail2ban showed which of them were its bans.
    lifted = record.things(LEARNT).get(FAIL2BAN, {}).get("bans")
    return bans.without(found, lifted) if lifted else found


def saved_digests(record: Record) -> dict[str, str]:
    return record.things("saved")


def entries(rules: Rulesets | None, digests: dict[str, str]) -> Findings:
    """None for rules that stay where they are: later changes to those are not ours to undo."""
    texts = {command: dump.render(tables) for command, tables in (rules or {}).items()}
    return {"saved": digests, **({} if rules is None else {"iptables": texts})}


def texts(now: BootFirewall, record: Record) -> Findings:
    """Of the files as the journal has them. Saving the emptied tables over one leaves no other copy."""
    kept = {
        f"{path} {digest}": text
        for path, digest in saved_digests(record).items()
        if _digest(text := text_of(record, path) or now.saved.get(path, "")) == digest
    }
    return {TEXTS: kept} if kept else {}


def text_of(record: Record, path: str) -> str | None:
    """The file as the journal has it. A text is written back only if it has the file's digest."""
    digest = saved_digests(record).get(path)
    text: str | None = record.things(TEXTS).get(f"{path} {digest}")
    return text if text and _digest(text) == digest else None


def digests_of(now: BootFirewall) -> dict[str, str]:
    """Of each file of saved rules that has any. Saving the same rules again does not change it."""
    return {path: digest for path, text in now.saved.items() if (digest := _digest(text))}


def version_of(now: BootFirewall, path: str) -> str:
    return f"{path} {digests_of(now).get(path)}"


def resaved(now: BootFirewall, record: Record) -> list[str]:
    """The files that an enabled loader would load, where they are not as the journal has them."""
    if not record.things("iptables"):
        return []
    return [path for path in changed_at_boot(now, record) if path in now.saved]


def changed_at_boot(now: BootFirewall, record: Record) -> list[str]:
    """The files of saved rules that have changed, or whose loader is no longer enabled."""
    digests, earlier = digests_of(now), saved_digests(record)
    return [path for path in {**earlier, **digests} if digests.get(path) != earlier.get(path)]


# A plan asks many times, and a file may hold 200,000 rules.
@lru_cache(maxsize=8)
def _digest(text: str) -> str | None:
    tables = saved.as_written(text)
    if tables is None:
        return hashlib.sha256(text.encode(errors="replace")).hexdigest()
    return rulesets.digest(tables) if tables else None
