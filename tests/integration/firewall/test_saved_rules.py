"""Files of saved rules as people write and change them, and iptables as other distributions have it."""

from pathlib import Path

import pytest

from tests.support.real_host import outcomes

CASES = Path(__file__).parents[3] / "tests/cases/iptables"
SAVED = "/etc/iptables/rules.v4"
BLOCKED = "--interface 198.18.0.4 http://192.0.2.1:8080/"
NEIGHBOUR = "--interface 198.18.0.5 http://192.0.2.1:8080/"
CLOSED = "http://192.0.2.1:9090/"


def with_ssh(name):
    ssh = "-I INPUT -p tcp --dport ssh -j ACCEPT\n-A INPUT -m state --state ESTABLISHED -j ACCEPT\n"
    return (CASES / f"{name}.rules").read_text().replace("COMMIT", f"{ssh}COMMIT")


@pytest.mark.parametrize(
    ("case", "kind"),
    [("saved-flush-line", "nft"), ("saved-m-tcp-before-p", "legacy"), ("saved-other-spellings", "nft")],
)
def test_a_file_in_another_spelling_counts_as_live(api, firewall, nft_backed, case, kind):
    if kind == "nft":
        nft_backed()
    firewall(with_ssh(case))
    api.switch("netfilter", "--check", state="nftables")
    assert SAVED not in api.switch("netfilter", state="disabled", accept="open_firewall")["warned"]
    assert not api.switch("netfilter", state="disabled", accept="open_firewall")["changed"]
    api.switch("netfilter", "--check", state="nftables")
    api.switch("netfilter", state="nftables")
    assert not api.fact("netfilter")["drifted"]


def test_a_rule_that_is_only_in_such_a_file_is_named_as_iptables_spells_it(api, firewall):
    firewall(with_ssh("saved-other-spellings"))
    api.sh("iptables -D INPUT -p tcp --dport 443 -j ACCEPT")
    assert "not live: -A INPUT -p tcp -m tcp --dport 443 -j ACCEPT." in api.refusal("netfilter", state="nftables")


def test_a_file_that_does_not_load_does_not_take_over_the_boot_unasked(api):
    api.switch("netfilter", state="nftables")
    api.sh(f"sed -i '/-i lo/i -A INPUT -p tcp --dport nonsense -j ACCEPT' {SAVED}")
    assert "iptables-restore" in api.refusal("netfilter", state="original")


def test_a_comment_that_ends_in_a_line_break_moves_and_comes_back(api, api_firewall):
    api.sh("iptables -A INPUT -s 203.0.113.1 -m comment --comment 'from a template\n' -j DROP")
    api.switch("netfilter", state="nftables", accept="unsaved_rules")
    assert "203.0.113.1" in api.sh("nft list ruleset")
    api.switch("netfilter", state="original")
    assert '-A INPUT -s 203.0.113.1/32 -m comment --comment "from a template " -j DROP' in api.iptables_rules()


def test_disabled_converges_where_an_emptied_table_gets_its_chains_back(api, nft_backed, wrap):
    """So it is with iptables up to 1.8.5."""
    nft_backed()
    chain = "nft add chain ip filter INPUT '{ type filter hook input priority 0; }'"
    again = f'[ "$1 $4" != "iptables-restore " ] || {{ nft add table ip filter; {chain}; }}'
    wrap("xtables-nft-multi", f'real "$@" || exit; {again}')
    api.switch("netfilter", state="disabled", accept="open_firewall")
    assert api.sh("nft list ruleset") == ""


@pytest.mark.parametrize(("event", "kind"), [("restart", "nft"), ("boot", "legacy")])
def test_changed_rules_come_into_force_without_a_run_and_apply_translates_them(
    api, client, api_firewall, nft_backed, event, kind
):
    def happen():
        api.reboot() if event == "boot" else api.sh("systemctl restart netfilter-persistent")
        return client.reaches(BLOCKED, NEIGHBOUR, CLOSED)

    if kind == "nft":
        nft_backed()
    api.switch("netfilter", state="nftables")
    assert (happen(), api.iptables_rules()) == ({NEIGHBOUR}, [])
    api.sh(f"sed -i '/-i lo/i -A INPUT -s 198.18.0.5 -j DROP\\n-A INPUT -p tcp --dport 9090 -j ACCEPT' {SAVED}")
    assert api.fact("netfilter")["drifted"]
    assert happen() == {CLOSED}
    assert outcomes(api.play("apply", netfilter_state="nftables")) == {"done": "api"}
    assert (happen(), api.iptables_rules(), api.fact("netfilter")["drifted"]) == ({CLOSED}, [], False)
    api.switch("netfilter", state="original")
    assert client.reaches(BLOCKED, NEIGHBOUR, CLOSED) == {CLOSED}


@pytest.mark.parametrize("kind", ["legacy", "nft"])
def test_one_edit_and_one_run_block_an_address_without_iptables(api, client, api_firewall, nft_backed, wrap, kind):
    if kind == "nft":
        nft_backed()
    api.switch("netfilter", state="nftables")
    api.sh(f"sed -i '/-i lo/i -A INPUT --source 198.18.0.5 --jump DROP' {SAVED}")
    assert "state=nftables" in api.fact("netfilter")["problems"][0]
    assert api.switch("netfilter", "--check", state="nftables")["changed"]
    assert client.reaches(NEIGHBOUR) == {NEIGHBOUR}
    here = '[ "$(readlink /proc/1/ns/net)" != "$(readlink /proc/self/ns/net)" ]'
    wrap(f"xtables-{kind}-multi", f'case $1 in *-restore) {here} || touch /root/loaded;; esac; real "$@"')
    assert outcomes(api.play("apply", netfilter_state="nftables")) == {"done": "api"}
    assert (client.reaches(BLOCKED, NEIGHBOUR, CLOSED), api.exists("/root/loaded")) == (set(), False)
    assert not api.switch("netfilter", state="nftables")["changed"]
    api.reboot()
    assert (api.iptables_rules(), api.fact("netfilter")["drifted"]) == ([], False)
    assert "198.18.0.5" in api.sh("nft list ruleset")
    api.switch("netfilter", state="original")
    assert "-A INPUT -s 198.18.0.5/32 -j DROP" in api.iptables_rules()
    api.sh("rm /root/loaded")


def test_an_edit_that_must_not_go_in_leaves_the_translation_as_it_is(api, api_firewall):
    api.switch("netfilter", state="nftables")
    loaded = api.sh(f"cp {SAVED} /root/earlier; nft list ruleset")
    for edit, cause in [
        ("/-i lo/i -A INPUT -p tcp --dport nonsense -j ACCEPT", "iptables-restore"),
        ("/-i lo/i -A INPUT -m string --string x --algo bm -j DROP", "-m string"),
        ("/198.18.0.4/d", "removed_rules"),
        ("/--dports/d", "not confirmed"),
    ]:
        api.sh(f"sed '{edit}' /root/earlier > {SAVED}")
        assert cause in api.refusal("netfilter", state="nftables", confirm_timeout=10)
        assert (api.sh("nft list ruleset"), api_firewall()) == (loaded, "guarded")
    api.sh(f"cp /root/earlier {SAVED}")
    assert not api.switch("netfilter", state="nftables")["changed"]


def test_an_edit_names_the_live_rules_that_were_never_saved(api):
    api.sh("iptables -A INPUT -p tcp --dport 5432 -j ACCEPT")
    api.switch("netfilter", state="nftables", accept="unsaved_rules")
    api.sh(f"sed -i '/-i lo/i -A INPUT -s 198.18.0.5/32 -j DROP' {SAVED}")
    printed = " ".join(api.switch("netfilter", state="nftables")["printed"].split())
    assert "-A INPUT -p tcp -m tcp --dport 5432 -j ACCEPT" in printed


def test_a_temporary_opening_does_not_get_into_the_boot_and_the_advice_ends_it(api, api_firewall):
    api.sh("iptables -I INPUT -p tcp --dport 9090 -j ACCEPT")
    message = api.refusal("netfilter", state="nftables")
    assert f"not in {SAVED}: -A INPUT -p tcp -m tcp --dport 9090 -j ACCEPT" in message
    api.sh(message.split("'")[3])
    api.switch("netfilter", state="nftables")
    assert (api_firewall(), "9090" in api.sh("cat /etc/hotpath/firewall.nft")) == ("guarded", False)


def test_jobs_that_run_iptables_are_found_whatever_their_names(api, client, undo):
    undo.append("systemctl stop gate.timer; rm /etc/cron.daily/gate /root/gate /root/knock")
    api.write("/root/gate", "#!/bin/sh\nIPT=/usr/sbin/iptables\n$IPT -I INPUT -p tcp --dport 9090 -j ACCEPT\n")
    api.write("/etc/cron.daily/gate", "#!/bin/sh\n/root/gate >> /var/log/gate\n")
    api.sh("cp /root/gate /root/knock; chmod +x /root/knock; systemd-run --unit gate --on-active 1d /root/knock")
    assert "change rules: /root/gate, /root/knock. " in api.refusal("netfilter", state="nftables")
    api.switch("netfilter", state="nftables", accept="later_rules")
    api.sh("/root/knock")
    fact = api.fact("netfilter")
    assert (fact["drifted"], "opens nothing" in fact["problems"][0], client.reaches(CLOSED)) == (True, True, set())
    api.switch("netfilter", state="original", accept="lost_rule_edits")
    api.switch("netfilter", state="iptables_nft")
    api.sh("/root/knock")
    assert client.reaches(CLOSED) == {CLOSED}


def test_a_block_that_is_taken_out_of_the_file_goes_only_by_name(api, client, api_firewall):
    api.switch("netfilter", state="nftables")
    api.sh(f"sed -i /198.18.0.4/d {SAVED}; systemctl restart netfilter-persistent")
    assert api_firewall() == "guarded"
    assert "removed_rules" in api.refusal("netfilter", state="nftables")
    api.switch("netfilter", state="nftables", accept="removed_rules")
    assert (client.reaches(BLOCKED, CLOSED), api.iptables_rules()) == ({BLOCKED}, [])


def test_a_rules_text_stays_text_in_the_script_that_hands_over(api):
    api.write("/root/comment", "$(touch /root/ran) `touch /root/ran` \"END' \\ é")
    api.sh('iptables -A INPUT -s 203.0.113.1 -m comment --comment "$(cat /root/comment)" -j DROP')
    api.sh("netfilter-persistent save")
    api.switch("netfilter", state="nftables")
    api.sh(f"echo '# changed' >> {SAVED}; systemctl restart netfilter-persistent")
    assert (api.exists("/root/ran"), "hotpath" in api.sh("nft list tables")) == (False, False)


@pytest.mark.parametrize(
    ("edit", "flushes"),
    [
        ("/-i lo/i -A INPUT -p tcp --dport 9090 -j ACCEPT", True),
        ("/198.18.0.4/d; /-i lo/i -A INPUT -s 198.18.0.5 -j DROP", False),
    ],
    ids=["handed over, by a loader that flushes", "beside ours"],
)
def test_an_edit_that_is_taken_back_is_no_longer_in_force(api, api_firewall, undo, edit, flushes):
    if flushes:
        api.sh("echo FLUSH_ON_STOP=1 >> /etc/default/netfilter-persistent")
        undo.append("sed -i '$d' /etc/default/netfilter-persistent")
    api.switch("netfilter", state="nftables")
    api.sh(f"cp {SAVED} /root/earlier; sed -i '{edit}' {SAVED}; systemctl restart netfilter-persistent")
    api.sh(f"cp /root/earlier {SAVED}; systemctl reset-failed; systemctl restart netfilter-persistent")
    assert api_firewall() == "guarded"
    api.switch("netfilter", state="nftables")
    api.sh("systemctl reset-failed; systemctl restart netfilter-persistent")
    assert (api_firewall(), api.iptables_rules()) == ("guarded", [])
