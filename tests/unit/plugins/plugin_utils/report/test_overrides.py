"""The Compose override comes and goes with the decision."""

from dataclasses import replace

import yaml

from plugins.plugin_utils._report import files
from plugins.plugin_utils._tune.log import results
from tests.support.tunings import Tuning, each_pays, sampling

NAME = "compose.hotpath.shop.yml"
KEYS = {"network_mode": "host", "ports": None, "extra_hosts": ['a"$HOME\n<b>:127.0.0.1']}


def written(folder, rate):
    standing = results.read(Tuning(api=sampling("seccomp")).run(rate).stored).standing
    steps = standing.canaries["api"].plan.steps
    steps[0] = replace(steps[0], compose_overrides={"seccomp": {"shop": {"app": KEYS}}})
    files.write(folder, files.texts_of(standing, folder, 100))
    return " ".join(files.summary(standing, folder)), (folder / "report.html").read_text()


def test_a_kept_step_has_its_override_in_the_folder_the_summary_and_the_report(tmp_path):
    summary, page = written(tmp_path, each_pays)
    read = yaml.safe_load((tmp_path / NAME).read_text().replace("ports: !reset []", "ports: reset"))
    assert read == {"services": {"app": KEYS | {"ports": "reset", "extra_hosts": ['a"$$HOME\n<b>:127.0.0.1']}}}
    assert (NAME in summary, NAME in page, "&lt;b&gt;:127" in page) == (True, True, True)


def test_a_later_decision_without_the_step_takes_it_away(tmp_path):
    written(tmp_path, each_pays)
    summary, page = written(tmp_path, lambda *_: 1000)
    assert ((tmp_path / NAME).exists(), NAME in summary + page) == (False, False)
