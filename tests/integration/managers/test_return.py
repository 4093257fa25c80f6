"""A manager's return ends only when it protects the host, now and at the next boot, with what its owner changed."""

import json
from dataclasses import replace

import pytest

from plugins.module_utils._core import journal
from tests.support import managers
from tests.support.firewall_trials import wait_until
from tests.support.managers import RISKS, everything, rules
from tests.support.real_host import close_connections

pytestmark = pytest.mark.usefixtures("bare")
OFF = {"state": "disabled", "accept": RISKS}
JOURNAL, COPY = "/var/lib/hotpath/netfilter.json", "/var/lib/hotpath/earlier-rules.nft"
BROKEN = {"health_url": "http://127.0.0.1:8080/broken", "health_retries": 0}
API, HIDDEN = "http://192.0.2.1:8080/", "http://192.0.2.1:9090/"


def unfinished(api):
    result = api.module("netfilter", state="original")
    assert (result["failed"], api.exists(JOURNAL)) == (True, True), result["printed"]
    return result["msg"]


def test_a_stock_nftables_conf_ends_nothing_until_the_advice_is_followed(api, api_firewall):
    api.sh("cp /etc/nftables.conf /root/stock.conf")
    managers.nftables(api)
    found = rules(api)
    api.switch("netfilter", **OFF)
    api.sh("cp /root/stock.conf /etc/nftables.conf")
    done = api.play("restore")
    assert (done.returncode != 0, api.exists(JOURNAL), api_firewall()) == (True, True, "guarded"), done.stdout
    assert COPY in done.stdout
    api.reboot()
    assert api.fact("netfilter")["drifted"]
    assert "unguarded_boot" in unfinished(api)
    assert (rules(api), api_firewall()) == (found, "guarded")

    api.sh(f"cat {COPY} >> /etc/nftables.conf")
    api.switch("netfilter", state="original")
    api.reboot()
    assert (rules(api), api_firewall(), api.exists("/var/lib/hotpath")) == (found, "guarded", False)


def test_an_emptied_or_broken_nftables_conf_ends_nothing_until_that_is_accepted(api, api_firewall):
    managers.nftables(api)
    api.switch("netfilter", **OFF)
    api.sh(": > /etc/nftables.conf")
    assert ("next boot" in unfinished(api), api_firewall()) == (True, "guarded")
    api.sh("echo nonsense > /etc/nftables.conf")
    assert ("not start" in unfinished(api), api_firewall()) == (True, "guarded")
    api.sh(": > /etc/nftables.conf")
    api.switch("netfilter", state="original", accept="unguarded_boot")
    assert (api_firewall(), api.exists("/var/lib/hotpath")) == ("guarded", False)
    api.sh("systemctl restart nftables")
    assert api_firewall() == "open"


def test_a_change_in_any_file_that_nft_reads_takes_effect_beside_what_was_added_by_hand(api, client):
    api.write("/etc/nftables.d/web/ports.nft", "tcp dport 22 accept\ntcp dport 9090 accept\ntcp dport 8080 accept\n")
    api.write("/etc/nftables.conf", managers.NFTABLES_CONF.replace("d/*.nft", "d/*/*.nft") % "203.0.113.1")
    api.sh("""
        systemctl enable --now nftables
        nft add element inet filter blocked '{ 203.0.113.2 }'; nft insert rule inet filter input udp dport 7001 drop
    """)
    assert client.reaches(API, HIDDEN) == {API, HIDDEN}
    api.switch("netfilter", **OFF)
    api.sh("sed -i /9090/d /etc/nftables.d/web/ports.nft")
    api.write("/etc/nftables.d/web/bans.nft", "ip saddr 203.0.113.3 drop\n")
    api.switch("netfilter", state="original")
    assert client.reaches(API, HIDDEN) == {API}
    assert all(one in rules(api) for one in ("203.0.113.1", "203.0.113.2", "203.0.113.3", "7001 drop"))


def test_what_ufws_hook_reads_takes_effect_and_its_unit_must_start_at_boot(api, client):
    api.install("ufw")
    api.write("/etc/ufw/after.init", '#!/bin/sh\n[ "$1" != start ] || . /root/ports\n')
    api.write("/root/ports", "iptables -I INPUT -p tcp --dport 9090 -j ACCEPT\n")
    api.sh("chmod +x /etc/ufw/after.init")
    managers.ufw(api)
    api.sh("iptables -I ufw-user-input -s 203.0.113.1 -j DROP")
    assert client.reaches(API, HIDDEN) == {API, HIDDEN}
    api.switch("netfilter", **OFF)
    api.write("/root/ports", "iptables -I INPUT -p tcp --dport 8080 -j DROP\n")
    api.sh("systemctl disable ufw")
    result = api.module("netfilter", state="original")
    assert (client.reaches(API, HIDDEN), "203.0.113.1" in rules(api)) == (set(), True)
    assert (result["failed"], "'systemctl enable ufw.service'" in result["msg"]) == (True, True)
    api.sh("systemctl enable ufw.service")
    api.switch("netfilter", state="original")
    assert not api.exists(JOURNAL)


def test_a_rule_that_was_only_in_the_kernel_and_no_longer_loads_stays_in_the_journal(api, api_firewall):
    spare = "ip link add spare type veth"
    managers.nftables(api)
    api.sh(f"{spare}; nft insert rule inet filter input iif spare udp dport 7001 drop")
    found = everything(api)
    api.switch("netfilter", **OFF)
    api.sh("ip link delete spare")
    message = unfinished(api)
    assert ("udp dport 7001 drop" in message, "unsaved_rules" in message, api_firewall()) == (True, True, "guarded")
    api.sh(f"grep 'dport 7001 drop' {COPY}; {spare}")
    api.switch("netfilter", state="original")
    assert everything(api) == found


def test_a_journal_that_does_not_say_what_the_files_gave_is_undone_too(api, api_firewall):
    managers.nftables(api)
    managers.ufw(api)
    api.sh("iptables -A INPUT -s 203.0.113.2 -j DROP")
    found = everything(api)
    api.switch("netfilter", **OFF)
    record = journal.decode(api.sh(f"cat {JOURNAL}"), JOURNAL)
    stopped = {name: {"files": "0", "tables": one["tables"]} for name, one in record.things("stopped managers").items()}
    earlier = {**record.found, "stopped managers": stopped}
    del earlier["learnt of managers"]
    api.write(JOURNAL, json.dumps({**json.loads(journal.encode(replace(record, found=earlier))), "version": 2}))
    api.switch("netfilter", state="original")
    assert (everything(api), api_firewall()) == (found, "guarded")


# As firewalld does before version 2.
FLUSHING = "[Service]\nExecStartPre=/usr/sbin/iptables -F\nExecStopPost=/usr/sbin/iptables -F\n"


def test_a_firewalld_that_empties_iptables_loses_no_rule_in_a_revert_or_a_return(api, api_firewall):
    managers.firewalld(api)
    api.write("/etc/systemd/system/firewalld.service.d/flush.conf", FLUSHING)
    api.sh("systemctl daemon-reload; iptables -A INPUT -s 203.0.113.2 -j DROP; iptables -P FORWARD DROP")
    found = everything(api)
    assert api.module("netfilter", **OFF, **BROKEN)["failed"]
    assert everything(api) == found
    api.sh("iptables -A INPUT -j ACCEPT; iptables -P INPUT DROP")
    found = everything(api)
    api.switch("netfilter", **OFF)
    api.switch("netfilter", state="original")
    close_connections()
    assert (everything(api), api_firewall()) == (found, "guarded")


@pytest.mark.parametrize("action", ["ufw", "iptables-xt_recent-echo"])
def test_a_ban_is_fail2bans_to_lift_after_a_revert_and_a_return(api, action):
    by_hand = "iptables -I ufw-user-input -s 203.0.113.1 -j DROP"
    managers.ufw(api)
    managers.fail2ban(api, action)
    api.sh(by_hand)
    assert api.module("netfilter", **OFF, **BROKEN)["failed"]
    managers.await_ban(api)
    assert rules(api).count("203.0.113.77") <= 1
    api.sh(f"{by_hand.replace('-I', '-C')} || {by_hand}")
    api.switch("netfilter", **OFF)
    api.sh("rm /var/lib/fail2ban/fail2ban.sqlite3")
    assert "not restored" not in api.switch("netfilter", state="original")["printed"]
    api.sh("systemctl stop fail2ban")
    assert [one for one in ("203.0.113.1/", "203.0.113.77", "f2b-") if one in rules(api)] == ["203.0.113.1/"]


def test_an_admins_runtime_rule_is_no_ban(api):
    managers.firewalld(api)
    managers.fail2ban(api, "firewallcmd-rich-rules")
    api.sh("firewall-cmd --add-rich-rule 'rule family=ipv4 source address=203.0.113.5 drop'")
    message = api.refusal("netfilter", **OFF)
    assert ("203.0.113.5" in message, "203.0.113.77" in message) == (True, False)
    assert "stop fail2ban" in message
    api.sh("systemctl stop fail2ban; firewall-cmd --runtime-to-permanent; systemctl start fail2ban")
    managers.await_ban(api)
    api.switch("netfilter", **OFF)
    api.sh("grep 203.0.113.5 /etc/firewalld/zones/public.xml; ! grep 203.0.113.77 /etc/firewalld/zones/public.xml")


SOCKET = "[Socket]\nListenStream=/run/wakes-fail2ban\n[Install]\nWantedBy=sockets.target\n"


def test_fail2bans_socket_goes_and_comes_with_it_and_it_must_still_have_a_jail(api):
    managers.fail2ban(api)
    api.write("/usr/lib/systemd/system/fail2ban.socket", SOCKET)
    api.sh("systemctl stop fail2ban; systemctl enable --now fail2ban.socket; systemctl start fail2ban")
    managers.await_ban(api)
    found, socket = everything(api), "systemctl show --value -p ActiveState,UnitFileState fail2ban.socket"
    api.switch("netfilter", **OFF)
    assert api.sh(socket).split() == ["inactive", "disabled"]
    api.write("/etc/fail2ban/jail.d/zz.local", "[sshd]\nenabled = false\n")
    assert "no jail" in unfinished(api)
    api.sh("rm /etc/fail2ban/jail.d/zz.local")
    api.switch("netfilter", state="original")
    managers.await_ban(api)
    assert (everything(api), api.sh(socket).split()) == (found, ["active", "enabled"])


def test_a_list_of_bans_in_the_kernel_is_not_lost_unasked(api):
    api.sh("""
        iptables -A INPUT -m recent --rcheck --name banned -j DROP; echo +203.0.113.9 > /proc/net/xt_recent/banned
    """)
    message = api.refusal("netfilter", state="disabled", accept="open_firewall")
    assert ("/proc/net/xt_recent/banned" in message, "lost_bans" in message) == (True, True)
    assert "banned" in " ".join(api.switch("netfilter", **OFF)["gives_up"])


def test_the_advice_for_a_fail2ban_without_its_unit_works(api):
    managers.fail2ban(api, "iptables-multiport")
    api.sh("systemctl disable --now fail2ban; mkdir /run/fail2ban; systemd-run -u elsewhere fail2ban-server -xf start")
    managers.await_ban(api)
    for state in ("nftables", "disabled"):
        message = api.refusal("netfilter", state=state, accept=RISKS)
        assert ("Only state=disabled" in message, "it runs" in message) == (False, True)
    api.sh("systemctl stop elsewhere")
    wait_until(lambda: "f2b" not in rules(api))
    api.switch("netfilter", **OFF)
