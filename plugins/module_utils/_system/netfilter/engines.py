"""What any container engine adds to the firewall. It goes with the engine's bridges, and is not the owner's."""

from __future__ import annotations

import re

from .docker import ENGINE_INTERFACE, ENGINE_TABLE, is_engine_chain, is_engine_rule
from .podman import CHAIN_PREFIX, INTERFACES, NATIVE_TABLE
from .rule_parser import Rule

INTERFACE = re.compile(f"{ENGINE_INTERFACE.pattern}|{INTERFACES}")
TABLES = (ENGINE_TABLE, NATIVE_TABLE)


def has_chain(name: str) -> bool:
    return is_engine_chain(name) or name.startswith(CHAIN_PREFIX)


def has_rule(rule: Rule, table: str) -> bool:
    return is_engine_rule(rule, table) or rule.target.startswith(CHAIN_PREFIX)
