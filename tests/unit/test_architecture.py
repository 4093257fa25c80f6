"""Imports point one way, and only the edges of the collection touch the host."""

import ast
import graphlib
import re
import sys
from pathlib import Path

import pytest
import yaml

from plugins.module_utils._switches.register import SWITCHES
from plugins.module_utils._system.containers.register import ENGINES
from tests.support.purity import Sources

ROOT = Path(__file__).parents[2]
PLUGINS = ROOT / "plugins"
# A file may import from its own package, and from those of a lower rank.
RANKS = {
    "_core": 0,
    "_timer": 1,
    "_system/systemd": 1,
    "_system/boot": 1,
    "_system/netfilter": 1,
    "_system/containers": 3,
    "_system/network": 2,
    "_nft": 2,
    "_switches/*": 5,
    "_measure": 5,
    "_switches": 6,
}
RANKED_WHOLE = ("_core", "_timer", "_measure", "_nft")
TUNE_FOLDERS = ("log", "judging", "planning", "designs", "running")
CONTROLLER, ENTRY_POINT = 7, 8
FILES = sorted(PLUGINS.rglob("*.py"))


def place_of(parts):
    if parts[0] == "module_utils":
        inner = "/".join(parts[1:3])
        home = inner if parts[1] not in RANKED_WHOLE and (PLUGINS / parts[0] / inner).is_dir() else parts[1]
        return home, RANKS.get(home, RANKS["_switches/*"])
    return ("plugin_utils", CONTROLLER) if parts[0] == "plugin_utils" else ("/".join(parts), ENTRY_POINT)


def imports_of(path):
    """Each as its dotted parts: ours from plugins/ on, and outside ones behind None."""
    package = path.relative_to(PLUGINS).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from ((None, *alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) - node.level + 1] if node.level else (None,)
            yield from ((*start, *filter(None, (node.module or "").split(".")), alias.name) for alias in node.names)


def faults_of(path, imported):
    parts = path.relative_to(PLUGINS).with_suffix("").parts
    (home, rank), on_the_host = place_of(parts), parts[0] in ("modules", "module_utils")
    for target in imported:
        if target[0] is None:
            at_hand = (
                target[1:3] == ("ansible", "module_utils")
                if on_the_host
                else target[1] in ("ansible", "jinja2", "yaml")
            )
            if not at_hand and target[1] not in sys.stdlib_module_names:
                yield f"{home} needs {target[1]}"
            continue
        other, other_rank = place_of(target)
        if other != home and (other_rank >= rank or (on_the_host and other_rank == CONTROLLER)):
            yield f"{home} imports {other}"


def test_imports_point_down_and_need_nothing_beyond_ansible_core():
    assert len(FILES) > 100
    assert [fault for path in FILES for fault in faults_of(path, imports_of(path))] == []


@pytest.mark.parametrize(
    ("path", "target"),
    [
        ("module_utils/_switches/audit/planner.py", ("module_utils", "_switches", "seccomp", "planner")),
        ("module_utils/_core/lifecycle.py", ("module_utils", "_timer", "trial")),
        ("module_utils/_core/plan.py", ("module_utils", "_system", "boot", "state")),
        ("module_utils/_system/containers/docker/daemon.py", ("module_utils", "_switches", "firewall")),
        ("modules/seccomp.py", ("plugin_utils", "_codec")),
        ("module_utils/_timer/service.py", ("module_utils", "_nft", "dump")),
        ("modules/seccomp.py", (None, "yaml")),
        ("plugin_utils/_tune/judging/statistics.py", (None, "scipy")),
    ],
)
def test_a_wrong_import_is_found(path, target):
    assert list(faults_of(PLUGINS / path, [target]))


def imported_by(folder):
    """Each of its files' names, with the parts of one of its imports."""
    return [(path.name, one) for path in (PLUGINS / "plugin_utils" / folder).rglob("*.py") for one in imports_of(path)]


def test_a_tuning_knows_its_source_only_by_the_interface():
    """Old results were all measured under a synthetic load."""
    assert {name for name, one in imported_by("_tune") if {"synthetic", "_measure"} & {*one}} == {"old_formats.py"}
    assert [name for name, one in imported_by("_sources") if "_tune" in one] == []


@pytest.mark.parametrize("place", range(len(TUNE_FOLDERS) - 1), ids=TUNE_FOLDERS.__getitem__)
def test_a_folder_of_the_tuning_imports_no_later_one(place):
    later = set(TUNE_FOLDERS[place + 1 :])
    assert [name for name, one in imported_by(f"_tune/{TUNE_FOLDERS[place]}") if later & {*one[:3]}] == []


def cycle_among(imports):
    """`imports` gives what each file imports, also inside a function or only for a type."""
    graph = {
        path: {PLUGINS.joinpath(*name).with_suffix(".py") for one in its if one[0] for name in (one, one[:-1]) if name}
        for path, its in imports.items()
    }
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return [str(path.relative_to(PLUGINS)) for path in error.args[1]]
    return []


def test_no_files_import_each_other():
    assert cycle_among({path: list(imports_of(path)) for path in FILES}) == []


@pytest.mark.parametrize("target", [("module_utils", "_nft", "model"), ("module_utils", "_nft", "model", "Rule")])
def test_a_cycle_is_found(target):
    model, protocols = (PLUGINS / "module_utils/_nft" / name for name in ("model.py", "protocols.py"))
    assert len(cycle_among({model: list(imports_of(model)), protocols: [target]})) == 3


# What Ansible offers to any plugin.
PUBLIC = ("errors", "module_utils", "release", "plugins", "utils")
INNER = re.compile(r"_(task|templar|connection|play_context|loader|shared_loader_obj|execute_module|low_level_.*)")


def internals_in(path):
    tree = ast.parse(path.read_text())
    found = [one[2] for one in imports_of(path) if one[:2] == (None, "ansible") and one[2] not in PUBLIC]
    return found + [one.attr for one in ast.walk(tree) if isinstance(one, ast.Attribute) and INNER.fullmatch(one.attr)]


def test_only_one_folder_knows_ansibles_internals():
    """But for the callback, which Ansible hands its own objects, and the lookup's one way to render a variable."""
    controller = [path for path in FILES if "module_utils" not in path.parts]
    found = {str(path.relative_to(PLUGINS)): names for path in controller if (names := internals_in(path))}
    outside = {
        path: names for path, names in found.items() if not path.startswith(("plugin_utils/_ansible/", "callback/"))
    }
    assert outside == {"lookup/_hosts.py": ["_templar"]}
    assert "_execute_module" in found["plugin_utils/_ansible/remote.py"]
    assert "constants" in found["plugin_utils/_ansible/scratch.py"]


def host_code():
    """The source of each module, by its dotted name."""
    paths = [path for path in FILES if "module_utils" in path.parts]
    return {".".join(path.relative_to(ROOT).with_suffix("").parts): path.read_text() for path in paths}


def ways_out_of_pure_code(texts):
    pure = [name for name in texts if name.endswith(("planner", "_plan", ".plan", "parser")) or "._nft." in name]
    assert len(pure) > 25
    sources = Sources(texts)
    return {name: ways for name in pure if (ways := sources.ways_out(name))}


def test_no_parser_or_planner_reaches_the_host():
    assert ways_out_of_pure_code(host_code()) == {}


@pytest.mark.parametrize("name", ["_switches.new_planner", "_system.new_parser", "_nft.new"])
def test_each_kind_of_pure_code_is_checked(name):
    module = f"plugins.module_utils.{name}"
    assert list(ways_out_of_pure_code({**host_code(), module: "open('/etc/passwd')"})) == [module]


HELPER = """
import os
def harmless(path): return os.path.basename(path)
def harmful(): return _inner()
def _inner(): os.remove('x')
"""


def ways_out_of(code):
    texts = {
        "ours.planner": code,
        "ours.helper": HELPER,
        "ours.host": (PLUGINS / "module_utils/_core/host.py").read_text(),
    }
    return Sources(texts).ways_out("ours.planner")


@pytest.mark.parametrize(
    ("code", "way"),
    [
        ("import os\ndef plan(): os.system('true')", "os.system"),
        ("import os.path\ndef plan(): return os.path.exists('x')", "os.path.exists"),
        ("def plan():\n from os import popen as p\n p('true')", "os.popen"),
        ("import subprocess as s\nclass Plan:\n def make(self): s.run('true')", "subprocess.run"),
        ("from pathlib import Path\nTEXT = Path('x').read_text()", "pathlib.Path"),
        ("import io\nio.FileIO('x')", "io.FileIO"),
        ("import os\ngetattr(os, 'system')('true')", "os"),
        ("def plan(): return open('x').read()", "open"),
        ("def plan(read=open): return read('x')", "open"),
        ("import os\ndef plan(os=os): os.system('true')", "os"),
        ("__import__('os').system('true')", "__import__"),
        ("eval('1')", "eval"),
        ("def plan(seen): seen.method.__globals__['os'].system('true')", "__globals__"),
        ("from .host import Host\ndef plan(host: Host): host.read('x')", "open"),
        ("from .helper import harmful\ndef plan(): harmful()", "os.remove"),
        ("from . import helper\ndef plan(): helper.harmful()", "os.remove"),
        ("from . import helper\ndef plan(): helper.os.system('true')", "os.system"),
    ],
)
def test_a_way_to_the_host_is_found(code, way):
    assert way in [found.partition(": ")[2] for found in ways_out_of(code)]


def test_the_harmless_part_of_a_helper_may_be_used():
    assert ways_out_of("import re\nfrom . import helper\ndef plan(): return re.compile(helper.harmless('x'))") == []


@pytest.mark.parametrize("name", SWITCHES)
def test_only_a_switchs_own_files_and_the_registers_know_its_folder(name):
    folder = SWITCHES[name].plan.__module__.split(".")[-2]
    outside = [path for path in FILES if folder not in path.relative_to(PLUGINS).parts and path.stem != name]
    knowing = {path.name for path in outside for target in imports_of(path) if folder in target}
    assert knowing == {"register.py", "forecasts.py", *["performers.py"] * bool(SWITCHES[name].timer)}


ENGINE_WORDS = ("docker", "containerd", "podman", *(engine.name for engine in ENGINES))
# By the start of a path under plugins/, the names that are right there.
MAY_NAME = {
    # The registers, and the actions that Ansible finds by a module's name.
    "module_utils/_switches/register.py": set(SWITCHES),
    "module_utils/_switches/forecasts.py": set(SWITCHES),
    "module_utils/_system/containers/register.py": set(ENGINE_WORDS),
    **{f"action/{name}.py": {name} for name in SWITCHES},
    # What earlier releases stored or took.
    "module_utils/_core/old_journals.py": {"docker"},
    "plugin_utils/_input/old_decisions.py": {"cpu_mitigations"},
    "plugin_utils/_input/removed.py": {"seccomp"},
    # The kernel's own words for its parts.
    "module_utils/_system/containers/": {"seccomp"},
    "module_utils/_system/systemd/processes.py": {"seccomp"},
    "module_utils/_system/network/namespaces.py": {"netfilter"},
    "module_utils/_system/netfilter/": {"netfilter"},
    # Compose's labels, whichever engine runs its containers.
    "module_utils/_system/containers/compose_parser.py": {"docker"},
    # The file by which a host knows that it is itself a container.
    "module_utils/_core/machine.py": {"docker"},
}


def words_of(text):
    """Its identifiers and string literals. Comments and docstrings may give examples, and imports have their ranks."""
    for node in ast.walk(tree := ast.parse(text)):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    for node in ast.walk(tree):
        if not isinstance(node, ast.ImportFrom):
            yield from (value for dummy, value in ast.iter_fields(node) if isinstance(value, str))


def named_in(words, names):
    text = " ".join(words).lower()
    return {name for name in names if name in text}


def is_shared(path):
    place = path.relative_to(PLUGINS).parts
    if place[0] != "module_utils":
        return place[0] in ("plugin_utils", "action", "filter", "lookup", "callback")
    is_an_engines = any(name in (*place, path.stem) for name in ENGINE_WORDS)
    return not is_an_engines and (place[1] in ("_core", "_timer", "_system") or place[1:-1] == ("_switches",))


def test_shared_code_names_no_switch_and_no_engine():
    found = {}
    for path in filter(is_shared, FILES):
        place = str(path.relative_to(PLUGINS))
        allowed = {name for start, names in MAY_NAME.items() if place.startswith(start) for name in names}
        found[place] = named_in(words_of(path.read_text()), {*SWITCHES, *ENGINE_WORDS} - allowed)
    for path in (*(ROOT / "playbooks").rglob("*.yml"), *(ROOT / "roles/switch").rglob("*.yml")):
        found[str(path.relative_to(ROOT))] = named_in(
            [str(yaml.safe_load(path.read_text()))], {*SWITCHES, *ENGINE_WORDS}
        )
    assert len(found) > 150
    assert {place: names for place, names in found.items() if names} == {}


def test_the_switches_that_recreate_containers_name_no_engine():
    folders = {switch.plan.__module__.split(".")[-2] for switch in SWITCHES.values() if switch.recreates}
    paths = [path for path in FILES if path.parent.name in folders]
    assert len(paths) > 10
    assert [path.name for path in paths if named_in(words_of(path.read_text()), ENGINE_WORDS)] == []


@pytest.mark.parametrize("name", [engine.name for engine in ENGINES])
def test_only_the_register_and_files_named_for_an_engine_import_its_folder(name):
    outside = [path for path in FILES if name not in (*path.parts, path.stem)]
    knowing = {path.name for path in outside for target in imports_of(path) if target[2:4] == ("containers", name)}
    assert knowing == {"register.py"}


@pytest.mark.parametrize(
    "code",
    ["class DockerLog: pass", "def f(no_docker): pass", "one.netfilter_state", "f'{one} needs Docker'", "f(podman=1)"],
)
def test_a_name_is_found_in_code_and_not_in_prose(code):
    assert named_in(words_of(code), {*SWITCHES, *ENGINE_WORDS})
    assert not named_in(words_of(f'"""{code}"""  # {code}'), {*SWITCHES, *ENGINE_WORDS})
