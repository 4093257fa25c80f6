"""A new user's way through the README and through the manual, in a lab that is started as the manual says."""

import re
import shutil

import pytest
import yaml

from tests.lab import hosts
from tests.support import distribution, real_host
from tests.support.manual import Block
from tests.support.paths import ROOT

LAB = "development.md#try-the-path-in-the-lab"
PATH = ["forecast.md", "measure.md", "roll-out.md", "watch.md", "undo.md"]
# They add to the tuning.yml of measure.md.
PREVIEWS = ["load.md", "steps.md"]
SERVERS = [real_host.RealHost(name) for name in hosts.SERVERS]


def snapshots():
    return [host.snapshot() for host in SERVERS]


def loaded_tables():
    return [host.sh("nft list tables | grep -c hotpath || true") for host in SERVERS]


@pytest.fixture
def before(reader, tmp_path):
    """Puts the reader into a checkout, with nothing installed and servers that have traffic."""
    files = distribution.output("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in (name for name in files.splitlines() if (ROOT / name).is_file()):
        (reader.folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, reader.folder / name)
    reader.collections = tmp_path / "collections"
    real_host.close_connections()
    hosts.down()
    reader.type(reader.take(LAB))
    return snapshots()


def decided(reader):
    return yaml.safe_load((reader.folder / "hotpath-results/decision.yml").read_text())


def is_done(printed):
    return len(re.findall(r"^done +3 +web1, web2, web3$", printed, re.MULTILINE))


@pytest.mark.manual(LAB, "README.md")
def test_the_readme_leads_to_a_forecast_a_verdict_a_roll_out_and_a_restore(reader, before):
    assert "netfilter: nftables" in reader.type(reader.take("README.md")).stdout
    reader.follow(LAB)
    file = reader.folder / "hotpath-results/tuning.yml"
    # This reader permits nothing, and so keeps only the first step, which gives up no protection.
    written = yaml.safe_load(file.read_text())
    edits = {"benchmark_clients": ["load1"], "hotpath_steps": written["hotpath_steps"][:1]}
    file.write_text(yaml.safe_dump(written | edits))
    assert is_done(reader.follow("README.md")) == 2
    assert decided(reader)["netfilter_state"] == "nftables"
    assert snapshots() == before


@pytest.mark.manual(LAB, *PATH, *PREVIEWS)
def test_the_path_gains_and_ends_with_the_host_as_it_was(reader, before):
    assert "netfilter: nftables" in reader.follow("forecast.md")
    reader.follow(LAB)
    preview = reader.follow("measure.md").splitlines()[-1]
    assert "would change" in reader.type(Block("tune", "", 0, "sh", f"{preview}\n")).stdout
    assert decided(reader)["netfilter_state"] == "nftables"
    assert loaded_tables() == ["2", "0", "0"]
    rolled_out = reader.follow("roll-out.md")
    assert (is_done(rolled_out), loaded_tables()) == (1, ["2", "2", "2"])
    assert "web2, web3: netfilter is now nftables" in rolled_out
    assert "No host has drifted" in reader.follow("watch.md")
    assert is_done(reader.follow("undo.md")) == 1
    shutil.copytree(ROOT / "examples/steps", reader.folder, dirs_exist_ok=True)
    for page in PREVIEWS:
        reader.follow(page)
    assert snapshots() == before
