"""Ansible's module validation and antsibull-docs' lint.

Each checks the collection with a faulty module planted in it, and must find those faults and no others. So one run
shows both that the collection is clean and that the tool was looking.
"""

import json
import shutil
import sys
from importlib.resources import files

import pytest
import yaml

from tests.support.distribution import COLLECTION, ROOT, run

# `ansible-test sanity` would download its own pip first.
VALIDATE = files("ansible_test") / "_util/controller/sanity/validate-modules/validate.py"
PLANTED = "plugins/modules/planted.py"


@pytest.fixture(scope="module")
def planted(installed, tmp_path_factory):
    copy = shutil.copytree(installed, tmp_path_factory.mktemp("planted") / COLLECTION)
    module = (copy / "plugins/modules/_health.py").read_text().replace("_health", "planted")
    module = module.replace("OPTIONS = {", 'OPTIONS = {"undocumented": Option("str"),')
    (copy / PLANTED).write_text(module.replace("description:\n", "description:\n  - See O(missing).\n", 1))
    return copy


def validate(collection, plugin_type, folder):
    version = yaml.safe_load((ROOT / "galaxy.yml").read_text())["version"]
    options = ["--arg-spec", "--format=json", "--collection", COLLECTION, "--collection-version", version]
    paths = [path.relative_to(collection) for path in (collection / "plugins" / folder).glob("*.py")]
    command = [sys.executable, VALIDATE, *options, f"--plugin-type={plugin_type}", *paths]
    done = run(*command, cwd=collection, ANSIBLE_COLLECTIONS_PATH=collection.parents[2])
    assert done.stdout.startswith("{"), done.stdout
    reports = json.loads(done.stdout)
    return {path: found for path, report in reports.items() if (found := report["errors"] + report["warnings"])}


def test_validate_modules(planted):
    findings = validate(planted, "module", "modules")
    assert "undocumented-parameter" in [finding["code"] for finding in findings.pop(PLANTED)]
    assert findings == {}
    assert validate(planted, "lookup", "lookup") == {}


def test_the_callbacks_documentation(planted):
    assert validate(planted, "callback", "callback") == {}
    command = ["ansible-doc", "--json", "--type=callback", "hotpath.linux.progress"]
    shown = json.loads(run(*command, ANSIBLE_COLLECTIONS_PATH=planted.parents[2]).stdout)
    assert shown["hotpath.linux.progress"]["doc"]["type"] == "stdout"


def test_antsibull_docs(planted):
    options = ["--plugin-docs", "--validate-collection-refs=self", "--skip-rstcheck"]
    findings = run("antsibull-docs", "lint-collection-docs", *options, planted).stdout.splitlines()
    assert [line for line in findings if not (PLANTED in line and "O(missing)" in line)] == []
    assert findings


def test_every_action_has_a_module_that_documents_it(installed):
    actions = {path.name for path in (installed / "plugins/action").glob("*.py")}
    assert actions
    assert actions <= {path.name for path in (installed / "plugins/modules").glob("*.py")}
