"""The example for tuned-adm. This file runs last, because the packages stay on the host."""

from tests.lab.image import SHELF
from tests.support.real_host import succeeds
from tests.support.real_tuning import TUNING, example_step


def test_a_profile_of_the_real_tuned_is_tried_and_undone(api, tmp_path):
    """The profiles set only what is the container's own."""
    for name, backlog in (("plain", 2000), ("roomy", 3000)):
        api.write(f"/etc/tuned/profiles/{name}/tuned.conf", f"[sysctl]\nnet.core.somaxconn={backlog}\n")
    api.write("/etc/tuned/active_profile", "plain\n")
    api.write("/etc/tuned/profile_mode", "manual\n")
    install = "apt-get install -y --no-install-recommends -o Dpkg::Options::=--force-confold"
    api.sh(f"DEBIAN_FRONTEND=noninteractive {install} {SHELF}/tuned/*.deb; systemctl start tuned")
    variables = {**TUNING, "hotpath_steps": [example_step("tuned")], "tuned_profile_to_try": "roomy"}
    try:
        for keep, backlog in (("none", "2000"), ("all", "3000")):
            succeeds(api.play("tune", cwd=tmp_path, **variables, hotpath_keep=keep))
            assert api.sh("cat /proc/sys/net/core/somaxconn") == backlog
        succeeds(api.play("tune", cwd=tmp_path, **variables, hotpath_keep="none"))
        assert api.sh("tuned-adm active") == "Current active profile: plain"
    finally:
        api.sh("systemctl disable --now tuned")
