"""The confirmation, over real SSH that passes the firewall under test."""

import json
import re
import subprocess

import pytest
import yaml

from tests.firewall_trials import kill_the_controller, ssh_that, timers, wait_until
from tests.lab.hosts import SSH_CONFIG
from tests.lab.network import namespace
from tests.real_host import INVENTORY, ansible

OPEN = {"state": "disabled", "accept": "open_firewall"}
IMPATIENT = ("-e", "ansible_ssh_timeout=2")
BROKEN = "http://127.0.0.1:8080/broken"
SECOND_ADDRESS = "192.0.2.3"


def new_ssh_gets_in():
    argv = ["ssh", "-F", SSH_CONFIG, "-o", "ConnectTimeout=3", "api", "true"]
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0


def journal(api):
    return api.sh("cat /var/lib/hotpath/netfilter.json")


def test_losing_the_nat_that_ssh_comes_through_is_reverted(api, api_firewall, undo, every_rule):
    undo.append("rm /etc/ssh/sshd_config.d/port.conf; systemctl reload ssh")
    api.sh("iptables -I INPUT -p tcp --dport 2222 -j ACCEPT")
    api.write("/etc/ssh/sshd_config.d/port.conf", "Port 2222\n")
    api.sh("iptables -t nat -A PREROUTING -p tcp --dport 22 -j REDIRECT --to-ports 2222; systemctl reload ssh")
    wait_until(new_ssh_gets_in)
    before = api.snapshot(), every_rule()
    result = api.module("netfilter", *IMPATIENT, state="disabled", accept="open_firewall,lost_nat", confirm_timeout=5)
    assert result["failed"]
    # Without NAT the open connection breaks too, before or after the module has answered.
    assert re.search("not confirmed.* the host revert", result["msg"])
    wait_until(lambda: new_ssh_gets_in() and not timers(api), seconds=30)
    # The next test must not inherit the broken connection.
    ansible("ansible", "api", "-m", "meta", "-a", "reset_connection")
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
        result = api.module("netfilter", *IMPATIENT, state=state, confirm_timeout=5)
        assert new_ssh_gets_in()
    finally:
        ansible("ansible", "api", "-m", "meta", "-a", "reset_connection")
        client.sh(f"ip address delete {SECOND_ADDRESS}/32 dev eth0")
    assert result["failed"]
    assert "so the host reverted it" in result["msg"]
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
    assert (preview["changes"][0].startswith("revert the unconfirmed"), preview["earlier_state"]) == (True, None)
    assert "add open_firewall" in api.module("netfilter", "--check", state="disabled")["msg"]
    result = api.switch("netfilter", state="nftables")
    assert "was never confirmed" in result["printed"]
    assert (result["after"]["unconfirmed"], timers(api), api_firewall()) == (False, "", "guarded")
    assert len(api.switch("netfilter", state="original")["after"]["iptables"]) == 2


def test_a_confirmation_that_comes_too_late_keeps_nothing(api, tmp_path):
    before = api.snapshot()
    result = api.module("netfilter", *ssh_that(tmp_path, "sleep 6"), state="nftables", confirm_timeout=5)
    assert "so the host reverted it" in result["msg"]
    assert (api.snapshot(), timers(api)) == (before, "")


def test_a_timer_that_is_due_does_not_revert_what_is_being_confirmed(api, api_firewall, undo, tmp_path):
    """The confirmation holds the lock while the timer runs out, because reading the firewall takes that long."""
    undo.append("rm /usr/local/sbin/nft")
    slow = '#!/bin/sh\nif rm /run/slow 2>/dev/null; then sleep 9; fi\nexec /usr/sbin/nft "$@"\n'
    api.write("/usr/local/sbin/nft", slow)
    api.sh("chmod +x /usr/local/sbin/nft")
    flags = ssh_that(tmp_path, f"ssh -F {SSH_CONFIG} api touch /run/slow </dev/null")
    api.switch("netfilter", *flags, state="nftables", confirm_timeout=8)
    assert not api.exists("/run/slow")
    assert (timers(api), api.iptables_rules(), api_firewall()) == ("", [], "guarded")
    assert not api.fact("netfilter")["drifted"]


def test_a_connection_that_was_not_renewed_proves_nothing(api, tmp_path):
    before = api.snapshot()
    result = api.module("netfilter", *ssh_that(tmp_path, "exit 0"), state="nftables")
    assert "No new SSH connection could be proven" in result["msg"]
    assert (api.snapshot(), timers(api)) == (before, "")


def test_a_failed_health_check_reverts_but_never_keeps_the_firewall_from_coming_back(api, api_firewall):
    assert "Status code was 500" in api.refusal("netfilter", **OPEN, health_url=BROKEN, health_retries=1)
    shared = ("-e", f"hotpath_health_url={BROKEN} hotpath_health_retries=0")
    assert "The change was undone" in api.module("netfilter", *shared, **OPEN)["msg"]
    api.switch("netfilter", **OPEN, health_url="http://127.0.0.1:8080/")
    assert "failed before the change too" in api.switch("netfilter", *shared, state="original")["printed"]
    assert api_firewall() == "guarded"


@pytest.mark.parametrize(
    "variables",
    [
        {"ansible_user": "operator1", "ansible_become": True, "ansible_pipelining": False},
        {"ansible_ssh_args": "-o ControlMaster=no"},
    ],
    ids=["sudo without pipelining", "no shared connection"],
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
    """The local connection, with an interpreter that lives in the lab host."""
    interpreter = tmp_path / "python"
    interpreter.write_text(f"#!/bin/sh\nexec ssh -F {SSH_CONFIG} api python3\n")
    interpreter.chmod(0o755)
    local = {"ansible_connection": "local", "ansible_python_interpreter": str(interpreter)}
    result = api.switch("netfilter", "-e", json.dumps(local), state="nftables")
    assert "This connection is not SSH" in result["printed"]
    assert (api.iptables_rules(), timers(api)) == ([], "")


def test_a_call_that_changes_nothing_is_one_remote_call(api):
    changing = api.switch("netfilter", "--diff", state="nftables")
    assert "+table ip hotpath {" in changing["printed"]
    done = ansible("ansible", "api", "-vvv", "-m", "hotpath.linux.netfilter", "-a", "state=nftables")
    assert (done.returncode, done.stdout.count("SSH: EXEC")) == (0, 1)


def test_a_port_that_only_outsiders_lose_is_found_by_the_check_from_outside(api, client):
    api.sh("iptables -t nat -A PREROUTING -p tcp --dport 80 -j REDIRECT --to-ports 8080")
    checks = {"health_url": "http://127.0.0.1:8080/", "external_health_url": "http://192.0.2.1/", "health_retries": 0}

    def from_outside(state):
        options = json.dumps({"state": state, "accept": "open_firewall,lost_nat", **checks})
        argv = ["ansible", "-i", INVENTORY, "api", "-m", "hotpath.linux.netfilter", "-a", options]
        outside = ["nsenter", f"--net=/run/netns/{namespace('client')}"]
        return subprocess.run([*outside, *argv], stdin=subprocess.DEVNULL, capture_output=True, text=True)

    assert from_outside("nftables").returncode == 0
    before = api.snapshot()
    assert "The health check from the controller failed: No answer" in from_outside("disabled").stdout
    assert (api.snapshot(), timers(api), client.reaches("http://192.0.2.1/")) == (before, "", {"http://192.0.2.1/"})
    checks["external_health_url"] += "broken"
    done = from_outside("original")
    assert (done.returncode, "The firewall is back, but" in done.stderr) == (0, True)


def test_the_role_hands_its_timeout_and_health_check_on(api, tmp_path):
    role = {"role": "hotpath.linux.netfilter", "netfilter_state": "nftables", "netfilter_confirm_timeout": 5}
    variables = {"port": 8080, "hotpath_health_url": "http://127.0.0.1:{{ port }}/broken"}
    play = {"hosts": "api", "gather_facts": False, "vars": variables, "roles": [role]}
    (tmp_path / "site.yml").write_text(yaml.safe_dump([play]))
    before = api.snapshot()
    assert "Status code was 500" in ansible("ansible-playbook", str(tmp_path / "site.yml")).stdout
    assert api.snapshot() == before
