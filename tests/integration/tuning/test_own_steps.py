"""Steps of the user's own, with the examples that we ship."""

import pytest

from tests.support.real_host import fails, succeeds
from tests.support.real_tuning import (
    TUNING,
    example_step,
    run_example,
    stored,
    tuning_in_background,
    until_sampled_with,
)

SETTING = "/run/api.d/trial.conf"


def trying(text, **more):
    setting = {"setting_service": "api", "setting_file": SETTING, "setting_text": text}
    return {**TUNING, "hotpath_steps": [example_step("setting")], **setting, **more}


@pytest.fixture
def page(api, undo):
    """The API serves 4,011 bytes at /page, and reads further settings from a folder."""
    api.sh("cp -p /etc/nginx/api.conf /root/api.conf; head -c 4011 /dev/zero > /run/page")
    added = "include /run/api.d/*.conf; location = /page { root /run; }"
    api.sh(f"sed -i 's|listen 8080;|& {added}|' /etc/nginx/api.conf; systemctl reset-failed api; systemctl restart api")
    undo.append("rm -rf /run/api.d; cp -p /root/api.conf /etc/nginx; systemctl reset-failed api; systemctl restart api")
    return "http://192.0.2.1:8080/page"


def test_a_kept_step_is_in_the_decision_which_outlasts_a_tuning_that_only_measures(api, page, tmp_path):
    folder, files = tmp_path / "hotpath-results", {key: example_step("setting")[key] for key in ("apply", "undo")}
    succeeds(api.play("tune", cwd=tmp_path, **trying("tcp_nodelay off;", hotpath_keep="all")))
    hosts, decision = stored(tmp_path)
    assert sorted(one["side"] for one in hosts["api"]["steps"][0]["samples"]) == ["after", "after", "before", "before"]
    assert (decision["hotpath_decision"]["own_steps"], api.exists(SETTING)) == ({"setting": files}, True)
    assert "step setting" in succeeds(api.play("apply", "-e", f"@{folder}/decision.yml"))
    assert (files["undo"] in succeeds(api.play("restore", cwd=tmp_path)), api.exists(SETTING)) == (True, True)

    decided = (folder / "decision.yml").read_text()
    load = {"benchmark_rate": 300, "hotpath_objective": "cpu", "hotpath_keep": "none", "benchmark_duration": 2}
    assert "before CPU" in succeeds(api.play("tune", cwd=tmp_path, **trying("tcp_nodelay off;", **load)))
    assert (folder / "decision.yml").read_text() == decided
    kept = [sorted(path.name for path in one.iterdir()) for one in sorted(folder.iterdir()) if one.is_dir()]
    assert kept == [["decision.yml", "report.html", "results.json"], ["report.html", "results.json"]]
    samples = stored(tmp_path)[0]["api"]["steps"][0]["samples"]
    assert [sample["requests_per_second"] for sample in samples] == pytest.approx([300] * 4, rel=0.1)
    for sample in samples:
        busy_cpus = sample["server_cpu"]["microseconds_per_request"] * sample["requests_per_second"] / 1e6
        # A few percent. The lab's other containers, and Ansible, are not the server's.
        assert 0 < busy_cpus < 0.2


@pytest.mark.parametrize(
    ("text", "more", "cause"),
    [
        (f"return 200 '{'x' * 47}';", {}, "47 bytes"),
        ("return 503;", {"hotpath_health_url": "http://127.0.0.1:8080/", "hotpath_health_retries": 0}, "503"),
        ("not a directive;", {}, "api.service"),
    ],
    ids=["a short error with status 200", "the health check", "a service that dies"],
)
def test_a_step_that_breaks_the_service_is_invalid_and_undone(api, page, tmp_path, text, more, cause):
    done = api.play("tune", cwd=tmp_path, **trying(text, benchmark_url=page, benchmark_startup_timeout=3, **more))
    (failed,) = stored(tmp_path)[0]["api"]["steps"]
    assert (done.returncode != 0, failed["verdict"], failed["kept"]) == (True, "invalid", False)
    assert cause in failed["reason"]
    assert ("was undone" in done.stdout, api.exists(SETTING)) == (True, False)
    assert api.sh("curl -sf http://127.0.0.1:8080/page | wc -c") == "4011"


def test_an_answer_of_the_same_size_that_says_something_else_is_invalid_and_a_varying_one_is_not(api, page, tmp_path):
    def answering(body):
        fields = '"id": "$request_id", "time": $msec, "worker": $pid, "second": "$time_iso8601"'
        return f"return 200 '{{{fields}, {body}}}';"

    # nginx takes the first of two, and reads the files in the order of their names.
    api.write("/run/api.d/usual.conf", answering('"allowed": true, "reason": ""'))
    api.sh("systemctl restart api")
    variables = {"hotpath_pairs": 4, "hotpath_keep": "none"}
    succeeds(api.play("tune", cwd=tmp_path, **trying("tcp_nodelay off;", **variables)))
    done = api.play("tune", cwd=tmp_path, **trying(answering('"error": "no database is up"'), **variables))
    api.sh("rm /run/api.d/usual.conf")
    (failed,) = stored(tmp_path)[0]["api"]["steps"]
    assert (done.returncode != 0, failed["verdict"], api.exists(SETTING)) == (True, "invalid", False)
    assert "$.allowed" in failed["reason"]


def test_the_example_neither_overwrites_nor_deletes_a_file_that_exists(api, page, tmp_path):
    api.write(SETTING, "gzip off;")
    done = api.play("tune", cwd=tmp_path, **trying("tcp_nodelay off;", hotpath_keep="none"))
    assert api.sh("ls -A /run/api.d; cat /run/api.d/* || true").splitlines() == ["trial.conf", "gzip off;"]
    assert "in setting_file" in fails(done)


def test_the_example_shows_its_text_to_nobody_and_keeps_an_edit(api, page, tmp_path):
    def run(part, text="# hidden-text"):
        return run_example("setting", part, tmp_path, "--diff", "-vvv", **trying(text))

    succeeds(run("apply", "gzip on;"))
    printed = succeeds(run("apply")) + api.sh("journalctl -o export --since -5min")
    assert ("hidden-text" in printed, api.sh(f"stat -c %a {SETTING}; cat {SETTING}")) == (False, "600\n# hidden-text")
    api.write(SETTING, "gzip off;")
    assert "delete /run/api.d/.trial.conf.tried" in run("undo").stdout
    api.sh("rm /run/api.d/.trial.conf.tried")
    succeeds(run("undo"))
    assert api.sh(f"cat {SETTING}") == "gzip off;"


def test_a_killed_tuning_undoes_the_step_and_resumes(api, page, tmp_path):
    variables = trying("tcp_nodelay off;", hotpath_keep="none")
    with tuning_in_background(tmp_path, variables) as run:
        until_sampled_with(run)
    assert "Resuming" in succeeds(api.play("tune", cwd=tmp_path, **variables))
    assert (len(stored(tmp_path)[0]["api"]["steps"][0]["samples"]), api.exists(SETTING)) == (4, False)
