"""What a call may send and compile. Ansible keeps no bytecode, so each line costs time on every call to every host."""

import ast
import json
import subprocess
import sys
import zipfile
from importlib.util import resolve_name
from pathlib import Path

import pytest

from plugins.module_utils._core.deferred import Deferred
from plugins.module_utils._switches.register import SWITCHES

ROOT = Path(__file__).parents[2]
HOST = "plugins.module_utils"
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path.read_text() for path in ROOT.glob("plugins/**/*.py")
}
OBSERVERS = [name for name in SOURCES if "._switches." in name and name.endswith((".observe", ".facts"))]


def lines(names):
    return sum(SOURCES.get(name, "").count("\n") for name in names)


def shipped_with(module):
    """Ansible follows every import, also one inside a function."""
    found = [f"plugins.modules.{module}"]
    for name in found:
        for node in ast.walk(ast.parse(SOURCES[name])):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                named = {base, *(f"{base}.{alias.name}" for alias in node.names)}
                found += named.intersection(SOURCES).difference(found)
    return found


def printed_by(script, *arguments):
    argv = [sys.executable, "-c", script, *arguments]
    return json.loads(subprocess.run(argv, cwd=ROOT, capture_output=True, text=True, check=True).stdout)


def loaded_by(*names):
    return printed_by(f"import json, sys, {', '.join(names)}; print(json.dumps(list(sys.modules)))")


def among(names, *parts):
    return [name for name in names if set(parts).intersection(name.split("."))]


@pytest.mark.parametrize(
    ("module", "most_lines", "needless"),
    [
        ("_survey", 23_500, ["_measure", "plugin_utils", "forecast"]),
        ("overhead_facts", 22_400, ["_measure", "lifecycle", "recreation"]),
        ("http_benchmark", 3_700, ["_switches", "_timer", "lifecycle"]),
        ("kernel_profile", 900, ["_switches", "_timer", "lifecycle", "load"]),
        ("_health", 300, ["_switches", "_system", "lifecycle"]),
    ],
)
def test_a_module_that_only_looks_ships_little(module, most_lines, needless):
    shipped = shipped_with(module)
    assert among(shipped, *needless) == []
    assert lines(shipped[:1]) < lines(shipped) <= most_lines


def test_the_register_holds_only_declarations():
    """Every run of the controller compiles it, and so does the plan of any one switch."""
    loaded = loaded_by(f"{HOST}._switches.register")
    assert among(loaded, "observe", "facts", "planner", "lifecycle", "_nft") == []
    assert 0 < lines(loaded) <= 2_000


@pytest.mark.parametrize("name", SWITCHES)
@pytest.mark.parametrize("module", ["its own", "_lease"])
def test_what_a_switch_defers_is_shipped_with_each_module_that_changes_it(name, module):
    shipped = shipped_with(name if module == "its own" else module)
    declaration = sys.modules[SWITCHES[name].plan.__module__.replace(".planner", ".switch")]
    later = {one.anything.__module__ for one in vars(declaration).values() if isinstance(one, Deferred)}
    assert {SWITCHES[name].observe.__module__} < later <= set(shipped)
    assert not SWITCHES[name].timer or SWITCHES[name].timer.performer().__module__ in shipped


def test_reading_every_switch_compiles_no_planner_and_nothing_that_changes_a_host():
    assert len(OBSERVERS) >= 6
    loaded = loaded_by("plugins.modules._survey", f"{HOST}._switches.inspection", *OBSERVERS)
    ours = [name for name in loaded if name in SOURCES]
    assert among(ours, "planner", "lifecycle", "_nft", "recreation", "packing", "grub_bls", "systemd_boot") == []
    assert among(loaded, "http", "ssl", "email") == []
    assert lines(ours) <= 10_000


def test_a_plan_loads_no_http_client_and_a_health_check_does():
    assert "http.client" not in loaded_by(f"{HOST}._switches.survey")
    assert "http.client" in loaded_by(f"{HOST}._core.health")


COUNT_COMPILING = """
import json, sys
compiled = []
sys.addaudithook(lambda event, given: event == "compile" and compiled.append(str(given[1]).rpartition("/")[2]))
sys.path.insert(0, sys.argv[1])
import ansible_collections.plugins.module_utils._core.host
from ansible_collections.plugins.module_utils._core import machine
from ansible_collections.plugins.module_utils._system.boot import cmdline
print(json.dumps([compiled.count("machine.py"), compiled.count("cmdline.py"), cmdline.__file__]))
"""


def test_a_file_of_the_archive_is_compiled_once(tmp_path):
    paths = {Path("ansible_collections", *name.split(".")): text for name, text in SOURCES.items() if HOST in name}
    with zipfile.ZipFile(tmp_path / "payload.zip", "w") as archive:
        for folder in {folder for path in paths for folder in path.parents[:-1]}:
            archive.writestr(f"{folder}/__init__.py", "")
        for path, text in paths.items():
            archive.writestr(f"{path}.py", text)
    cmdline = f"{archive.filename}/ansible_collections/plugins/module_utils/_system/boot/cmdline.py"
    assert printed_by(COUNT_COMPILING, archive.filename) == [1, 1, cmdline]
