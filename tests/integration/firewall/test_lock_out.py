"""The confirmation, over real SSH that passes the firewall under test."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.lab.hosts import SSH_CONFIG
from tests.support.firewall_trials import before_the_confirmation, kill_the_controller, on, ssh_that, timers, wait_until
from tests.support.real_host import (
    ONE_EXEC_A_CALL,
    ansible,
    close_connections,
    fails,
    outcomes,
    succeeds,
    words,
)

OPEN = {"state": "disabled", "accept": "open_firewall"}
EGRESS = (Path(__file__).parents[3] / "tests/cases/iptables/egress-drop.rules").read_text()
EGRESS = EGRESS.replace("-A INPUT -i", "-A INPUT -s 198.18.0.4 -j DROP\n-A INPUT -i")
ONLY_SEEN = EGRESS.replace("-A INPUT -i", "-A INPUT -p tcp ! --syn -m conntrack --ctstate NEW -j DROP\n-A INPUT -i")
BROKEN = "http://127.0.0.1:8080/broken"
SECOND_ADDRESS = "192.0.2.3"


def new_ssh_gets_in():
    argv = ["ssh", "-F", SSH_CONFIG, "-o", "ConnectTimeout=3", "api", "true"]
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode == 0


def journal(api):
    return api.sh("cat /var/lib/hotpath/netfilter.json")


def test_losing_the_nat_that_ssh_comes_through_is_reverted(api, api_firewall, undo, every_rule):
    undo.append("rm /etc/ssh/sshd_config.d/port.conf; systemctl reload ssh")
    api.sh("iptables -I INPUT -p tcp --dport 2222 -j ACCEPT")
    api.write("/etc/ssh/sshd_config.d/port.conf", "Port 2222\n")
    api.sh("iptables -t nat -A PREROUTING -p tcp --dport 22 -j REDIRECT --to-ports 2222; systemctl reload ssh")
    wait_until(new_ssh_gets_in)
    before = api.snapshot(), every_rule()
    result = api.module("netfilter", state="disabled", accept="open_firewall,lost_nat", confirm_timeout=5)
    assert (result["reverted"], "iptables-legacy rules" in result["msg"]) == (True, True)
    api.switch("overhead_facts")
    assert (api.snapshot(), every_rule(), timers(api), api_firewall()) == (*before, "", "guarded")


@pytest.mark.parametrize(
    ("state", "only"), [("nftables", "--syn"), ("iptables_nft", "--syn"), ("original", "--syn"), ("original", "")]
)
def test_rules_that_cut_ssh_are_reverted(api, client, api_firewall, state, only):
    """The operator comes from an address that the rules shut out. With --syn, the open connection still works."""
    api.sh(f"iptables -I INPUT -s {SECOND_ADDRESS} -p tcp --dport 22 {only} -j DROP")
    api.switch("netfilter", **OPEN)
    before = api.snapshot(), journal(api)
    client.sh(f"ip address add {SECOND_ADDRESS}/32 dev eth0; ip route add 192.0.2.1 dev eth0 src {SECOND_ADDRESS}")
    try:
        assert not ansible("ansible", "api", "-m", "meta", "-a", "reset_connection").returncode
        result = api.module("netfilter", state=state, accept="unsaved_rules", confirm_timeout=5)
        assert new_ssh_gets_in()
    finally:
        ansible("ansible", "api", "-m", "meta", "-a", "reset_connection")
        client.sh(f"ip address delete {SECOND_ADDRESS}/32 dev eth0")
    assert (result["reverted"], "no firewall" in result["msg"]) == (True, True)
    assert (api.snapshot(), journal(api), timers(api), api_firewall()) == (*before, "", "open")


@pytest.mark.parametrize("start", ["original", "nftables", "iptables_nft"])
def test_a_killed_controller_leaves_the_old_firewall(api, api_firewall, tmp_path, start):
    api.switch("netfilter", state=start)
    before = api.snapshot(), api.sh("nft --stateless list ruleset")
    kill_the_controller(api, tmp_path, **OPEN, confirm_timeout=8)
    assert api_firewall() == "open"
    # The timer must not start over, nor get lost.
    api.sh("systemctl daemon-reload")
    wait_until(lambda: not timers(api), seconds=20)
    assert (api.snapshot(), api_firewall()) == (before[0], "guarded")
    assert sorted(api.sh("nft --stateless list ruleset").splitlines()) == sorted(before[1].splitlines())
    assert not api.fact("netfilter")["drifted"]


def test_nothing_is_persisted_in_the_window_and_a_new_run_takes_over(api, api_firewall, tmp_path):
    files = [line for line in api.snapshot() if "/etc" in line]
    kill_the_controller(api, tmp_path, state="nftables", confirm_timeout=600)
    assert api.iptables_rules() == []
    assert [line for line in api.snapshot() if "/etc" in line] == files
    fact = api.fact("netfilter")
    assert (fact["unconfirmed"], fact["switched"]) == (True, None)
    preview = api.switch("netfilter", "--check", state="nftables")
    assert preview["changes"][0].startswith("revert")
    assert "open_firewall" in api.module("netfilter", "--check", state="disabled")["msg"]
    result = api.switch("netfilter", state="nftables")
    assert "never confirmed" in result["printed"]
    assert (result["after"]["unconfirmed"], timers(api), api_firewall()) == (False, "", "guarded")
    assert len(api.switch("netfilter", state="original")["after"]["iptables"]) == 2


def test_a_confirmation_that_comes_too_late_keeps_nothing(api, tmp_path):
    before = api.snapshot()
    result = api.module("netfilter", *ssh_that(tmp_path, "sleep 6"), state="nftables", confirm_timeout=5)
    assert result["reverted"]
    assert (api.snapshot(), timers(api)) == (before, "")


def test_a_timer_that_is_due_does_not_revert_what_is_being_confirmed(api, api_firewall, wrap, tmp_path):
    """The confirmation holds the lock while the timer runs out, because reading the firewall takes that long."""
    wrap("nft", 'if rm /run/slow 2>/dev/null; then sleep 9; fi; real "$@"')
    flags = before_the_confirmation(tmp_path, "touch /run/slow")
    api.switch("netfilter", *flags, state="nftables", confirm_timeout=8)
    assert not api.exists("/run/slow")
    assert (timers(api), api.iptables_rules(), api_firewall()) == ("", [], "guarded")
    assert not api.fact("netfilter")["drifted"]


def test_a_connection_that_was_not_renewed_proves_nothing(api, tmp_path):
    before = api.snapshot()
    result = api.module("netfilter", *ssh_that(tmp_path, "exit 0"), state="nftables")
    assert (result["reverted"], "SSH connection" in result["msg"]) == (True, True)
    assert (api.snapshot(), timers(api)) == (before, "")


def test_a_failed_health_check_reverts_but_never_keeps_the_firewall_from_coming_back(api, api_firewall):
    assert "500" in api.reversal("netfilter", **OPEN, health_url=BROKEN, health_retries=1)
    shared = ("-e", f"hotpath_health_url={BROKEN} hotpath_health_retries=0")
    assert api.module("netfilter", *shared, **OPEN)["reverted"]
    api.switch("netfilter", **OPEN, health_url="http://127.0.0.1:8080/")
    assert "health check" in api.switch("netfilter", *shared, state="original")["warned"]
    assert api_firewall() == "guarded"


@pytest.mark.parametrize(
    "variables",
    [
        {"ansible_user": "operator1", "ansible_become": True},
        {"ansible_user": "operator1", "ansible_become": True, "ansible_pipelining": True},
        {"ansible_ssh_args": "-o ControlMaster=no"},
    ],
    ids=["sudo", "sudo with pipelining", "no shared connection"],
)
def test_other_ways_to_log_in(api, undo, variables):
    undo.append("rm -rf /run/operator1 /etc/sudoers.d/operator1; cp -a /root/accounts/. /etc/")
    api.sh("""
        mkdir -p /root/accounts; cp -a /etc/passwd /etc/shadow /root/accounts/
        echo operator1:x:4000:65534::/run/operator1:/bin/sh >> /etc/passwd; echo 'operator1:*:::::::' >> /etc/shadow
        mkdir /run/operator1; cp -r /root/.ssh /run/operator1/; chown -R operator1 /run/operator1
        echo 'operator1 ALL=NOPASSWD: ALL' > /etc/sudoers.d/operator1
    """)
    result = api.switch("netfilter", "-e", json.dumps(variables), state="nftables")
    assert (result["changed"], result["before"]["translated"], result["after"]["iptables"]) == (True, [], {})
    assert "not SSH" not in result["printed"]
    assert api.sh("ls /run/operator1/.ansible/tmp 2>/dev/null || true") == ""


def test_a_connection_that_is_not_ssh_is_confirmed_with_a_warning(api, tmp_path):
    """The local connection, with a shell that lives in the lab host."""
    shell = tmp_path / "sh"
    shell.write_text(f'#!/bin/bash\nexec ssh -F {SSH_CONFIG} api "${{2//$0//bin/sh}}"\n')
    shell.chmod(0o755)
    local = {"ansible_connection": "local", "ansible_shell_executable": str(shell), "ansible_pipelining": True}
    # Only the lab host has this interpreter, so the module can run nowhere else.
    local["ansible_python_interpreter"] = "/run/lab-host-python"
    api.sh("ln -sf /usr/bin/python3 /run/lab-host-python")
    result = api.switch("netfilter", "-e", json.dumps(local), state="nftables")
    assert "not SSH" in result["printed"]
    assert (api.iptables_rules(), timers(api)) == ([], "")


def test_a_call_that_changes_nothing_is_one_remote_call(api):
    changing = api.switch("netfilter", "--diff", state="nftables")
    assert "+table ip hotpath {" in changing["printed"]
    done = ansible("ansible", "api", "-vvv", *ONE_EXEC_A_CALL, "-m", "hotpath.linux.netfilter", "-a", "state=nftables")
    assert (done.returncode, done.stdout.count("SSH: EXEC")) == (0, 1)


def test_a_port_that_only_outsiders_lose_is_found_by_the_check_from_outside(api, client):
    api.sh("iptables -t nat -A PREROUTING -p tcp --dport 80 -j REDIRECT --to-ports 8080; netfilter-persistent save")
    checks = {"health_url": "http://127.0.0.1:8080/", "external_health_url": "http://192.0.2.1/", "health_retries": 0}

    def from_outside(state):
        options = json.dumps({"state": state, "accept": "open_firewall,lost_nat", **checks})
        return ansible("ansible", "api", "-m", "hotpath.linux.netfilter", "-a", options, origin="client")

    assert from_outside("nftables").returncode == 0
    before = api.snapshot()
    assert "the controller" in fails(from_outside("disabled"))
    assert (api.snapshot(), timers(api), client.reaches("http://192.0.2.1/")) == (before, "", {"http://192.0.2.1/"})
    checks["external_health_url"] += "broken"
    done = from_outside("original")
    assert ("the controller" in words(succeeds(done)), api.exists("/var/lib/hotpath")) == (True, False)


def test_a_port_that_answered_from_outside_is_not_closed_unasked_though_no_url_is_named(api, client, firewall):
    """The redirect from port 81 goes with the firewall, and an edit of the saved file drops the API's own port."""
    redirect = "*nat\n-A PREROUTING -p tcp --dport 81 -j REDIRECT --to-ports 8080\nCOMMIT\n"
    firewall(api.sh("cat /etc/iptables/rules.v4") + "\n" + redirect)
    visits = {"http://192.0.2.1:81/", "http://192.0.2.1:8080/"}

    def apply(state, accept="open_firewall,lost_nat"):
        return api.play("apply", origin="client", netfilter_state=state, hotpath_accept=accept)

    done = apply("disabled")
    assert (outcomes(done), client.reaches(*visits)) == ({"undone": "api"}, visits)
    assert "port 81 " in done.stdout
    succeeds(apply("nftables"))
    api.sh("sed -i s/22,8080/22,8081/ /etc/iptables/rules.v4")
    done = apply("nftables")
    assert (done.returncode != 0, "closed_ports" in done.stdout, client.reaches(*visits)) == (True, True, visits)
    succeeds(apply("nftables", "closed_ports"))
    assert client.reaches(*visits) == set()


def test_the_role_hands_its_timeout_and_health_check_on(api, tmp_path):
    role = {"role": "hotpath.linux.netfilter", "netfilter_state": "nftables"}
    variables = {"port": 8080, "hotpath_health_url": "http://127.0.0.1:{{ port }}/broken", "hotpath_health_retries": 0}
    play = {"hosts": "api", "gather_facts": False, "vars": variables, "roles": [role]}
    (tmp_path / "site.yml").write_text(yaml.safe_dump([play]))
    before, run = api.snapshot(), ("ansible-playbook", str(tmp_path / "site.yml"))
    assert "confirm_timeout must" in fails(ansible(*run, "-e", "netfilter_confirm_timeout=2"))
    assert "was 500" in fails(ansible(*run))
    assert api.snapshot() == before


@pytest.mark.parametrize(
    ("rules", "way"),
    [(ONLY_SEEN, "restore"), (ONLY_SEEN, "nftables"), (EGRESS, "iptables_nft"), (ONLY_SEEN, "no timer")],
    ids=["restore", "nftables", "iptables_nft", "no timer"],
)
def test_a_firewall_comes_back_over_a_connection_that_it_never_saw(api, api_firewall, firewall, rules, way):
    firewall(rules)
    close_connections()
    api.switch("netfilter", **OPEN)
    close_connections()
    api.sh("conntrack -F")
    if way == "restore":
        done = api.play("restore", netfilter_confirm_timeout=15, hotpath_health_url="http://127.0.0.1:8080/")
        assert (done.returncode, outcomes(done)) == (0, {"done": "api"})
    else:
        options = {"state": "original", "confirm_timeout": 0} if way == "no timer" else {"state": way}
        printed = api.switch("netfilter", **{"confirm_timeout": 15, **options})["printed"]
        assert ("will hang" in printed) == (rules == ONLY_SEEN)
    close_connections()
    assert (timers(api), api_firewall()) == ("", "guarded")


@pytest.mark.parametrize("fault", ["health check", "read-only disk"])
def test_a_revert_that_cuts_the_connection_is_still_reported(api, api_firewall, firewall, undo, fault):
    firewall(ONLY_SEEN)
    close_connections()
    before, options = api.snapshot(), {"health_url": BROKEN, "health_retries": 0} if fault == "health check" else {}
    if fault == "read-only disk":
        undo.append("umount /etc")
        api.sh("mount --bind /etc /etc; mount -o remount,bind,ro /etc")
    result = api.module("netfilter", **OPEN, **options)
    assert (result["reverted"], "iptables-legacy rules (7)" in result["msg"]) == (True, True)
    api.switch("overhead_facts")
    close_connections()
    assert (api.snapshot(), timers(api), api_firewall()) == (before, "", "guarded")


def test_tune_puts_an_egress_firewall_back(api, api_firewall, firewall, tmp_path):
    firewall(ONLY_SEEN)
    close_connections()
    before = api.snapshot()
    load = {"benchmark_url": "http://127.0.0.1:8080/", "benchmark_duration": 1, "benchmark_warmup": 0}
    step = {"hotpath_steps": ["netfilter"], "netfilter_state": "disabled", "hotpath_accept": "open_firewall"}
    succeeds(
        api.play(
            "tune", cwd=tmp_path, hotpath_pairs=2, hotpath_alternate_seconds=20, hotpath_keep="none", **step, **load
        )
    )
    close_connections()
    assert (api.snapshot(), api_firewall()) == (before, "guarded")


def test_a_host_that_stays_silent_ends_the_run_after_the_margin(api, client, tmp_path):
    """The run would otherwise hang, and the test's limit end it."""
    silence = "iptables -I OUTPUT -d 192.0.2.1 -p tcp --dport 22 -j DROP"
    flags = ssh_that(tmp_path, f"! mkdir {tmp_path}/once 2>/dev/null || {on('client', silence)}")
    try:
        result = api.module("netfilter", *flags, **OPEN, confirm_timeout=5)
    finally:
        client.sh("iptables -F OUTPUT")
    assert ("5 seconds" in result["msg"], "iptables-legacy rules (6)" in result["msg"]) == (True, True)
    assert (timers(api), len(api.iptables_rules())) == ("", 10)


def test_a_timer_that_is_killed_comes_back_and_reverts(api, api_firewall, tmp_path):
    before = api.snapshot()
    kill_the_controller(api, tmp_path, **OPEN, confirm_timeout=8)
    api.sh("pkill -KILL python")
    wait_until(lambda: not timers(api), seconds=30)
    assert (api.snapshot(), api_firewall()) == (before, "guarded")


def test_a_timer_that_dies_in_the_middle_of_the_change_reverts_that_part(api, api_firewall, wrap):
    once = '[ -n "$INVOCATION_ID" ] && [ "$1" = ip6tables-save ] && mkdir /run/died 2>/dev/null'
    wrap("xtables-legacy-multi", f'if {once}; then kill -KILL $PPID; fi; real "$@"')
    assert "memory" in api.reversal("netfilter", state="nftables")
    api.sh("rmdir /run/died")
    assert (timers(api), api_firewall()) == ("", "guarded")


def test_a_revert_that_fails_says_so_and_goes_on_once_the_cause_is_mended(api, api_firewall, wrap, tmp_path):
    wrap("xtables-legacy-multi", 'case $1 in *-restore) test ! -e /run/broken || exit 1;; esac; real "$@"')
    flags = before_the_confirmation(tmp_path, "touch /run/broken")
    message = api.module("netfilter", *flags, **OPEN, health_url=BROKEN, health_retries=0)["msg"]
    again = api.module("netfilter", state="original")["msg"]
    api.sh("rm /run/broken")
    assert all("revert failed" in one and "no firewall" in one for one in (message, again))
    wait_until(lambda: not timers(api), seconds=30)
    assert api_firewall() == "guarded"


def test_the_timer_hands_nft_no_pipe(api, api_firewall, wrap, tmp_path):
    """Under SELinux, an nft that a service starts may not open one."""
    wrap("nft", 'case "$INVOCATION_ID $*" in ?*" -f -"|?*/dev/stdin) exit 1;; esac; real "$@"')
    api.switch("netfilter", state="nftables")
    kill_the_controller(api, tmp_path, **OPEN, confirm_timeout=5)
    wait_until(lambda: not timers(api), seconds=20)
    assert api_firewall() == "guarded"


@pytest.mark.parametrize("playbook", [None, "apply"])
def test_a_module_that_is_killed_names_memory(api, wrap, playbook):
    wrap("xtables-legacy-multi", "kill -KILL $PPID")
    done = api.play(playbook, netfilter_state="nftables").stdout if playbook else api.refusal("netfilter", **OPEN)
    assert "memory" in done


def test_a_load_that_cannot_work_leaves_nothing_to_revert(api, api_firewall, wrap):
    api.switch("netfilter", state="nftables")
    wrap("xtables-legacy-multi", 'case $1 in *-restore) echo no such table >&2; exit 1;; esac; real "$@"')
    assert "no such table" in api.reversal("netfilter", state="original")
    assert (timers(api), api_firewall()) == ("", "guarded")


def test_a_full_run_does_not_hold_the_revert_up(api, api_firewall, tmp_path):
    api.switch("netfilter", state="nftables")
    kill_the_controller(api, tmp_path, **OPEN, confirm_timeout=8)
    size = api.sh("findmnt -bno SIZE /run")
    api.sh("mount -o remount,size=$(($(findmnt -bno USED /run) + 1000000)) /run; ! cat /dev/zero > /run/ballast")
    try:
        wait_until(lambda: api_firewall() == "guarded", seconds=30)
    finally:
        api.sh(f"rm /run/ballast; mount -o remount,size={size} /run")


def test_a_reboot_in_the_window_leaves_the_old_firewall(api, api_firewall, tmp_path):
    before = api.snapshot()
    kill_the_controller(api, tmp_path, **OPEN, confirm_timeout=600)
    assert api_firewall() == "open"
    api.reboot()
    assert (api.snapshot(), api_firewall(), timers(api)) == (before, "guarded", "")
    assert api.fact("netfilter")["switched"] is None
