"""What AWX and Prometheus read of us."""

import json
import os

import ansible_runner
import pytest
import yaml

from tests.lab.debian import SHELF
from tests.support.distribution import ROOT
from tests.support.real_host import INVENTORY, failed_hosts, fails, play, succeeds, words

SECCOMP = {"seccomp_state": "disabled", "hotpath_services": ["api"]}
FOLDER = "/run/node exporter"
PROMTOOL = "/run/promtool/usr/bin/promtool"


@pytest.fixture
def job(tmp_path):
    """As AWX runs one: a playbook of the user's project, a limit, and extra variables."""
    (tmp_path / "project").mkdir()
    hosts = {"all": {"hosts": {"web1": None, "web2": {"hotpath_skip": "seccomp"}, "web3": None, "web99": None}}}
    (tmp_path / "hosts.yml").write_text(yaml.dump(hosts))

    def run(playbook, limit, **variables):
        (tmp_path / "project/job.yml").write_text(f"- import_playbook: hotpath.linux.{playbook}\n")
        inventories = f"-i {INVENTORY} -i {tmp_path}/hosts.yml"
        environment = {name: os.environ[name] for name in ("PATH", "ANSIBLE_COLLECTIONS_PATH")}
        done = ansible_runner.run(
            private_data_dir=str(tmp_path),
            playbook="job.yml",
            cmdline=inventories,
            limit=limit,
            extravars=variables,
            envvars=environment,
            suppress_env_files=True,
        )
        (stats,) = (one["event_data"] for one in done.events if one["event"] == "playbook_on_stats")
        assert not [one["stdout"] for one in done.events if "Did you mean" in one.get("stdout", "")]
        return done.status, stats["artifact_data"]

    return run


def test_a_job_publishes_its_summary_and_needs_only_a_limit(web, job):
    status, artifacts = job("apply", "web1,web2,web99", **SECCOMP, hotpath_max_failed_percent=50)
    summary = artifacts["hotpath_summary"]
    assert (status, summary["playbook"], summary["failed"]) == ("failed", "apply", ["web99"])
    assert summary["outcomes"] == {"pending": ["web1"], "done": ["web2"], "lost": ["web99"]}
    assert (summary["exceptions"], list(summary["notes"])) == ({"seccomp": ["web2"]}, ["web1", "web99"])

    # A workflow hands the artifacts on as variables.
    status, artifacts = job("inspect", "web*", **SECCOMP, **artifacts)
    summary = artifacts["hotpath_summary"]
    assert (status, summary["playbook"], summary["failed"]) == ("successful", "inspect", [])
    assert summary["outcomes"] == {"drifted": ["web1", "web3"], "in order": ["web2"], "unknown": ["web99"]}

    status, artifacts = job("restore", "web1")
    assert (status, artifacts["hotpath_summary"]["outcomes"]) == ("successful", {"done": ["web1"]})


def test_a_tuning_publishes_its_verdicts_and_a_decision_that_apply_takes(web, job):
    load = {"benchmark_url": "http://127.0.0.1:8080/", "benchmark_duration": 1, "benchmark_warmup": 0}
    tuning = {"hotpath_steps": ["netfilter"], "netfilter_state": "nftables", "hotpath_pairs": 2, "hotpath_keep": "all"}
    tuning |= {"hotpath_alternate_seconds": 0, "hotpath_accept": "load_on_server", "hotpath_profile": False}
    status, artifacts = job("tune", "web1", **load, **tuning)
    verdicts = artifacts["hotpath_verdicts"]
    step = verdicts["steps"][0]
    assert (status, verdicts["finished"]) == ("successful", True)
    assert (step["canaries"], step["step"], step["kept"]) == (["web1"], "netfilter", True)
    assert step["gain_percent"]["low"] < step["gain_percent"]["high"]
    status, artifacts = job("inspect", "web1,web3", **verdicts["decision"], hotpath_fail_on_drift=True)
    assert (status, artifacts["hotpath_summary"]["failed"]) == ("failed", ["web3"])


def test_without_a_limit_the_hosts_must_be_named(web):
    assert "or with --limit" in fails(web.play("apply", hotpath_hosts=None, **SECCOMP))


def test_every_warning_names_its_host_and_comes_once(fleet):
    unfiltered = {**SECCOMP, "hotpath_services": ["ssh"], "hotpath_pars": 2}
    printed = words(succeeds(play(fleet[:3], "apply", **unfiltered)))
    assert [printed.count(f"{host}: ssh.service has no seccomp filter") for host in fleet[:3]] == [1, 1, 1]
    assert (printed.count("has no seccomp"), printed.count("hotpath_pars"), "web1: hotpath_pars" in printed) == (
        3,
        1,
        True,
    )


def test_the_progress_callback_prints_a_refusal_once(fleet, tmp_path):
    (tmp_path / "ansible.cfg").write_text("[defaults]\nstdout_callback = hotpath.linux.progress\n")
    printed = fails(play(fleet[:2], "apply", "--check", cwd=tmp_path, netfilter_state="disabled"))
    assert (printed.count("open_firewall"), "Failed, as told above: web" in printed) == (1, True)
    printed = fails(play(fleet[:2], "tune", "--check", cwd=tmp_path, hotpath_steps="netfilter"))
    assert "web1: web1" not in printed


@pytest.fixture
def metrics(web):
    """Inspects the host, and gives the file's samples."""
    web.sh(f"mkdir -p '{FOLDER}'; dpkg-deb -x {SHELF}/prometheus/promtool*.deb /run/promtool")

    def read(**variables):
        succeeds(web.play("inspect", hotpath_textfile_dir=FOLDER, **variables))
        assert web.sh(f"cd '{FOLDER}'; {PROMTOOL} check metrics < hotpath.prom 2>&1; stat -c '%a %n' $(ls -A)") == (
            "644 hotpath.prom"
        )
        return dict(line.split() for line in web.sh(f"grep -v '^#' '{FOLDER}/hotpath.prom'").splitlines())

    return read


def firing(web, samples, alerts, hours=1):
    """promtool's verdict on whether just these of the example's alerts fire, so long after the file was written."""
    samples = {**samples, "hotpath_inspect_timestamp_seconds": 0} if samples else {}
    series = [
        {"series": f'{name.rstrip("}")}{"," if "{" in name else "{"}instance="web1"}}', "values": f"{value}x3000"}
        for name, value in {**samples, 'node_textfile_scrape_error{job="node"}': 0}.items()
    ]
    check = {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": f"{hours}h"}
    check["exp_samples"] = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts]
    test = {"rule_files": ["prometheus_alerts.yml"], "tests": [{"input_series": series, "promql_expr_test": [check]}]}
    web.copy(ROOT / "examples", "/run/promtool", "prometheus_alerts.yml")
    web.write("/run/promtool/test.yml", json.dumps(test))
    return "SUCCESS" in web.sh(f"cd /run/promtool; {PROMTOOL} test rules test.yml")


def test_the_textfile_has_the_state_drift_and_pending_work_and_the_alerts_follow_it(web, metrics):
    def ones(samples):
        return [name.removeprefix("hotpath_switch_") for name in samples if samples[name] == "1" and "seccomp" in name]

    assert ones(metrics()) == ['state{switch="seccomp",state="original"}']
    asked = ['state{switch="seccomp",state="disabled"}', 'asked{switch="seccomp",state="disabled"}']
    succeeds(web.play("apply", **SECCOMP))
    waiting = metrics(**SECCOMP)
    assert ones(waiting) == [*asked, 'drifted{switch="seccomp"}', 'pending{switch="seccomp",work="restart"}']
    assert firing(web, waiting, ["HotpathDrift"])
    web.sh("systemctl restart api")
    well = metrics(**SECCOMP)
    assert (ones(well), firing(web, well, [], hours=24)) == (asked, True)
    assert firing(web, well, ["HotpathNotInspected"], hours=29)
    assert firing(web, {}, ["HotpathNotInspected"], hours=3)
    aged = metrics(**SECCOMP, hotpath_decision={"measured_on": [{"cpu_model": "Other", "kernel": "5.10"}]})
    assert firing(web, aged, ["HotpathDecisionAged"], hours=25)
    web.write("/var/lib/hotpath/netfilter.json", "{")
    damaged = metrics()
    web.sh("rm /var/lib/hotpath/netfilter.json")
    assert firing(web, damaged, ["HotpathJournalUnreadable"])


def test_a_textfile_that_cannot_be_written_fails_that_host_alone_and_no_link_is_followed(fleet, web):
    web.sh("mkdir /run/shared; echo mine > /run/mine; ln -s /run/mine /run/shared/.hotpath.prom.draft")
    web.sh("ln -s /run/mine /run/shared/hotpath.prom")
    done = play(fleet[:2], "inspect", hotpath_textfile_dir="/run/shared")
    assert (failed_hosts(done), "no such folder" in done.stdout, "Next: " in done.stdout) == (["web2"], True, True)
    assert web.sh("cat /run/mine; head -c 6 /run/shared/hotpath.prom") == "mine\n# HELP"


def test_a_change_whose_journal_is_gone_is_drift_and_is_not_called_restored(web):
    succeeds(web.play("apply", **SECCOMP, hotpath_allow_restart=True))
    web.sh("mv /var/lib/hotpath /root/journals")
    for playbook in ("inspect", "restore"):
        assert "no undo journal" in fails(web.play(playbook, hotpath_fail_on_drift=True))
    web.sh("mv /root/journals /var/lib/hotpath")
