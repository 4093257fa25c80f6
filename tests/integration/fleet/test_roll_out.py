import json
import re

import pytest

from tests.support.real_host import ONE_EXEC_A_CALL, outcomes, play, succeeds, tables

LEAVE = {"hotpath_allow_restart": True, "hotpath_health_url": "http://127.0.0.1:8080/", "hotpath_health_retries": 1}
SECCOMP = {"seccomp_state": "disabled", "hotpath_services": ["api"], **LEAVE}
BOTH = {**SECCOMP, "netfilter_state": "nftables"}
DROP_INS = "/etc/systemd/system/api.service.d"
OURS = f"{DROP_INS}/zz-hotpath-seccomp.conf"


def started(host):
    return host.sh("systemctl show api -p InvocationID")


def test_the_third_of_five_fails_its_health_check_and_is_undone_and_the_rest_are_untouched(fleet, picky, balancer):
    picky(fleet[2], f"test ! -e {OURS} || exec sleep infinity")
    before, starts = [host.snapshot() for host in fleet], list(map(started, fleet))
    done = play(fleet, "apply", **BOTH, **balancer.variables)
    assert done.returncode != 0
    assert outcomes(done) == {"done": "web1, web2", "undone": "web3", "untouched": "web4, web5"}
    assert "web3: The health" in done.stdout
    assert balancer.events() == [f"{verb} web{number}" for number in (1, 2, 3) for verb in ("drain", "undrain")]
    assert [host.seccomp_modes() for host in fleet] == [{"0"}, {"0"}, {"2"}, {"2"}, {"2"}]
    assert [bool(host.iptables_rules()) for host in fleet] == [False, False, True, True, True]
    assert [host.snapshot() for host in fleet[2:]] == before[2:]
    assert fleet[2].reaches("http://127.0.0.1:8080/")
    assert list(map(started, fleet[3:])) == starts[3:]

    done = play(fleet, "restore", hotpath_serial=2, **LEAVE, **balancer.variables)
    assert outcomes(done) == {"done": "web1, web2, web3, web4, web5"}
    events = balancer.events()
    assert (set(events[:2]), set(events[2:])) == ({"drain web1", "drain web2"}, {"undrain web1", "undrain web2"})
    assert [host.snapshot() for host in fleet] == before


def test_a_damaged_journal_and_a_pending_restart_fail_the_restore_and_hold_up_nothing_else(fleet):
    pair, damaged = fleet[:2], "/var/lib/hotpath/network_path.json"
    before = [host.snapshot() for host in pair]
    succeeds(play(pair, "apply", hotpath_serial=2, **BOTH))
    pair[0].write(damaged, "{")
    done = play(pair, "restore")
    assert (done.returncode != 0, outcomes(done)) == (True, {"pending": "web2", "failed": "web1"})
    assert [bool(host.iptables_rules()) for host in pair] == [True, True]
    assert pair[1].play("restore").returncode != 0, "its filter is still off"
    done = play(pair, "restore", hotpath_serial=2, **LEAVE)
    assert (done.returncode != 0, outcomes(done)) == (True, {"done": "web2", "failed": "web1"})
    assert [host.seccomp_modes() for host in pair] == [{"2"}, {"2"}]
    pair[0].sh(f"rm {damaged}")
    succeeds(play(pair, "restore"))
    assert [host.snapshot() for host in pair] == before


def test_inspect_takes_one_call_and_an_apply_without_work_two(web):
    def calls(playbook, **variables):
        return succeeds(web.play(playbook, "-vvv", *ONE_EXEC_A_CALL, **variables)).count("SSH: EXEC")

    assert calls("inspect", hotpath_services="api") == 1
    states = {**BOTH, "cpu_mitigations_state": "original", "syscall_audit_state": "original"}
    succeeds(web.play("apply", **states))
    assert calls("apply", **states) == 2
    web.put_back()


def test_only_this_runs_part_is_undone(web, side, picky):
    picky(web, f"test ! -e {OURS} || exec sleep infinity")
    succeeds(web.play("apply", **{**BOTH, "hotpath_services": ["side"]}))
    earlier = [line for line in web.snapshot() if "/var/lib" not in line]
    done = web.play("apply", **{**BOTH, "netfilter_state": "disabled", "hotpath_accept": "open_firewall"})
    assert outcomes(done) == {"undone": "web1"}
    assert [line for line in web.snapshot() if "/var/lib" not in line] == earlier
    assert (web.seccomp_modes("side"), web.seccomp_modes("api")) == ({"0"}, {"2"})


def test_a_restart_that_fails_is_undone(web):
    web.write(f"{DROP_INS}/picky.conf", f"[Service]\nExecStartPre=/usr/bin/test ! -e {OURS}\n")
    web.sh("systemctl daemon-reload")
    assert outcomes(web.play("apply", **{**SECCOMP, "hotpath_health_url": ""})) == {"undone": "web1"}
    assert web.reaches("http://127.0.0.1:8080/")
    web.sh(f"rm -r {DROP_INS}; systemctl daemon-reload")


def test_a_restore_is_taken_back_only_if_it_is_what_broke_the_service(web, picky, balancer):
    picky(web, f"test -e {OURS} || exec sleep infinity")
    succeeds(web.play("apply", **SECCOMP))
    assert outcomes(web.play("restore", **LEAVE)) == {"undone": "web1"}
    assert (web.seccomp_modes(), bool(web.reaches("http://127.0.0.1:8080/"))) == ({"0"}, True)

    broken = {**LEAVE, "hotpath_health_url": "http://127.0.0.1:8080/broken", **balancer.variables}
    done = web.play("restore", **broken)
    assert (outcomes(done), web.seccomp_modes(), balancer.events()) == ({"failed": "web1"}, {"2"}, ["drain web1"])
    assert "Still drained: web1" in done.stdout

    picky(web, "true")
    web.sh("systemctl reset-failed api; systemctl restart api")
    succeeds(web.play("restore", **LEAVE, **balancer.variables))
    assert balancer.events() == ["undrain web1"]


@pytest.mark.parametrize(("seconds", "outcome", "modes"), [(4, "undone", {"2"}), (40, "lost", {"0"})])
def test_a_lost_host_is_undone_if_it_returns_and_stops_the_roll_out(fleet, web, seconds, outcome, modes):
    cut = f"test ! -e {OURS} || {{ systemctl stop ssh; pkill sshd; sleep {seconds}; systemctl start ssh; }}"
    web.write("/root/cut", cut)
    web.write(f"{DROP_INS}/cut.conf", "[Service]\nExecStartPost=+/bin/sh /root/cut\n")
    web.sh("systemctl daemon-reload")
    untouched = fleet[1].snapshot()
    done = play(fleet[:2], "apply", **SECCOMP, hotpath_reconnect_timeout=15)
    assert (done.returncode != 0, outcomes(done)) == (True, {outcome: "web1", "untouched": "web2"})
    assert ("restore -e hotpath_hosts=web1" in done.stdout) == (outcome == "lost")
    web.wait_for_ssh()
    assert (web.seccomp_modes(), fleet[1].snapshot()) == (modes, untouched)
    web.sh(f"rm {DROP_INS}/cut.conf; systemctl daemon-reload")
    succeeds(web.play("restore", **LEAVE))
    web.sh(f"rmdir {DROP_INS}")


def test_a_host_that_never_answers_stops_the_roll_out(web):
    done = play(["web99", web], "apply", **BOTH)
    assert (done.returncode != 0, outcomes(done)) == (True, {"lost": "web99", "untouched": "web1"})
    assert "hotpath.linux.restore" not in done.stdout


@pytest.mark.parametrize("bad", [{"netfilter_confirm_timeout": 2}, {"netfilter_state": False}])
def test_one_hosts_wrong_variable_holds_its_whole_batch_back(fleet, web, tmp_path, bad):
    inventory = {"all": {"hosts": {"web2": bad}, "vars": BOTH}}
    (tmp_path / "hosts.json").write_text(json.dumps(inventory))
    before = fleet[1].snapshot()
    done = play(fleet[:2], "apply", "-i", str(tmp_path / "hosts.json"), hotpath_serial=2)
    assert (done.returncode != 0, outcomes(done), fleet[1].snapshot()) == (True, {"untouched": "web1, web2"}, before)
    assert re.search(r'"web2: .*(confirm_timeout|netfilter_state)', done.stdout)


def test_an_addition_is_taken_back_also_where_no_restart_is_allowed(web, side):
    succeeds(web.play("apply", **{**SECCOMP, "hotpath_services": ["side"]}))
    earlier = web.snapshot()
    assert outcomes(web.play("apply", "--check", **SECCOMP)) == {"would change": "web1"}
    broken = {"hotpath_allow_restart": False, "hotpath_health_url": "http://127.0.0.1:8080/broken"}
    assert (outcomes(web.play("apply", **{**SECCOMP, **broken})), web.snapshot()) == ({"undone": "web1"}, earlier)


def test_a_refusal_comes_before_the_drain_and_the_first_change(web, balancer):
    done = web.play("apply", **SECCOMP, netfilter_state="disabled", **balancer.variables)
    assert (done.returncode != 0, outcomes(done), balancer.events()) == (True, {"untouched": "web1"}, [])
    assert "open_firewall" in done.stdout


def test_a_failed_drain_leaves_the_host_unchanged(web, tmp_path):
    (tmp_path / "drain.yml").write_text("- ansible.builtin.fail: {msg: The balancer says no}\n")
    done = web.play("apply", cwd=tmp_path, **BOTH, hotpath_drain_tasks="drain.yml")
    assert (outcomes(done), "web1: Draining it failed: The balancer says no" in done.stdout) == (
        {"untouched": "web1"},
        True,
    )
    succeeds(web.play("restore", cwd=tmp_path, hotpath_drain_tasks="drain.yml"))


def test_a_decision_skips_other_hardware_unless_that_is_accepted(web):
    machine = web.fact("host")
    series = re.match(r"\d+\.\d+", machine["kernel"])[0]

    def outcome(model, kernel, **more):
        decision = {"version": 1, "measured_on": [{"cpu_model": model, "kernel": kernel}]}
        done = web.play("apply", "--check", hotpath_decision=decision, netfilter_state="nftables", **more)
        assert done.returncode == 0
        return outcomes(done)

    assert outcome(machine["cpu_model"], f"{series}.999-other") == {"would change": "web1"}
    assert outcome("Other", machine["kernel"]) == {"skipped": "web1"}
    assert outcome("Other", machine["kernel"], hotpath_accept="other_hardware") == {"would change": "web1"}


def test_a_host_gives_up_only_what_its_own_list_accepts(web):
    machine = {key: value for key, value in web.fact("host").items() if key in ("cpu_model", "kernel")}
    decision = {"version": 1, "measured_on": [machine], "accepted": {"netfilter": ["open_firewall"]}}
    refused = web.play("apply", hotpath_decision=decision, netfilter_state="disabled")
    assert (outcomes(refused), "open_firewall" in refused.stdout) == ({"untouched": "web1"}, True)
    done = web.play("apply", hotpath_decision=decision, netfilter_state="disabled", hotpath_accept="open_firewall")
    assert (outcomes(done), web.fact("netfilter")["switched"]) == ({"done": "web1"}, "disabled")
    web.put_back()


def test_a_check_reports_drift_and_what_is_pending(fleet, web):
    pair, unasked = fleet[:2], {**BOTH, "hotpath_allow_restart": False}
    assert outcomes(play(pair, "apply", hotpath_serial=2, **unasked)) == {"pending": "web1, web2"}
    succeeds(play(pair, "apply", hotpath_serial=2, **BOTH))
    web.sh(f"rm {OURS}; systemctl daemon-reload; iptables-restore /etc/iptables/rules.v4")
    drifted = web.snapshot()
    done = play(pair, "apply", "--check", "--diff", **BOTH)
    assert (outcomes(done), web.snapshot()) == ({"done": "web2", "drifted": "web1"}, drifted)
    assert f"+++ after: {OURS}" in done.stdout
    assert re.search(r"would .*iptables", done.stdout)
    succeeds(web.play("apply", **BOTH))
    assert (web.exists(OURS), web.iptables_rules()) == (True, [])
    for host in pair:
        host.put_back()


def test_inspect_groups_like_hosts_and_saves_json(fleet, web, tmp_path):
    web.sh("iptables -A INPUT -s 198.18.0.1 -j DROP")
    variables = {"hotpath_services": "api", "netfilter_state": "disabled", "hotpath_inspect_file": "fleet.json"}
    printed = succeeds(play([*fleet, "web99"], "inspect", cwd=tmp_path, **variables))
    web.sh("iptables -D INPUT -s 198.18.0.1 -j DROP")
    alike, lost = tables(printed).values()
    assert list(tables(printed)) == ["web1, web2, web3, and 2 more", "web99"]
    assert re.search(r"api.service filtered .* netfilter iptables-legacy, 7-8 rules \S+ open_firewall", alike)
    assert lost == "unreachable"
    saved = json.loads((tmp_path / "fleet.json").read_text())
    assert [len(group["hosts"]) for group in saved["groups"]] == [5, 1]
    assert saved["hosts"]["web2"]["switches"]["seccomp"]["services"]["api.service"]["filtered"] is True
    assert saved["hosts"]["web99"]["error"]


def test_inspect_without_root_gives_what_it_can_read(fleet):
    fleet[4].sh("useradd -m -p '*' visitor; cp -r /root/.ssh ~visitor/; chown -R visitor ~visitor/.ssh")
    printed = succeeds(fleet[4].play("inspect", ansible_user="visitor", hotpath_services="api"))
    assert re.search(r"api.service filtered .* netfilter unknown", tables(printed)["web5"])
