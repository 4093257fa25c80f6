"""What an installation holds. The suite `outsider` runs both kinds."""

import json
import re

from tests.support import distribution

FOLDERS = {"docs", "examples", "meta", "playbooks", "plugins", "roles"}
FILES = {"CHANGELOG.md", "COPYING", "README.md"}
MANIFESTS = {"FILES.json", "MANIFEST.json"}


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name not in MANIFESTS]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_the_archive_holds_the_product_and_nothing_else(installed):
    assert {path.name for path in installed.iterdir()} == FOLDERS | FILES | MANIFESTS
    product = {f"{name}/{path}" for name in FOLDERS for path in contents(distribution.ROOT / name)}
    assert set(contents(installed)) == FILES | {path for path in product if "__pycache__" not in path}


def test_it_needs_no_other_collection(installed):
    assert json.loads((installed / "MANIFEST.json").read_text())["collection_info"]["dependencies"] == {}


def test_a_git_url_installs_the_same_files(installed, tmp_path):
    assert contents(distribution.install(distribution.git_url(tmp_path), tmp_path)) == contents(installed)


def test_the_manuals_links_stay_inside_the_installation(installed):
    links = [
        page.parent / target
        for page in installed.rglob("*.md")
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    ]
    assert links
    assert [str(link) for link in links if not link.exists()] == []
