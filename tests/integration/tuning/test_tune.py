import pytest

from tests.support.real_host import fails, succeeds
from tests.support.real_tuning import TUNING, stored

pytestmark = pytest.mark.usefixtures("short_blocklist")
DROP_INS = "/etc/systemd/system/api.service.d"
ANSWER_500 = "sed -i 's/return 200/return 500/' /run/api.conf"


@pytest.fixture
def idle(api, client):
    """A service that serves no request, so that its filter cannot matter."""
    unit = "/run/systemd/system/idle.service"
    for host in (api, client):
        host.write(unit, "[Service]\nExecStart=/usr/bin/sleep infinity\nSystemCallFilter=@system-service\n")
        host.sh("systemctl daemon-reload; systemctl start idle")
    yield
    for host in (api, client):
        host.sh(f"systemctl stop idle; rm {unit}; systemctl daemon-reload")


def test_a_step_without_effect_is_undone_and_the_long_blocklist_is_kept(
    long_blocklist, api, api_firewall, idle, undo, tmp_path
):
    began = api.sh("date +%s.%N")
    # seccomp_state is an extra variable here, and must not keep tune from going back.
    variables = {**TUNING, "hotpath_services": "idle", "hotpath_pairs": 5, "seccomp_state": "disabled"}
    # Noise does not double the throughput, and the long blocklist costs several times that.
    variables["hotpath_min_gain_percent"] = 100
    succeeds(api.play("tune", cwd=tmp_path, **variables))
    hosts, decision = stored(tmp_path)
    seccomp, netfilter = hosts["api"]["steps"]
    # No gain of that size is in sight, so it stops at its first look.
    assert (len(seccomp["samples"]), seccomp["kept"]) == (8, False)
    assert (netfilter["verdict"], netfilter["kept"]) == ("faster", True)
    (announced,), total = decision["hotpath_decision"]["gains"], hosts["api"]["total"]
    assert announced["gain_percent"] == pytest.approx(total["gain_percent"], abs=0.06)
    assert (len(total["samples"]), total["gain_percent"]["low"] > 0) == (8, True)
    starts = api.sh(f"journalctl -u idle --since @{began} | grep -c Started")
    assert int(starts) >= 8, "both sides of each pair get a restart"
    assert (decision.pop("hotpath_decision")["rejected"], decision) == (
        ["seccomp"],
        {"netfilter_state": "nftables", "netfilter_untracked_ports": [], "netfilter_block_modules": False},
    )
    assert "netfilter: faster" in (tmp_path / "hotpath-results/report.html").read_text()
    assert (api.seccomp_modes("idle"), api.iptables_rules(), api_firewall()) == ({"2"}, [], "guarded")

    assert "already switched" in fails(api.play("tune", cwd=tmp_path, **TUNING))
    assert stored(tmp_path)[0] == hosts
    succeeds(api.play("restore"))
    roll_out = ("-e", f"@{tmp_path}/hotpath-results/decision.yml")
    succeeds(api.play("apply", *roll_out, **variables))
    assert (api.iptables_rules(), api.seccomp_modes("idle")) == ([], {"2"})


def test_canaries_take_turns_and_are_pooled_and_the_total_is_measured(api, client, idle, undo, tmp_path):
    variables = {**TUNING, "hotpath_services": "idle", "hotpath_keep": "all", "hotpath_hosts": "api,client"}
    # Only like loads are pooled, so each sends its own.
    succeeds(
        api.play("tune", cwd=tmp_path, **variables | {"benchmark_clients": [], "hotpath_accept": "load_on_server"})
    )
    hosts, decision = stored(tmp_path)
    (first, blocklist), (second, no_firewall) = hosts["api"]["steps"], hosts["client"]["steps"]
    assert (first["canaries"], first["gain_percent"]) == (["api", "client"], second["gain_percent"])
    one, other = sorted([sample["at"] for sample in step["samples"]] for step in (first, second))
    assert max(one) < min(other)
    assert (blocklist["kept"], no_firewall["verdict"]) == (True, "nothing to change")
    # They kept different steps, so each has a total of its own.
    for name in ("api", "client"):
        assert (len(hosts[name]["total"]["samples"]), hosts[name]["total"]["canaries"]) == (4, [name])
    assert (decision["seccomp_state"], "netfilter_state" in decision) == ("disabled", False)
    assert (api.seccomp_modes("idle"), client.seccomp_modes("idle"), api.iptables_rules()) == ({"0"}, {"0"}, [])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"hotpath_steps": ["firewall"]}, "'firewall'"),
        ({"benchmark_clients": "client,nobody"}, "nobody"),
        ({"benchmark_clients": []}, "load_on_server"),
        ({"hotpath_health_url": "http://127.0.0.1:8080/broken", "hotpath_health_retries": 1}, "500"),
        ({"hotpath_results_dir": "/dev/null/results"}, "hotpath_results_dir"),
    ],
)
def test_tune_refuses_before_any_change(api, tmp_path, change, cause):
    before = api.snapshot(), api.sh("systemctl show api -p MainPID")
    done = api.play("tune", cwd=tmp_path, **{**TUNING, **change})
    assert done.returncode != 0
    assert cause in done.stdout
    assert "Switch the canary" not in done.stdout
    assert (api.snapshot(), api.sh("systemctl show api -p MainPID")) == before


def test_the_server_under_another_name_is_no_client(api, tmp_path):
    (tmp_path / "alias.yml").write_text("all: {hosts: {twin: {ansible_host: api}}}")
    assert "same machine" in fails(
        api.play("tune", "--check", "-i", str(tmp_path / "alias.yml"), **TUNING | {"benchmark_clients": "twin"})
    )


def test_check_mode_prints_the_plan_and_writes_nothing(api, undo, tmp_path):
    printed = succeeds(api.play("tune", "--check", cwd=tmp_path, **TUNING))
    assert "api, seccomp: 4 samples, with up to 5 restarts of api.service" in printed
    assert "no kernel profile" in printed
    assert (list(tmp_path.iterdir()), api.exists("/var/lib/hotpath")) == ([], False)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("exit 1", "api.service"),
        (ANSWER_500, "answers 500"),
    ],
    ids=["restart", "benchmark"],
)
def test_a_step_that_breaks_the_service_is_undone(api, undo, tmp_path, fault, cause):
    undo.append(f"rm -r {DROP_INS}; systemctl daemon-reload; systemctl reset-failed api; systemctl restart api")
    script = f"cp /etc/nginx/api.conf /run\nif [ -e {DROP_INS}/zz-hotpath-seccomp.conf ]; then {fault}; fi\n"
    api.write(f"{DROP_INS}/prepare.sh", script)
    start = f"ExecStartPre=+/bin/sh {DROP_INS}/prepare.sh\nExecStart=\nExecStart=/usr/sbin/nginx -c /run/api.conf\n"
    api.write(f"{DROP_INS}/picky.conf", f"[Service]\n{start}")
    api.sh("systemctl daemon-reload; systemctl reset-failed api; systemctl restart api")
    before = api.snapshot()
    done = api.play("tune", cwd=tmp_path, **TUNING)
    assert done.returncode != 0
    assert "was undone" in done.stdout, done.stdout[-5000:]
    failed, unreached = stored(tmp_path)[0]["api"]["steps"]
    assert (failed["verdict"], failed["kept"], unreached["samples"]) == ("invalid", False, [])
    assert cause in failed["reason"]
    assert (api.snapshot(), api.seccomp_modes()) == (before, {"2"})
    assert api.reaches("http://127.0.0.1:8080/", seconds=5)


def test_every_refusal_is_named_at_once_and_before_any_change(api, tmp_path):
    before = api.snapshot(), api.sh("systemctl show api -p MainPID")
    faulty = {"hotpath_steps": "cpu_mitigations,seccomp,netfilter", "hotpath_allow_restart": "no"}
    faulty |= {"netfilter_state": "disabled", "benchmark_url": "http://192.0.2.1:8080/moved"}
    printed = fails(api.play("tune", cwd=tmp_path, **TUNING | faulty))
    causes = ["redirect", "boot loader", "hotpath_allow_restart=true", "open_firewall"]
    assert ([cause for cause in causes if cause in printed], "Switch the canary" in printed) == (causes, False)
    assert (api.snapshot(), api.sh("systemctl show api -p MainPID")) == before
