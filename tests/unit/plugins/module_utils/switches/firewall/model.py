"""A model of a host's firewall, so that every order of states and every interruption is cheap to try."""

import copy
import hashlib
import json
import re
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from plugins.module_utils._core import journal
from plugins.module_utils._core.errors import HostError, Refusal
from plugins.module_utils._core.host import Moment
from plugins.module_utils._core.lifecycle import Lifecycle
from plugins.module_utils._core.plan import LiveChange as LiveStep
from plugins.module_utils._core.plan import Request, SetFile
from plugins.module_utils._core.record import Record
from plugins.module_utils._nft.compiler import compile_rules
from plugins.module_utils._switches.firewall.boot import loaders
from plugins.module_utils._switches.firewall.boot.alternatives import Alternative, Alternatives
from plugins.module_utils._switches.firewall.boot.saved import Meaning
from plugins.module_utils._switches.firewall.live.swaps import TableSwap, TranslationSwap
from plugins.module_utils._switches.firewall.modules.loaded import Modules
from plugins.module_utils._switches.firewall.observe import Observed
from plugins.module_utils._switches.firewall.planner import plan
from plugins.module_utils._switches.firewall.switch import SWITCH
from plugins.module_utils._system.netfilter import dump, rulesets
from plugins.module_utils._system.netfilter.dump import BACKENDS
from plugins.module_utils._system.netfilter.reader import Live
from plugins.module_utils._system.systemd.units import Unit
from tests.support import paths

CASES = paths.CASES / "iptables"
RULES = "*filter\n:INPUT DROP [0:0]\n-A INPUT -p tcp -m tcp --dport 22 -j ACCEPT\nCOMMIT\n"
SAVED = {"ip": "/etc/iptables/rules.v4", "ip6": "/etc/iptables/rules.v6"}
DROP_IN = loaders.DROP_INS[loaders.PERSISTENT]
RISKS = ["open_firewall", "lost_nat"]
EVERY_RISK = [*RISKS, "docker_networking", "lost_rule_edits", "unsaved_rules", "unguarded_boot"]
OPEN = RULES.replace("DROP", "ACCEPT").replace("22", "443")
EDITED = RULES.replace("-A INPUT", "-A INPUT -s 203.0.113.9/32 -j DROP\n-A INPUT")
NAT = "*nat\n:PREROUTING ACCEPT [0:0]\n-A PREROUTING -p tcp -m tcp --dport 80 -j REDIRECT --to-ports 8080\nCOMMIT\n"
MOVES = ["nftables", "iptables_nft", "disabled"]


@cache
def compiled(family, text, ports):
    return compile_rules({family: dump.parse(text, "test")}, ports)


class Model:
    def __init__(self, rules=RULES, command="iptables-legacy", saved=None, **setting):
        self.family, self.tables = BACKENDS[command].family, dump.parse(rules, "test")
        self.iptables = {command: self.tables} if self.tables else {}
        self.script, self.enabled, self.active = "", False, False
        self.backend = BACKENDS[command].kind
        self.files = dict.fromkeys(loaders.OUR_FILES)
        self.saved = {SAVED[self.family]: rules if saved is None else saved}
        self.setting, self.modules, self.record = setting, Modules(), Record()
        self.versions, self.loader_active = [self.tables], True
        # Whether iptables-restore can be asked what a saved file means.
        self.can_ask = False

    def observe(self):
        unit = {"Id": loaders.UNIT, "UnitFileState": "enabled" * self.enabled, "ActiveState": "active" * self.active}
        loader = Unit(
            {"Id": loaders.PERSISTENT, "UnitFileState": "enabled", "ActiveState": "active" * self.loader_active}
        )
        selections = {"iptables": Alternative(False, f"/usr/sbin/iptables-{self.backend}")}
        return Observed(
            Live(dict(self.iptables), self.translated[1]),
            loaders.BootFirewall(Unit(unit), [loader], self.saved, dict(self.files), **self.setting),
            Alternatives({"iptables": self.backend}, selections, {"iptables": "/usr/sbin/iptables-nft"}),
            self.modules,
            ours_script=self.script,
            has_ipv6=True,
            meanings={path: Meaning(dump.parse(text, path)) for path, text in self.saved.items() if self.can_ask},
        )

    @property
    def translated(self):
        """The tables that our live script was made from, and its digests."""
        if not self.script:
            return {}, {}
        candidates = (
            (one, compiled(self.family, dump.render(one), ports))
            for ports in ((), (8080,))
            for one in self.versions
            if one
        )
        return next((tables, one.digests) for tables, one in candidates if self.script.endswith(one.script))

    @property
    def in_force(self):
        return [*self.iptables.values(), *filter(None, self.translated[:1])]

    def edit(self, rules):
        """As an admin would, with the plain iptables command."""
        self.iptables[f"iptables-{self.backend}"] = dump.parse(rules, "test")
        self.versions.append(dump.parse(rules, "test"))
        return self

    def save(self):
        self.saved = {SAVED["ip"]: dump.render(self.iptables.get(f"iptables-{self.backend}", {}))}
        return self

    def converge(self, state, *accept, failing=None, tuning=None):
        """Through the real lifecycle, with its verification and recovery."""

        def perform(_host, operation):
            if operation.purpose == failing:
                raise HostError("It broke.")
            self.perform(operation)

        def keep(record=None):
            self.record = record or Record()

        now = Moment("boot", 0)
        host = SimpleNamespace(missing_parents=lambda _: [], now=lambda: now, discard_draft=str, resolve=str)
        vars(host).update(read=lambda _: None, exists=lambda _: False, names_in=lambda _: [])
        journal = SimpleNamespace(load=lambda: self.record, save=keep, drop=keep)
        lifecycle = Lifecycle(replace(SWITCH, observe=lambda *_: self.observe()), host, journal)
        with patch("plugins.module_utils._core.lifecycle.perform", perform):
            return lifecycle.converge(Request(state, {"accept": list(accept)}, tuning))

    def plan(self, state, **options):
        return plan(self.observe(), Request(state, {"accept": RISKS, **options}), self.record)

    def operations(self, state, **options):
        """Yields each operation once it is done. A caller that stops early has interrupted the change."""
        move = self.plan(state, **options)
        if move.operations or self.record.exists:
            self.record = self.record.expecting(Request(state, {"accept": RISKS, **options}), move, [])
        for operation in move.operations:
            self.perform(operation)
            yield operation
        self.record = replace(self.record, applied_at=Moment("boot", 0))
        if state == "original":
            self.record = Record()

    def switch(self, state, **options):
        list(self.operations(state, **options))
        return self

    def perform(self, operation):
        if isinstance(operation, SetFile) and operation.path in self.saved:
            self.saved = {**self.saved, operation.path: operation.after}
        elif isinstance(operation, SetFile):
            self.files[operation.path] = operation.after
        elif isinstance(operation, LiveStep):
            assert self.files[loaders.MODULE_BLOCK] is None, "the kernel cannot load a blocked module"
            self._swap(operation)
        elif operation.purpose.startswith("mark "):
            self.loader_active = True
        elif operation.argv[-1] == "--test":
            pass
        elif operation.argv[0] == "update-alternatives":
            self.backend = operation.argv[-1].rpartition("-")[2]
        elif operation.argv == ("rm", "-f", loaders.UNIT_LINK):
            self.enabled = False
        elif operation.argv[1] in ("enable", "disable"):
            assert self.files[loaders.UNIT_FILE], "systemctl does not find the unit"
            self.enabled = operation.argv[1] == "enable"
        elif operation.argv[1] == "restart":
            self.active, self.script = True, self.files[loaders.RULESET]
        elif operation.argv[1] == "stop":
            self.active = False
        else:
            assert operation.argv[1] == "daemon-reload"

    def undo(self, operation):
        if isinstance(operation, TableSwap):
            operation = replace(
                operation, before=self._table(operation), after=operation.reverted(self._table(operation))
            )
        else:
            operation = replace(operation, before=operation.after, after=operation.before)
        self.perform(operation)

    def _table(self, operation):
        return self.iptables.get(operation.command, {}).get(operation.name)

    def _swap(self, operation):
        if isinstance(operation, TranslationSwap):
            assert operation.before.digests == self.translated[1]
            self.script = operation.after.script
            return
        assert self._table(operation) == operation.before
        tables = {**self.iptables.pop(operation.command, {}), operation.name: operation.after}
        if tables := {name: one for name, one in tables.items() if one}:
            self.iptables[operation.command] = tables

    def reboot(self):
        self.active = bool(self.enabled and self.files[loaders.RULESET] and self.files[loaders.UNIT_FILE])
        self.script, self.iptables = self.files[loaders.RULESET] if self.active else "", {}
        return self.restart_loader()

    def restart_loader(self):
        text, stands_by = self.saved[SAVED["ip"]], self.files[DROP_IN] == loaders.standing_by(loaders.PERSISTENT)
        unchanged = f"checksum={hashlib.sha256(text.encode()).hexdigest()}" in (self.files[loaders.HANDOVER] or "")
        self.loader_active = not (self.active and unchanged if stands_by else self.files[DROP_IN])
        if self.loader_active and not self.files[loaders.MODULE_BLOCK] and (saved := dump.parse(text, "test")):
            self.iptables = {**self.iptables, f"iptables-{self.backend}": saved}
            if stands_by and not rulesets.lacking(rulesets.blocks(self.translated[0]), saved):
                self.script = ""
        return self

    @property
    def guarded(self):
        """Now, and after a reboot."""
        return tuple(bool(host.iptables or host.script) for host in (self, copy.copy(self).reboot()))

    @property
    def everything(self):
        return dict(self.iptables), bool(self.script), self.enabled, self.active, self.backend, dict(self.files)


def as_version_2(record, **things):
    """With only the findings that such a journal had, through today's reading of it."""
    found = {**{kind: record.found[kind] for kind in ("iptables", "saved")}, **things}
    return journal.decode(json.dumps({**json.loads(journal.encode(replace(record, found=found))), "version": 2}), "")


@contextmanager
def refused(risk, *named):
    """The risk that would lift the refusal, or None, and what it must name, in this order."""
    with pytest.raises(Refusal, match=".*".join(map(re.escape, named)) or None) as refusal:
        yield refusal
    assert refusal.value.risk == risk
