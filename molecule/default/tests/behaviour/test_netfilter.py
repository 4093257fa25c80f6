import pytest

pytestmark = pytest.mark.usefixtures("small_firewall")


def test_every_move_between_the_states(api, api_firewall):
    rules = api.iptables_rules()
    assert "add open_firewall to accept" in api.refusal("netfilter", state="disabled")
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
    api.sh("iptables -A INPUT -m limit --limit 5/s -j ACCEPT; iptables -A FORWARD -j LOG")
    message = api.refusal("netfilter", state="nftables")
    assert "-A INPUT -m limit --limit 5/sec -j ACCEPT (because of -m limit)" in message
    assert "-A FORWARD -j LOG (because of -j LOG)" in message


def test_nat_is_not_migrated_and_goes_only_by_name(api, undo):
    undo.append("iptables -t nat -F")
    api.sh("iptables -t nat -A PREROUTING -p tcp --dport 80 -j REDIRECT --to-ports 8080")
    nat = api.sh("iptables -t nat -S")
    assert "-t nat -A PREROUTING" in api.refusal("netfilter", state="nftables")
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
def test_a_host_where_a_rule_could_be_lost_is_refused(api, undo, set_up, clean_up, cause):
    undo.append(clean_up)
    api.sh(set_up)
    assert cause in api.refusal("netfilter", state="nftables")


@pytest.mark.parametrize(
    ("options", "name"),
    [({"state": "iptables_nft"}, "iptables_nft"), ({"state": "nftables", "confirm_timeout": 60}, "confirm_timeout")],
)
def test_what_is_not_supported_is_refused_by_name(api, options, name):
    assert f"{name} is not supported yet" in api.refusal("netfilter", **options)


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


def test_drift_is_seen_and_mended_and_other_tables_stay(api, api_firewall, undo):
    undo.append("nft delete table inet theirs")
    api.sh("nft add table inet theirs; nft add chain inet theirs kept")
    api.switch("netfilter", state="nftables")
    for drift in ("nft delete table ip hotpath", "iptables-restore /etc/iptables/rules.v4", "rm /etc/hotpath/*"):
        api.sh(drift)
        assert api.fact("netfilter")["drifted"]
        assert api.switch("netfilter", state="nftables")["changed"]
        assert not api.fact("netfilter")["drifted"]
    assert api_firewall() == "guarded"
    api.switch("netfilter", state="original")
    assert api.fact("netfilter")["other_nftables_tables"] == ["inet theirs"]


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
