def test_no_process_of_the_api_is_filtered(api):
    assert api.seccomp_modes() == {"0"}


def test_the_other_sandboxing_stays(api):
    assert set(api.sh("systemctl show api --value -p ProtectSystem -p PrivateTmp").split()) == {"full", "yes"}


def test_nftables_alone_guards_the_host(api, api_firewall):
    assert api.iptables_rules() == []
    assert "DROP" not in api.sh("iptables-save; ip6tables-save")
    assert api_firewall() == "guarded"


def test_the_blocklist_is_one_rule(api):
    chain = api.sh("nft list chain ip hotpath INPUT")
    assert 'ip saddr @addresses1 drop comment "rules 1-10000"' in chain
    assert chain.count("comment") == 4
    assert "SSH and the API" in chain


def test_the_old_loader_stands_by(api):
    api.sh("systemctl restart netfilter-persistent")
    assert api.iptables_rules() == []


def test_only_root_reads_the_journal(api):
    assert api.infra.file("/var/lib/hotpath").mode == 0o700
    assert api.infra.file("/var/lib/hotpath/netfilter.json").mode == 0o600
