import json

from plugins.module_utils._switches.register import SWITCHES
from tests.support.real_tuning import stored

HOSTS = ("-e", "hotpath_hosts=api_servers")


def test_inspect_changes_nothing_and_sees_every_switch(repository, api):
    repository.play("hotpath.linux.inspect", "-e", "hotpath_inspect_file=fleet.json")
    assert not api.exists("/var/lib/hotpath")
    seen = json.loads((repository.folder / "fleet.json").read_text())["hosts"]["api1"]
    assert (seen["error"], set(seen["switches"])) == (None, set(SWITCHES))
    assert seen["switches"]["seccomp"]["services"]["api.service"]["filtered"]


def test_a_watch_finds_the_service_and_writes_the_forecast(repository, client):
    client.sh("systemd-run --quiet --unit=traffic wrk -t1 -c16 -d1h http://192.0.2.1:8080/")
    try:
        printed = repository.play("hotpath.linux.inspect", *HOSTS, "-e", "hotpath_watch_seconds=5")
    finally:
        client.sh("systemctl stop traffic")
    seen = json.loads((repository.folder / "hotpath-results/forecast.json").read_text())["hosts"]["api1"]
    assert [service["name"] for service in seen["watched"]["services"]] == ["api.service"]
    assert {"netfilter", "seccomp"} <= {change["switch"] for change in seen["forecast"]}
    assert "would save" in printed


def test_tune_and_then_apply_a_decision_that_windows_has_saved(repository, api):
    typed = "hotpath_steps=Seccomp hotpath_pairs=2 hotpath_keep=All hotpath_allow_restart=yes benchmark_clients=load1"
    repository.play("hotpath.linux.tune", *HOSTS, "-e", typed)
    results = repository.folder / "hotpath-results"
    (step,) = stored(repository.folder)[0]["api1"]["steps"]
    assert [sample["requests_per_second"] > 0 for sample in step["samples"]] == [True] * 4
    assert "api1" in (results / "report.html").read_text()
    assert api.seccomp_modes() == {"0"}

    repository.play("hotpath.linux.restore", *HOSTS, "-e", "hotpath_allow_restart=yes")
    assert api.seccomp_modes() == {"2"}
    edited = (results / "decision.yml").read_text().replace("state: disabled", "state: Disabled  # agreed").rstrip()
    (results / "decision.yml").write_text(edited, encoding="utf-8-sig", newline="\r\n")
    repository.play(
        "hotpath.linux.apply", *HOSTS, "-e", "@hotpath-results/decision.yml", "-e", "hotpath_allow_restart=On"
    )
    assert api.seccomp_modes() == {"0"}


def test_apply_names_a_bare_off(repository):
    (repository.folder / "saved.yml").write_text("netfilter_state: off\n")
    assert "bare off" in repository.refusal("hotpath.linux.apply", *HOSTS, "-e", "@saved.yml")
