"""CPU speculation mitigations."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core.deferred import deferred
from ..._core.drop_in import HEADER
from ..._core.option import NAMES, Option
from ..._core.switch import ENABLED_OR_ORIGINAL, Switch

if TYPE_CHECKING:
    from . import observe, planner
else:
    observe, planner = deferred(__name__, "observe", "planner")


SWITCH = Switch(
    "cpu_mitigations",
    "disabled",
    observe.observe,
    planner.plan,
    observe.describe,
    undoing=ENABLED_OR_ORIGINAL,
    options={
        "preset": Option("str", "api_server", choices=("api_server", "all")),
        "vulnerabilities": NAMES,
        "keep": NAMES,
    },
    returns={"parts": [], "opens": []},
    marks={"/etc/default/grub.d/zz-hotpath.cfg": HEADER, "/etc/default/grub": "are hotpath.linux's (hotpath)."},
    protective=("keep",),
    narrowing=("vulnerabilities",),
)
