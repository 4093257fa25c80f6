"""Some suite runs each of the manual's blocks, and every reference to a page leads there."""

import ast
import re

import pytest

from plugins.module_utils._switches.register import SWITCHES
from tests.support import distribution, manual
from tests.support.paths import ROOT

SOURCES = ["galaxy.yml", "examples", "molecule", "playbooks", "plugins", "roles", "tests", "tools"]
PROSE = [ROOT / "CHANGELOG.md", *manual.PAGES]


def claims():
    """Each test with the marker `manual`, its suite, and the places that it names."""
    for path in sorted(ROOT.glob("tests/integration/*/test_*.py")):
        if "pytest.mark.manual" not in (source := path.read_text()):
            continue
        statements = ast.parse(source).body
        constants = {}
        for one in (one for one in statements if isinstance(one, ast.Assign)):
            if isinstance(one.value, ast.Constant | ast.List):
                constants[one.targets[0].id] = one.value
        for test in (one for one in statements if isinstance(one, ast.FunctionDef)):
            for mark in (one for one in test.decorator_list if ast.unparse(one).startswith("pytest.mark.manual(")):
                yield test, path.parent.name, [place for one in mark.args for place in strings(one, constants)]


def strings(node, constants):
    if isinstance(node, ast.Constant):
        return [node.value]
    inner = [constants[node.id]] if isinstance(node, ast.Name) else getattr(node, "elts", None) or [node.value]
    return [text for one in inner for text in strings(one, constants)]


def test_some_suite_runs_every_block():
    taken = {block for *dummy, places in claims() for place in places for block in manual.typed_at(place)}
    left = [f"{block} under #{block.heading}" for block in manual.of_kind("typed") if block not in taken]
    assert left == [], "tests/support/manual.py says how a test takes a block on"


def test_each_test_that_takes_a_block_on_has_a_reader_and_is_run():
    targets = distribution.output("make", "--no-print-directory", "list-long", cwd=ROOT).split()
    for test, suite, places in claims():
        assert "reader" in [one.arg for one in test.args.args], test.name
        assert f"test-{suite.replace('_', '-')}" in targets
        assert [place for place in places if not manual.typed_at(place)] == []


def test_no_command_passes_for_output():
    commands = r"(?m)^(\$ |sudo |make |ansible|systemctl |docker )"
    assert [str(block) for block in manual.of_kind("output") if re.search(commands, block.text)] == []


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("```sh\nsudo make demo\nls\n```\n", "typed"),
        ("```\nls\n```\n", "typed"),
        ("1. Then:\n\n   ~~~ini\n   [defaults]\n   ~~~\n", "typed"),
        ("```yaml\n# mine.yml\na: 1\n```\n", "typed"),
        ("```yaml\na: 1\n```\n", "fragment"),
    ],
)
def test_a_new_block_is_noticed_in_any_form(text, kind):
    (block,) = manual.blocks_of("new.md", f"## A `new` one\n\n{text}")
    assert (block.heading, block.kind) == ("a-new-one", kind)


def test_make_knows_every_target_that_the_manual_names():
    typed = [line for block in manual.of_kind("make") for line in block.text.splitlines()]
    named = [one for page in manual.PAGES for one in re.findall(r"`((?:sudo )?make [\w-]+)`", page.read_text())]
    assert typed
    for words in {tuple(line.partition("#")[0].removeprefix("sudo ").split()) for line in typed + named}:
        distribution.output("make", "--dry-run", *words[1:], cwd=ROOT)


def leads_somewhere(folder, target):
    name, dummy, anchor = target.partition("#")
    return (folder / name).exists() and (not anchor or anchor in manual.anchors((folder / name).read_text()))


def test_every_link_leads_to_a_page_and_a_heading():
    links = [(page, one) for page in PROSE for one in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text())]
    broken = [
        f"{page.name}: {target}"
        for page, target in links
        if not leads_somewhere(page.parent, page.name + target if target.startswith("#") else target)
    ]
    assert links
    assert broken == []


def test_every_page_that_the_code_names_exists():
    pattern = r"(^|[^/[:alnum:]])docs/[[:alnum:]_-]+\.[a-z]+(#[[:alnum:]_-]+)?"
    found = distribution.output("git", "grep", "--untracked", "-hIoE", pattern, "--", *SOURCES, cwd=ROOT)
    named = set(re.findall(r"docs/\S+", found))
    assert named
    assert [target for target in named if not leads_somewhere(ROOT, target)] == []


@pytest.mark.parametrize("name", SWITCHES)
def test_a_switchs_page_has_the_heading_that_messages_name(name):
    assert "undoing-it-by-hand" in manual.anchors((ROOT / f"docs/{name}.md").read_text())


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(docs/([^)#]+)", (ROOT / "README.md").read_text()))
    assert {page.name for page in manual.PAGES} - linked == {"README.md"}
