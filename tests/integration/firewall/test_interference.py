"""Rules that someone adds while a move is under way."""

import pytest

from tests.support.firewall_trials import before_the_confirmation, kill_the_controller, timers, wait_until

NEIGHBOUR = "--interface 198.18.0.5 http://192.0.2.1:8080/"
BAN = "-I INPUT -s 198.18.0.5 -j DROP"
OPEN = {"state": "disabled", "accept": "open_firewall"}


@pytest.fixture(params=["legacy", "nft"])
def kind(request, nft_backed):
    if request.param == "nft":
        nft_backed()
    return request.param


@pytest.fixture
def banned_and_guarded(api_firewall):
    def check():
        reached = api_firewall()
        return reached not in ("open", "guarded") and len(reached) == 2 and NEIGHBOUR not in reached

    return check


@pytest.mark.parametrize(("kind", "options"), [("nft", {"state": "nftables"}), ("legacy", OPEN)], indirect=["kind"])
def test_a_rule_added_after_the_rules_were_read_stops_the_move(api, kind, wrap, banned_and_guarded, options):
    rehearsing = '[ "$1 $4" = "iptables-restore --test" ] && mkdir /run/once 2>/dev/null'
    wrap(f"xtables-{kind}-multi", f'if {rehearsing}; then real iptables {BAN}; fi; real "$@"')
    result = api.module("netfilter", **options)
    api.sh("rmdir /run/once")
    assert banned_and_guarded()
    assert (result["failed"], f"table of iptables-{kind}" in result["msg"]) == (True, True)
    assert (timers(api), api.exists("/var/lib/hotpath"), "hotpath" in api.sh("nft list tables")) == ("", False, False)


def test_a_rule_added_between_the_last_look_and_the_change_is_not_lost(api, kind, wrap, banned_and_guarded):
    looking = '[ -n "$INVOCATION_ID" ] && [ "$1" = iptables-save ] && mkdir /run/once 2>/dev/null'
    adding = f"real iptables -w {BAN} >/dev/null 2>&1 </dev/null & sleep 1"
    wrap(f"xtables-{kind}-multi", f'real "$@" || exit; if {looking}; then {adding}; fi')
    result = api.module("netfilter", state="nftables")
    api.sh("rmdir /run/once")
    assert (result["failed"], banned_and_guarded()) == (True, True)


@pytest.mark.parametrize(("kind", "accept"), [("legacy", ""), ("nft", "lost_rule_edits")], indirect=["kind"])
def test_a_rule_added_before_the_confirmation_outlasts_the_revert(api, kind, banned_and_guarded, tmp_path, accept):
    flags = before_the_confirmation(tmp_path, f"iptables {BAN}")
    result = api.module("netfilter", *flags, state="nftables", accept=accept)
    assert banned_and_guarded()
    assert (result["failed"], "-A INPUT -s 198.18.0.5/32 -j DROP" in result["msg"]) == (True, True)
    assert "unsaved_rules" in api.refusal("netfilter", state="nftables")
    api.switch("netfilter", state="nftables", accept="unsaved_rules")
    assert banned_and_guarded()


def test_a_chain_added_under_the_timer_outlasts_its_revert(api, kind, banned_and_guarded, tmp_path):
    kill_the_controller(api, tmp_path, **OPEN, confirm_timeout=6)
    api.sh("iptables -N bans; iptables -A bans -s 198.18.0.5 -j DROP; iptables -A INPUT -j bans")
    wait_until(lambda: not timers(api), seconds=30)
    assert banned_and_guarded()
    assert "-A INPUT -j bans" in api.switch("netfilter", state="original")["printed"]


def test_a_rule_added_while_the_firewall_returns_does_not_stop_it(api, banned_and_guarded, tmp_path):
    api.switch("netfilter", **OPEN)
    api.switch("netfilter", *before_the_confirmation(tmp_path, f"iptables {BAN}"), state="original")
    assert (banned_and_guarded(), api.exists("/var/lib/hotpath")) == (True, False)


def test_a_rule_added_to_our_table_before_the_confirmation_stays(api, undo, banned_and_guarded, tmp_path):
    flags = before_the_confirmation(tmp_path, "nft insert rule ip hotpath INPUT ip saddr 198.18.0.5 drop")
    assert "ip hotpath" in api.module("netfilter", *flags, state="nftables")["msg"]
    assert (banned_and_guarded(), len(api.iptables_rules())) == (True, 10)


def test_a_catch_all_that_was_appended_does_not_lock_the_host_out_after_the_revert(api, api_firewall, tmp_path):
    result = api.module(
        "netfilter",
        *before_the_confirmation(tmp_path, "iptables -A INPUT -j DROP"),
        state="nftables",
        confirm_timeout=12,
    )
    assert ("-A INPUT -j DROP" in result["msg"], api_firewall()) == (True, "guarded")
    assert [rule for rule in api.iptables_rules() if rule == "-A INPUT -j DROP"] == ["-A INPUT -j DROP"]
