"""Runs on the fresh host, after check mode, and after restore."""


def test_etc_and_the_rules_are_as_found_and_there_is_no_journal(api):
    now, found = api.as_found("snapshot", api.snapshot)
    assert now == found
    assert not api.exists("/var/lib/hotpath")


def test_every_process_of_the_api_is_filtered(api):
    assert api.seccomp_modes() == {"2"}


def test_legacy_iptables_guards_the_host(api, api_firewall):
    assert "legacy" in api.sh("iptables --version")
    assert len(api.iptables_rules()) == 10_007
    assert api.sh("nft list tables") == ""
    assert api_firewall() == "guarded"
