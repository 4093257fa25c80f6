"""The example for tuned-adm. This file runs last, because the packages stay on the host."""

import pytest

from tests.lab.debian import SHELF
from tests.support.real_host import succeeds
from tests.support.real_tuning import TUNING, example_step, run_example


@pytest.fixture(autouse=True)
def _tuned(api):
    """The profiles set only what is the container's own."""
    for name, backlog in (("plain", 2000), ("roomy", 3000), ("owners", 4000)):
        api.write(f"/etc/tuned/profiles/{name}/tuned.conf", f"[sysctl]\nnet.core.somaxconn={backlog}\n")
    api.write("/etc/tuned/active_profile", "plain\n")
    api.write("/etc/tuned/profile_mode", "manual\n")
    install = "apt-get install -y --no-install-recommends -o Dpkg::Options::=--force-confold"
    api.sh(f"DEBIAN_FRONTEND=noninteractive {install} {SHELF}/tuned/*.deb; systemctl start tuned")
    yield
    api.sh("systemctl disable --now tuned")


def test_a_profile_of_the_real_tuned_is_tried_and_undone(api, tmp_path):
    variables = {**TUNING, "hotpath_steps": [example_step("tuned")], "tuned_profile_to_try": "roomy"}
    for keep, backlog in (("all", "3000"), ("none", "2000")):
        succeeds(api.play("tune", cwd=tmp_path, **variables, hotpath_keep=keep))
        assert api.sh("cat /proc/sys/net/core/somaxconn") == backlog
    assert api.sh("tuned-adm active") == "Current active profile: plain"


def test_the_undo_gives_back_the_owners_latest_choice(api, tmp_path):
    def after(*parts):
        for part in parts:
            succeeds(run_example("tuned", part, tmp_path, tuned_profile_to_try="roomy"))
        return api.sh("cat /etc/tuned/active_profile /etc/tuned/profile_mode").split()

    after("apply")
    api.sh("tuned-adm profile owners")
    assert after("undo") == ["owners", "manual"]
    after("apply")
    api.write("/etc/tuned/recommend.d/00-lab.conf", "[plain]\n")
    api.sh("tuned-adm auto_profile")
    assert after("apply", "apply", "undo") == ["plain", "auto"]
