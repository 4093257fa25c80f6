import re

import pytest

pytestmark = pytest.mark.usefixtures("small_firewall")


def test_every_move_between_the_states(api, api_firewall):
    rules = api.iptables_rules()
    assert "open_firewall" in api.refusal("netfilter", state="disabled")
    for state, firewall in [
        ("disabled", "open"),
        ("nftables", "guarded"),
        ("disabled", "open"),
        ("original", "guarded"),
    ]:
        assert api.switch("netfilter", state=state, accept="open_firewall")["changed"]
        assert api.iptables_rules() == (rules if state == "original" else [])
        api.sh("systemctl reset-failed; systemctl restart netfilter-persistent")
        assert api_firewall() == firewall
        assert not api.switch("netfilter", state=state, accept="open_firewall")["changed"]
    assert api.iptables_rules() == rules


def test_each_untranslatable_rule_is_named(api):
    api.sh("iptables -A INPUT -m recent --rcheck -j ACCEPT; iptables -A FORWARD -j NFQUEUE")
    message = api.refusal("netfilter", state="nftables")
    assert re.search(r"-A INPUT -m recent --rcheck [^;]*-j ACCEPT \(because of -m recent", message)
    assert re.search(r"-A FORWARD -j NFQUEUE [^;]*\(because of -j NFQUEUE", message)
    assert "state=iptables_nft" in message


def test_nat_goes_only_by_name(api, undo):
    undo.append("iptables -t nat -F")
    api.sh("iptables -t nat -A PREROUTING -p tcp --dport 80 -j REDIRECT --to-ports 8080")
    nat = api.sh("iptables -t nat -S")
    assert "lost_nat" in api.refusal("netfilter", state="disabled", accept="open_firewall")
    api.switch("netfilter", state="disabled", accept="open_firewall,lost_nat")
    assert "REDIRECT" not in api.sh("iptables -t nat -S")
    api.switch("netfilter", state="original")
    assert api.sh("iptables -t nat -S") == nat


@pytest.mark.parametrize(
    ("set_up", "clean_up", "cause"),
    [
        ("iptables -N DOCKER-USER", "true", "managed by Docker"),
        ("iptables-nft -A INPUT -s 203.0.113.1 -j DROP", "nft delete table ip filter", "both back ends"),
        ("iptables -D INPUT 1", "true", "-A INPUT -s 198.18.0.1/32 -j DROP"),
        ("systemctl enable nftables", "systemctl disable nftables", "flushed_by_nftables_service"),
        (
            "nft add table ip hotpath; nft add chain ip hotpath theirs",
            "nft delete table ip hotpath",
            "table ip hotpath",
        ),
    ],
)
def test_a_host_where_a_rule_could_be_lost_is_refused(api, set_up, clean_up, cause):
    api.sh(set_up)
    try:
        assert cause in api.refusal("netfilter", state="nftables")
    finally:
        api.sh(clean_up)


@pytest.mark.parametrize(
    "edit",
    [
        "nft add element ip hotpath addresses1 '{ 203.0.113.1 }'",
        "nft insert rule ip hotpath INPUT tcp dport 23 drop",
        "nft add table ip hotpath '{ flags dormant; }'",
        "iptables -A INPUT -s 203.0.113.1 -j DROP",
        "echo '# mine' >> /etc/hotpath/firewall.nft",
    ],
)
def test_going_back_never_drops_a_later_edit_silently(api, undo, edit):
    undo.append("rm -rf /etc/hotpath")
    api.switch("netfilter", state="nftables")
    api.sh(edit)
    assert "lost_rule_edits" in api.refusal("netfilter", state="original")


def test_a_load_that_fails_leaves_the_old_firewall(api, api_firewall, undo):
    folder = "/etc/systemd/system/hotpath-nftables.service.d"
    undo.append(f"rm -r {folder}")
    api.write(f"{folder}/fail.conf", "[Service]\nExecStartPre=/bin/false\n")
    assert "The change was undone" in api.refusal("netfilter", state="nftables")
    assert api_firewall() == "guarded"
    assert api.sh("systemctl is-system-running") == "running"


def test_saving_the_empty_iptables_is_noticed_on_the_way_back(api, undo):
    undo.append("cp -p /root/rules.v6 /etc/iptables/rules.v6")
    api.sh("cp -p /etc/iptables/rules.v6 /root/rules.v6")
    api.switch("netfilter", state="nftables")
    api.sh("ip6tables-save > /etc/iptables/rules.v6")
    assert "that change is not in force" in api.refusal("netfilter", state="nftables")
    assert "unguarded_boot" in api.refusal("netfilter", state="original")
    result = api.switch("netfilter", state="original", accept="unguarded_boot")
    assert "rules.v6 has changed since the switch" in result["printed"]
