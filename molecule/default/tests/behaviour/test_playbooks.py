import json
import re

import pytest
import yaml

from tests.real_host import ansible

TUNING = {
    "hotpath_services": "api",
    "hotpath_steps": "seccomp,netfilter",
    "hotpath_allow_restart": "yes",
    "hotpath_pairs": 2,
    "benchmark_url": "http://192.0.2.1:8080/",
    "benchmark_clients": "client",
    "benchmark_duration": 1,
    "benchmark_warmup": 0,
    "benchmark_threads": 1,
}


def succeeds(done):
    assert done.returncode == 0, done.stdout[-5000:]
    assert "DEPRECATION" not in done.stdout
    return done.stdout


def stored(folder):
    results = json.loads((folder / "hotpath-results/results.json").read_text())
    return results["hosts"], yaml.safe_load((folder / "hotpath-results/decision.yml").read_text())


def test_inspect_has_a_row_for_each_host_and_changes_nothing(api, undo):
    # The virtual machine is not running in this scenario.
    lines = succeeds(api.play("inspect", hotpath_hosts="all", hotpath_services=["api"])).splitlines()
    rows = {line.split()[0].strip('"'): line for line in lines if "  " in line.strip() and line.strip()[0] == '"'}
    assert "api.service filtered" in rows["api"]
    assert "iptables-legacy, 10007 rules" in rows["api"]
    assert "none" in rows["client"]
    assert rows["vm"].count("unknown") == 6


def test_tune_then_apply_then_restore(api, api_firewall, undo, tmp_path):
    as_found = api.snapshot()
    # seccomp_state is an extra variable here, and must not keep tune from going back.
    variables = {**TUNING, "hotpath_pairs": 5, "hotpath_min_gain_percent": 60, "seccomp_state": "disabled"}
    printed = succeeds(api.play("tune", cwd=tmp_path, **variables))
    assert f"Report: {tmp_path}/hotpath-results/report.html" in printed
    hosts, decision = stored(tmp_path)
    seccomp, netfilter = hosts["api"]["steps"]
    assert [sample["side"] for sample in netfilter["samples"]][:4] == ["before", "after", "after", "before"]
    assert (seccomp["kept"], netfilter["kept"], netfilter["verdict"]) == (False, True, "faster")
    assert len(re.findall(r"Restart the services\] \**\nchanged", printed)) >= 10, (
        "both sides of each pair get a restart"
    )
    assert {key: value for key, value in decision.items() if key != "hotpath_decision"} == {
        "netfilter_state": "nftables"
    }
    assert "netfilter: faster" in (tmp_path / "hotpath-results/report.html").read_text()
    assert (api.seccomp_modes(), api.iptables_rules(), api_firewall()) == ({"2"}, [], "guarded")

    assert "netfilter is already switched" in api.play("tune", cwd=tmp_path, **TUNING).stdout
    succeeds(api.play("restore"))
    assert api.snapshot() == as_found

    roll_out = ("-e", f"@{tmp_path}/hotpath-results/decision.yml")
    assert "changed=1 " in succeeds(api.play("apply", *roll_out, "--check"))
    assert api.snapshot() == as_found
    succeeds(api.play("apply", *roll_out, **variables))
    assert (api.iptables_rules(), api.seccomp_modes()) == ([], {"2"})
    assert "changed=0 " in succeeds(api.play("apply", *roll_out))


def test_a_step_is_decided_by_all_canaries(api, undo, tmp_path):
    variables = {**TUNING, "hotpath_steps": ["netfilter"], "hotpath_keep": "all", "hotpath_hosts": "api,client"}
    succeeds(api.play("tune", cwd=tmp_path, **variables))
    hosts, decision = stored(tmp_path)
    assert hosts["api"]["steps"][0]["kept"]
    assert hosts["client"]["steps"][0]["verdict"] == "nothing to change"
    assert "netfilter_state" not in decision


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"hotpath_steps": ["netfilter", "seccomp"], "hotpath_allow_restart": "no"}, "hotpath_allow_restart=true"),
        ({"hotpath_steps": ["netfilter", "cpu_mitigations"]}, "boot loader"),
        ({"hotpath_steps": ["firewall"]}, "'firewall' in hotpath_steps is not one of"),
        ({"benchmark_url": "http://192.0.2.1:8080/moved"}, "a redirect"),
        ({"benchmark_clients": ["client", "api"]}, "More than one host in benchmark_clients"),
    ],
)
def test_tune_refuses_before_any_change(api, tmp_path, change, cause):
    before = api.snapshot(), api.sh("systemctl show api -p MainPID")
    done = api.play("tune", cwd=tmp_path, **{**TUNING, **change})
    assert done.returncode != 0
    assert cause in done.stdout
    assert "Measure]" not in done.stdout
    assert (api.snapshot(), api.sh("systemctl show api -p MainPID")) == before


def test_a_step_that_breaks_the_service_is_undone(api, undo, tmp_path):
    folder = "/etc/systemd/system/api.service.d"
    undo.append(f"rm -r {folder}; systemctl daemon-reload")
    api.write(f"{folder}/picky.conf", f"[Service]\nExecStartPre=/usr/bin/test ! -e {folder}/zz-hotpath-seccomp.conf\n")
    api.sh("systemctl daemon-reload")
    before = api.snapshot()
    done = api.play("tune", cwd=tmp_path, **TUNING)
    assert done.returncode != 0
    (step,) = stored(tmp_path)[0]["api"]["steps"]
    assert (step["verdict"], step["kept"]) == ("invalid", False)
    assert "api.service" in step["reason"]
    assert api.snapshot() == before
    assert api.seccomp_modes() == {"2"}
    assert api.reaches("http://127.0.0.1:8080/")


def test_apply_plans_every_switch_before_it_changes_one(api):
    before = api.snapshot()
    done = api.play("apply", seccomp_state="disabled", hotpath_services=["api"], netfilter_state="disabled")
    assert done.returncode != 0
    assert "open_firewall" in done.stdout
    assert api.snapshot() == before


def test_a_failed_health_check_stops_the_roll_out(api, undo):
    health = {"hotpath_health_url": "http://127.0.0.1:8080/broken", "hotpath_health_retries": 1}
    done = api.play("apply", hotpath_hosts="api,client", netfilter_state="nftables", **health)
    assert done.returncode != 0
    assert "Status code was 500" in done.stdout
    assert "[client]" not in done.stdout


def test_only_inspect_runs_without_named_hosts():
    for playbook in ("tune", "apply", "restore"):
        done = ansible("ansible-playbook", f"hotpath.linux.{playbook}")
        assert done.returncode != 0
        assert "hotpath_hosts=PATTERN" in done.stdout


def test_a_role_respects_the_check_mode_keyword(api, tmp_path):
    before = api.snapshot(), api.sh("systemctl show api -p MainPID")
    role = {"role": "hotpath.linux.seccomp", "seccomp_state": "disabled", "seccomp_services": ["api"]}
    play = {"hosts": "api", "gather_facts": False, "check_mode": True, "roles": [role]}
    (tmp_path / "site.yml").write_text(yaml.safe_dump([play]))
    printed = succeeds(ansible("ansible-playbook", str(tmp_path / "site.yml"), "-e", "hotpath_allow_restart=true"))
    assert "changed=1 " in printed
    assert (api.snapshot(), api.sh("systemctl show api -p MainPID")) == before
