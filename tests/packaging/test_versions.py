"""galaxy.yml, the changelog and version_added speak of the same releases."""

import re

import yaml

from tools.words import ROOT, numbers


def test_the_latest_release_is_the_same_everywhere_and_all_others_are_in_the_changelog():
    releases = re.findall(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.M)
    files = [*ROOT.glob("plugins/**/*.py"), *ROOT.glob("roles/*/meta/argument_specs.yml")]
    added = {version for path in files for version in re.findall(r"^ *version_added: (.*)", path.read_text(), re.M)}
    assert yaml.safe_load((ROOT / "galaxy.yml").read_text())["version"] == releases[0] == max(added, key=numbers)
    assert added <= set(releases)
