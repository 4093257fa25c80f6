"""What keeps a roll-out from saying "done" falsely, or from running on a slip of the keyboard."""

import json

import pytest

from tests.support.real_host import fails, outcomes, play, succeeds, words

SECCOMP = {"seccomp_state": "disabled", "hotpath_services": ["api"], "hotpath_allow_restart": True}
DROP_INS = "/etc/systemd/system/api.service.d"
OURS = f"{DROP_INS}/zz-hotpath-seccomp.conf"


@pytest.mark.parametrize(("status", "restart"), [(0, "no"), (1, "always")])
def test_a_service_that_exits_a_moment_after_its_restart_is_undone(web, picky, status, restart):
    picky(web, f"test ! -e {OURS} || {{ sleep 1; exit {status}; }}")
    web.write(f"{DROP_INS}/restart.conf", f"[Unit]\nStartLimitIntervalSec=0\n[Service]\nRestart={restart}\n")
    web.sh("systemctl daemon-reload")
    done = web.play("apply", **SECCOMP)
    assert (outcomes(done), "api.service" in done.stdout) == ({"undone": "web1"}, True)
    assert (web.seccomp_modes(), bool(web.reaches("http://127.0.0.1:8080/"))) == ({"2"}, True)


def test_a_redirect_to_another_page_is_not_health(web):
    done = web.play("apply", **SECCOMP, hotpath_health_url="http://127.0.0.1:8080/moved", hotpath_health_retries=0)
    assert (outcomes(done), "redirect" in done.stdout) == ({"undone": "web1"}, True)


def test_a_services_own_certificate_can_be_accepted_and_the_urls_token_stays_secret(web):
    server = "listen 127.0.0.1:8443 ssl; ssl_certificate /run/tls.pem; ssl_certificate_key /run/tls.pem; return 200;"
    web.write("/run/tls.conf", f"pid /run/tls.pid; events {{}} http {{ access_log off; server {{ {server} }} }}")
    web.sh("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=api -keyout /run/tls.pem -out /run/tls.pem 2>&1")
    web.sh("systemd-run --unit=tls -p Type=forking nginx -c /run/tls.conf 2>&1")
    asked = {**SECCOMP, "netfilter_state": "nftables", "hotpath_health_retries": 0}
    asked["hotpath_health_url"] = "https://127.0.0.1:8443/health?token=s3cret"
    refused = web.play("apply", "-vvv", **asked)
    assert (outcomes(refused), "hotpath_health_validate_certs=false" in refused.stdout) == ({"undone": "web1"}, True)
    accepted = web.play("apply", "-vvv", **asked, hotpath_health_validate_certs=False)
    assert outcomes(accepted) == {"done": "web1"}
    assert "s3cret" not in refused.stdout + accepted.stdout + web.sh("journalctl --since=-10min")
    assert web.infra.run("grep -r s3cret /var/lib/hotpath /run/hotpath*").stdout == ""
    web.put_back()
    web.sh("systemctl stop tls")


def test_a_name_that_is_nearly_ours_gets_a_warning_and_stops_the_run_if_it_is_a_safeguard(web):
    slips = {"hotpath_healthcheck_url": "http://127.0.0.1:8080/", "hotpath_drain_task": "x.yml", "hotpath_owner": "me"}
    assert "hotpath_pairs" in " ".join(succeeds(web.play("apply", "--check", **SECCOMP, hotpath_pars=2)).split())
    done = web.play("apply", **SECCOMP, **slips)
    assert outcomes(done) == {"untouched": "web1"}
    printed = " ".join(done.stdout.split())
    assert ("hotpath_health_url" in printed, "hotpath_drain_tasks" in printed) == (True, True)
    assert "hotpath_owner" not in printed


@pytest.mark.parametrize("playbook", ["inspect", "tune", "apply", "restore"])
def test_a_pattern_that_matches_nothing_is_an_error(web, playbook):
    assert "no host" in fails(web.play(playbook, hotpath_hosts="wbe1"))


def test_a_batch_size_that_is_no_number_is_named(web):
    done = web.play("apply", **SECCOMP, hotpath_serial="two")
    assert (done.returncode != 0, "Traceback" in done.stdout, "Unexpected" in done.stdout) == (True, False, False)
    assert "hotpath_serial must" in words(done.stdout)


def test_a_host_whose_variable_is_wrong_has_the_reason_in_the_summary(web):
    done = web.play("apply", **SECCOMP, hotpath_health_retries="often")
    assert (done.returncode != 0, outcomes(done)) == (True, {"untouched": "web1"})
    assert '"web1: hotpath_health_retries' in done.stdout


def test_drain_tasks_may_use_our_roles(web, balancer, tmp_path):
    role = {"include_role": {"name": "hotpath.linux.netfilter"}}
    (tmp_path / "own.yml").write_text(json.dumps([role, {"include_tasks": balancer.variables["hotpath_drain_tasks"]}]))
    variables = {**SECCOMP, **balancer.variables, "hotpath_drain_tasks": str(tmp_path / "own.yml")}
    assert (outcomes(web.play("apply", **variables)), balancer.events()) == (
        {"done": "web1"},
        ["drain web1", "undrain web1"],
    )
    web.put_back()


def test_a_balancer_that_does_not_answer_stops_the_roll_out_before_the_change(fleet, web, tmp_path):
    (tmp_path / "drain.yml").write_text("- {ping: , delegate_to: web99, when: inventory_hostname == 'web1'}\n")
    done = play(fleet[:3], "apply", cwd=tmp_path, **SECCOMP, hotpath_drain_tasks="drain.yml", hotpath_serial=2)
    assert (done.returncode != 0, outcomes(done)) == (True, {"done": "web2", "lost": "web1", "untouched": "web3"})
    assert web.seccomp_modes() == {"2"}
    (tmp_path / "undrain.yml").write_text("- debug:\n")
    succeeds(play(fleet[:2], "restore", cwd=tmp_path, hotpath_allow_restart=True, hotpath_undrain_tasks="undrain.yml"))
