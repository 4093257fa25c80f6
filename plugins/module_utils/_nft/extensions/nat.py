"""The targets that rewrite a connection's addresses and ports."""

from __future__ import annotations

from typing import ClassVar, Mapping

from ..declarations import Declarations
from ..model import Reading, Verdict, span
from ..protocols import TCP, UDP
from . import values
from .ip_matches import address

_FLAGS = {"--random": "random", "--random-fully": "fully-random", "--persistent": "persistent"}


class Nat(Verdict, has_memory=False):
    """It is connection tracking that remembers the outcome."""

    fate, is_final, only_in_table, of_connection = "accept", True, "nat", "addresses"

    @classmethod
    def parse(cls, target: str, options: Mapping[str, str], reading: Reading) -> Verdict:
        if "--to-ports" in cls.options[target]:
            addresses, ports = None, values.port_range(options["--to-ports"], "-") if "--to-ports" in options else None
        else:
            destination = options.get("--to-destination", options.get("--to-source", ""))
            addresses, ports = values.nat_destination(destination, reading.family)
        if ports and (reading.protocol not in (TCP, UDP) or ports[0] == 0):
            raise ValueError(ports)
        flags = tuple(word for name, word in _FLAGS.items() if name in options)
        return cls(flags=flags, addresses=addresses, ports=ports)

    def text(self, table: Declarations) -> str:
        form = "[{}]" if table.family == "ip6" else "{}"
        where = "-".join(form.format(address(end, table.family)) for end in dict.fromkeys(self.addresses or ()))
        where += f":{span(self.ports)}" if self.ports else ""
        return " ".join(filter(None, [self.keyword, where and f"to {where}", ",".join(self.flags)]))


class Dnat(Nat, has_memory=False):
    options: ClassVar = {"DNAT": {"--to-destination": 1, "--random": 0, "--persistent": 0}}
    keyword = "dnat"


class Snat(Nat, has_memory=False):
    options: ClassVar = {"SNAT": {"--to-source": 1, **dict.fromkeys(_FLAGS, 0)}}
    keyword = "snat"


class Masquerade(Nat, has_memory=False):
    options: ClassVar = {"MASQUERADE": {"--to-ports": 1, "--random": 0, "--random-fully": 0}}
    keyword = "masquerade"


class Redirect(Nat, has_memory=False):
    options: ClassVar = {"REDIRECT": {"--to-ports": 1, "--random": 0}}
    keyword = "redirect"
