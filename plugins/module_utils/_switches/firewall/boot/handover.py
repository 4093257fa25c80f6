"""Under nftables, lets the old loader run once the saved rules have changed, with no run of ours in between.

Our table then goes, so that a port which the new rules open is open. But a file that was saved from the emptied
tables must not open the host. So ours stays, beside the new rules, unless they block all that it does.
"""

from __future__ import annotations

import re
from typing import Mapping

from ...._core.drop_in import HEADER
from ...._system.netfilter import dump, outline, rulesets
from . import saved
from .loaders import HANDOVER, UNCHANGED, BootFirewall

_LOADER_RAN = "/run/hotpath-nftables/loader-ran"


def script(now: BootFirewall, families: Mapping[str, dump.Tables], translates_saved: bool) -> str:
    """`translates_saved` is false where the saved files have changed since the rules were taken."""
    earlier = re.search(r"^checksum=(\w+)$", now.files[HANDOVER] or "", re.MULTILINE)
    checksum = saved.checksum("".join(now.saved.values())) if translates_saved else earlier[1] if earlier else "none"
    return f"""{HEADER}export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
checksum={checksum}

if [ "$1" = compare ]; then
    rm -f {UNCHANGED}
    [ "$(cat /dev/null {" ".join(now.saved)} 2>/dev/null | sha256sum)" = "$checksum  -" ] || exit 0
    # An edit may have been loaded, and then taken back.
    for family in {" ".join(sorted(families))}; do
        nft list tables | grep -qx "table $family {outline.TABLE}" || exit 0
    done
    [ -e {_LOADER_RAN} ] && {{ iptables-save; ip6tables-save; }} 2>/dev/null | grep -aq '^-A' || touch {UNCHANGED}
    exit 0
fi
touch {_LOADER_RAN} 2>/dev/null

# Whether a table of iptables has every line that file 3 has.
has() {{
    "$1" -w -t "$2" -S | grep -aqFxvf - /dev/fd/3
    [ $? = 1 ]
}}
{"".join(_retirement(family, tables) for family, tables in sorted(families.items()))}exit 0
"""


def _retirement(family: str, tables: dump.Tables) -> str:
    """Each of the user's rules is a line that begins with a dash, so none can end the here-document."""
    lines = ["", "complete=true"]
    for name, table in rulesets.blocks(tables).items():
        lines += [f"has {dump.COMMANDS[family]} {name} 3<<'END' || complete=false", *rulesets.lines(table), "END"]
    lines.append(f"if $complete; then nft delete table {family} {outline.TABLE} 2>/dev/null; fi")
    return "".join(f"{line}\n" for line in lines)
