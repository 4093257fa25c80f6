"""The plugins' documentation, beyond what `make sanity` checks."""

import json
import shutil

import pytest

from tests.support.distribution import COLLECTION, run

PLANTED = "plugins/modules/planted.py"


@pytest.fixture(scope="module")
def planted(installed, tmp_path_factory):
    """With one faulty module, so that a run shows both that the rest is clean and that the tool was looking."""
    copy = shutil.copytree(installed, tmp_path_factory.mktemp("planted") / COLLECTION)
    module = (copy / "plugins/modules/_health.py").read_text().replace("_health", "planted")
    (copy / PLANTED).write_text(module.replace("description:\n", "description:\n  - See O(missing).\n", 1))
    return copy


def test_the_callbacks_documentation(planted):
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
