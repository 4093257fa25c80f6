"""A host compiles all that a module imports, on every call."""

import subprocess
import sys

import pytest

from plugins.module_utils._switches.register import SWITCHES
from tests.support import paths

FOLDERS = {name: switch.plan.__module__.split(".")[-2] for name, switch in SWITCHES.items()}
# Only a plan or a change needs these.
ON_DEMAND = {"planner", "compiler", "optimise", "swapper", "arming", "process", "flipper", "alternating"}


@pytest.mark.parametrize(
    ("module", "switches"), [*((name, [name]) for name in SWITCHES), ("_health", []), ("overhead_facts", SWITCHES)]
)
def test_a_module_loads_no_other_switch_and_nothing_that_only_a_change_needs(module, switches):
    script = f"import sys, plugins.modules.{module}; print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=paths.ROOT, text=True)
    parts = {part for name in printed.split() if name.startswith("plugins.module_utils.") for part in name.split(".")}
    assert {name for name, folder in FOLDERS.items() if folder in parts} == set(switches)
    assert parts & ON_DEMAND == set()
    assert "_nft" not in parts
