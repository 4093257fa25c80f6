"""A marker is planted as a secret, and then looked for wherever text ends up."""

import json
import stat

import pytest

from tests.support.real_host import ansible, outcomes, succeeds
from tests.support.real_tuning import TUNING

MARKER = "planted-7f3a"
# From a file, since the controller's own command line and Ansible's echo of it are the user's choice.
FAILS = {"ansible.builtin.shell": "echo {{ planted }}; echo {{ planted }} >&2; false", "name": "Log in"}
PRINTS = {"ansible.builtin.debug": {"msg": "{{ planted }}"}, "no_log": True}
HIDDEN = {
    "task": [PRINTS, FAILS | {"no_log": True}],
    "block": [
        {"block": [{"ansible.builtin.fail": {"msg": "{{ planted }}"}, "name": "Log in"}], "no_log": "{{ true }}"}
    ],
    "loop": [FAILS | {"no_log": True, "loop": ["{{ planted }}"]}],
}


def write(folder, **files):
    for name, content in (files | {"secrets": {"planted": MARKER}}).items():
        (folder / f"{name}.yml").write_text(json.dumps(content))


def on_the_host(api):
    stored = "grep -rhsa -e planted-7f3[a] /var/log /var/lib/hotpath /run/hotpath* /tmp /root || true"
    return api.sh(f"journalctl -o export --since -10min | grep -a planted-7f3[a] || true; {stored}")


def test_a_failed_step_with_no_log_leaves_its_output_nowhere(api, undo, tmp_path):
    write(tmp_path, on=HIDDEN["task"], off=[PRINTS])
    steps = [{"name": "mine", "apply": "on.yml", "undo": "off.yml"}]
    variables = TUNING | {"hotpath_steps": steps, "hotpath_profile": False}
    done = api.play("tune", "-vvv", "-e", "@secrets.yml", cwd=tmp_path, **variables)
    files = [path for path in (tmp_path / "hotpath-results").rglob("*") if path.is_file()]
    places = {"console": done.stdout, "host": on_the_host(api)} | {str(path): path.read_text() for path in files}
    assert [place for place, text in places.items() if MARKER in text] == []
    assert done.returncode != 0
    assert "Log in" in (tmp_path / "hotpath-results/report.html").read_text()
    modes = [stat.S_IMODE(path.stat().st_mode) for path in files if path.name != "decision.yml"]
    assert modes == [0o600] * 4


@pytest.mark.parametrize("kind", ["block", "loop"])
def test_a_failed_drain_with_no_log_leaves_its_output_nowhere(api, undo, tmp_path, kind):
    write(tmp_path, drain=HIDDEN[kind])
    variables = {"seccomp_state": "disabled", "hotpath_services": "api", "hotpath_allow_restart": True}
    variables |= {"hotpath_hosts": "api", "hotpath_drain_tasks": "drain.yml"}
    undo.append("rm -f /var/lib/hotpath.drained")
    if kind == "loop":
        done = api.play("apply", "-vvv", "-e", "@secrets.yml", cwd=tmp_path, **variables)
        assert outcomes(done) == {"untouched": "api"}
    else:
        (tmp_path / "ansible.cfg").write_text("[defaults]\nstdout_callback = hotpath.linux.progress\n")
        given = ("-e", "@secrets.yml", "-e", json.dumps(variables))
        done = ansible("ansible-playbook", "hotpath.linux.apply", *given, cwd=tmp_path)
    assert MARKER not in done.stdout + on_the_host(api)
    assert "'Log in'" in done.stdout


def test_a_whole_tuning_leaves_the_secrets_of_its_load_and_its_health_checks_nowhere(api, client, undo, tmp_path):
    secrets = {
        "hotpath_health_url": f"http://me:{MARKER}@127.0.0.1:8080/?token={MARKER}",
        "benchmark_url": f"http://192.0.2.1:8080/?key={MARKER}",
        "benchmark_headers": {"Authorization": MARKER},
        "hotpath_accept": ["unverified_server"],
    }
    write(tmp_path, vault=secrets)
    variables = TUNING | {"hotpath_steps": [["seccomp", "netfilter"]], "hotpath_profile": False, "hotpath_keep": "all"}
    printed = succeeds(api.play("tune", "-vvv", "-e", "@vault.yml", cwd=tmp_path, **variables))
    stored = "".join(path.read_text() for path in (tmp_path / "hotpath-results").rglob("*") if path.is_file())
    places = {"console": printed, "results": stored, "server": on_the_host(api), "client": on_the_host(client)}
    assert [place for place, text in places.items() if MARKER in text] == []
