"""What restore may call done, and whether following our advice leads there."""

import re

import pytest

from tests.support.real_host import fails, outcomes, succeeds

SAVED = "/etc/iptables/rules.v4"
BAN = "-s 198.18.0.5/32 -j DROP"
SAVE_BOTH = "netfilter-persistent save"
RISKS = "open_firewall,lost_nat"


def commands_in(message):
    return re.findall(r"'((?:systemctl|ip6?tables\S*-save) [^']+)'", message)


def journal(api):
    return api.sh("cat /var/lib/hotpath/netfilter.json")


def test_a_flushed_firewall_is_not_taken_for_the_found_one(api, api_firewall):
    rules = api.iptables_rules()
    api.switch("netfilter", state="iptables_nft")
    api.sh("nft flush ruleset; iptables -I INPUT -s 203.0.113.1 -j DROP")
    kept, done = journal(api), api.play("restore")
    assert (done.returncode != 0, outcomes(done), journal(api)) == (True, {"drifted": "api"}, kept)
    api.sh(commands_in(done.stdout)[0])
    assert outcomes(api.play("restore")) == {"done": "api"}
    assert (api.iptables_rules(), api_firewall()) == (rules, "guarded")


def test_our_tables_are_seen_without_nft(api, api_firewall):
    api.switch("netfilter", state="nftables")
    api.sh("mv /usr/sbin/nft /root/")
    try:
        done = api.play("restore")
    finally:
        api.sh("mv /root/nft /usr/sbin/")
    assert "nftables package" in fails(done)
    succeeds(api.play("restore"))
    assert ("hotpath" in api.sh("nft list tables"), api_firewall()) == (False, "guarded")


@pytest.mark.parametrize("state", ["nftables", "disabled"])
@pytest.mark.manual("netfilter.md#undoing-it-by-hand")
def test_without_its_journal_a_host_is_not_done_and_the_manuals_steps_lead_back(api, api_firewall, reader, state):
    before = api.snapshot()
    api.switch("netfilter", state=state, accept=RISKS)
    api.sh("rm -r /var/lib/hotpath")
    assert "'Undoing it by hand'" in api.refusal("netfilter", state="original")
    blocks = list(reader.take_all("netfilter.md"))
    assert blocks
    for block in blocks:
        api.infra.run("bash -c %s", block.text)
        assert api_firewall() == "guarded"
    api.sh("rmdir /etc/systemd/system/netfilter-persistent.service.d")
    assert (api.switch("netfilter", state="original")["changed"], api.snapshot()) == (False, before)


@pytest.mark.parametrize(
    ("state", "edit"),
    [("nftables", f"iptables -A INPUT {BAN}"), ("disabled", f"iptables -N f2b-api; iptables -A f2b-api {BAN}")],
)
def test_the_advice_on_a_later_edit_loses_no_rule(api, api_firewall, state, edit):
    rules, saved = api.iptables_rules(), api.sh(f"cat {SAVED}")
    api.switch("netfilter", state=state, accept=RISKS)
    api.sh(edit)
    assert "with state=original" in api.refusal("netfilter", state=state, accept=RISKS)
    message = api.refusal("netfilter", state="original")
    assert ("not save" in message, BAN in message) == (True, True)
    assert ("Restart fail2ban" in message) == ("f2b" in edit)
    api.switch("netfilter", state="original", accept=re.search(r"add (\w+) to accept", message)[1])
    api.sh(edit)
    assert (len(api.iptables_rules()), api.sh(f"cat {SAVED}")) == (len(rules) + 1, saved)


@pytest.mark.parametrize(
    ("edit", "then"), [("true", "reboot"), (f"iptables -A INPUT {BAN}", "true")], ids=["empty, and a boot", "one rule"]
)
def test_rules_that_were_saved_over_open_nothing_and_the_advice_writes_them_back(api, api_firewall, edit, then):
    def closed():
        reached = api_firewall()
        return reached != "open" and "9090" not in str(reached)

    rules = api.iptables_rules()
    api.switch("netfilter", state="nftables")
    api.sh(f"{edit}; iptables-save > {SAVED}")
    if then == "reboot":
        api.reboot()
    assert closed()
    result = api.module("netfilter", state="nftables")
    # A boot also loads the IPv6 rules. A run that has those to take over advises in a warning.
    (message,) = result["departures"] if (edit, then) == ("true", "reboot") else [result["msg"]]
    assert ("with state=original" in message, message in result["printed"], closed()) == (True, True, True)
    api.switch("netfilter", state="original", accept=re.findall("lost_rule_edits|lost_saved_edits", message))
    api.reboot()
    assert (api.iptables_rules(), api_firewall()) == (rules, "guarded")


@pytest.mark.parametrize(("state", "saving"), [("nftables", f"iptables-save >> {SAVED}"), ("disabled", SAVE_BOTH)])
def test_restore_is_not_done_until_the_next_boot_has_both_families_again(api, api_firewall, state, saving):
    files = api.sh("cat /etc/iptables/rules.v?")
    api.switch("netfilter", state=state, accept=RISKS)
    api.sh(saving)
    kept, done = journal(api), api.play("restore")
    assert (done.returncode != 0, journal(api)) == (True, kept)
    risk = re.search(r"add (\w+) to accept", done.stdout)[1]
    assert outcomes(api.play("restore", hotpath_accept=risk)) == {"done": "api"}
    api.reboot()
    assert (api.sh("cat /etc/iptables/rules.v?"), api_firewall()) == (files, "guarded")


def test_the_advice_to_save_the_rules_again_covers_both_families(api, api_firewall):
    api.switch("netfilter", state="nftables")
    api.sh(SAVE_BOTH)
    (command,) = commands_in(api.refusal("netfilter", state="original"))
    api.switch("netfilter", state="original", accept="unguarded_boot")
    api.sh(command)
    api.reboot()
    assert api_firewall() == "guarded"


@pytest.mark.parametrize("state", ["nftables", "disabled"])
def test_restore_puts_in_force_what_the_owner_has_saved_meanwhile(api, api_firewall, state):
    api.switch("netfilter", state=state, accept=RISKS)
    api.sh(f"sed -i '/-i lo/i -A INPUT --source 198.18.0.5 --jump DROP' {SAVED}")
    api.sh("sed -i /8080/d /etc/iptables/rules.v6")
    assert outcomes(api.play("restore")) == {"done": "api"}
    assert (api_firewall(), api.exists("/var/lib/hotpath")) == ({"http://192.0.2.1:8080/"}, False)


def test_restore_from_iptables_nft_names_an_edited_file_that_its_owner_has_not_loaded(api):
    api.switch("netfilter", state="iptables_nft")
    api.sh(f"sed -i '/-i lo/i -A INPUT {BAN}' {SAVED}")
    summary = succeeds(api.play("restore")).rpartition("Print the summary")[2]
    assert SAVED in summary
    api.sh(commands_in(summary)[-1])
    assert f"-A INPUT {BAN}" in api.iptables_rules()


@pytest.mark.parametrize("state", ["nftables", "disabled"])
def test_after_a_boot_the_old_loader_is_active_again_and_has_not_run(api, state):
    api.sh(f"iptables -A INPUT {BAN}")
    rules, unit = api.iptables_rules(), api.sh("systemctl cat netfilter-persistent")
    api.switch("netfilter", state=state, accept=f"{RISKS},unsaved_rules")
    api.reboot()
    api.switch("netfilter", state="original")
    assert api.infra.run("systemctl is-active netfilter-persistent").stdout.strip() == "active"
    assert (api.iptables_rules(), api.sh("systemctl cat netfilter-persistent")) == (rules, unit)
    api.sh("systemctl restart netfilter-persistent")
    assert len(api.iptables_rules()) == len(rules) - 1


@pytest.mark.parametrize("choice", [0, 1], ids=["save", "load"])
def test_either_answer_to_unsaved_rules_leads_on(api, api_firewall, choice):
    api.sh("iptables -D INPUT 1")
    message = api.refusal("netfilter", state="nftables")
    assert "-A INPUT -s 198.18.0.1/32 -j DROP" in message
    api.sh(commands_in(message)[choice])
    api.switch("netfilter", state="nftables")
    assert api_firewall() == "guarded"


def test_the_advice_on_nftables_service_leaves_the_firewall_alone(api, api_firewall, undo, nft_backed):
    nft_backed()
    api.sh("systemctl enable nftables")
    undo.append("systemctl disable nftables")
    message = api.refusal("netfilter", state="nftables")
    assert "flushed_by_nftables_service" in message
    api.sh(commands_in(message)[0])
    assert api_firewall() == "guarded"
    api.switch("netfilter", state="nftables")


def test_the_advice_on_rules_in_both_back_ends_locks_nobody_out(api):
    api.sh(f"iptables-nft -A INPUT -p tcp --dport 22 -j ACCEPT; iptables-nft -A INPUT -p tcp --dport 8080 {BAN}")
    api.sh("iptables-nft -P INPUT DROP")
    assert "policies" in api.refusal("netfilter", state="nftables")
    api.sh(f"iptables -I INPUT -p tcp --dport 8080 {BAN}; iptables-nft -P INPUT ACCEPT; iptables-nft -F")
    api.switch("netfilter", state="nftables", accept="unsaved_rules")
    assert "198.18.0.5" in api.sh("nft list table ip hotpath")


def test_a_flush_is_seen_without_a_saved_file(api, undo):
    api.sh("iptables -P FORWARD DROP; systemctl disable netfilter-persistent")
    undo.append("systemctl enable netfilter-persistent")
    api.switch("netfilter", state="iptables_nft")
    api.sh("iptables -P INPUT ACCEPT; iptables -F")
    assert "flushed" in api.refusal("netfilter", state="original")


def test_no_message_advises_saving_while_the_tables_are_empty(api):
    api.switch("netfilter", state="nftables")
    api.sh(f"sed -i '/-i lo/i -A INPUT {BAN}' {SAVED}")
    assert "not save" in api.switch("netfilter", "--check", state="iptables_nft")["printed"]
    api.sh(f"sed -i /198.18.0.4/d {SAVED}")
    assert "has succeeded" in api.refusal("netfilter", state="original")
