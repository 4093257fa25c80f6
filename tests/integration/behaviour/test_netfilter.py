import re

import pytest

pytestmark = pytest.mark.usefixtures("own_rules")


def test_each_untranslatable_rule_is_named(api):
    api.sh("iptables -A INPUT -m recent --rcheck -j ACCEPT; iptables -A FORWARD -j NFQUEUE")
    message = api.refusal("netfilter", state="nftables")
    assert re.search(r"-A INPUT -m recent --rcheck [^;]*-j ACCEPT \([^)]*-m recent", message)
    assert re.search(r"-A FORWARD -j NFQUEUE [^;]*\([^)]*-j NFQUEUE", message)
    assert "state=iptables_nft" in message


def test_someone_elses_table_under_our_name_is_refused(api):
    api.sh("nft add table ip hotpath; nft add chain ip hotpath theirs")
    try:
        assert "table ip hotpath" in api.refusal("netfilter", state="nftables")
    finally:
        api.sh("nft delete table ip hotpath")


@pytest.mark.parametrize(
    "edit",
    [
        "nft add element ip hotpath addresses1 '{ 203.0.113.1 }'",
        "nft insert rule ip hotpath INPUT tcp dport 23 drop",
        "nft add table ip hotpath '{ flags dormant; }'",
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
    api.reversal("netfilter", state="nftables")
    assert api_firewall() == "guarded"
    assert api.sh("systemctl is-system-running") == "running"


def test_saving_the_empty_iptables_is_noticed_on_the_way_back(api, undo):
    undo.append("cp -p /root/rules.v6 /etc/iptables/rules.v6")
    api.sh("cp -p /etc/iptables/rules.v6 /root/rules.v6")
    api.switch("netfilter", state="nftables")
    api.sh("ip6tables-save > /etc/iptables/rules.v6")
    assert "/etc/iptables/rules.v6" in api.refusal("netfilter", state="nftables")
    assert "unguarded_boot" in api.refusal("netfilter", state="original")
    result = api.switch("netfilter", state="original", accept="unguarded_boot")
    assert "rules.v6" in result["warned"]
