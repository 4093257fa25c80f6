import pytest

pytestmark = pytest.mark.usefixtures("short_blocklist")


@pytest.mark.parametrize(("switch", "cause"), [("cpu_mitigations", "none (container)"), ("syscall_audit", "container")])
def test_a_container_cannot_switch_the_machine_underneath(api, switch, cause):
    assert cause in api.refusal(switch, state="disabled")
    assert not api.switch(switch, state="original")["changed"]


def test_without_root_the_facts_say_unknown_and_a_switch_refuses(api):
    nobody = ("--become", "--become-user", "nobody")
    facts = api.switch("overhead_facts", *nobody, services="api")["ansible_facts"]
    assert len(set(facts) - {"discovered_interpreter_python"}) == 9
    assert (facts["hotpath_netfilter"]["summary"], facts["hotpath_netfilter"]["costs_time"]) == ("unknown", None)
    assert facts["hotpath_seccomp"]["services"]["api.service"]["filtered"] is True
    assert facts["hotpath_cpu_mitigations"]["vulnerabilities"].keys() == api.vulnerabilities().keys()
    assert "needs root" in api.module("seccomp", *nobody, state="disabled", services="api")["msg"]


def test_a_firewall_that_cannot_be_read_does_not_block_the_restore_of_the_rest(api, undo):
    undo.append("nft delete table ip filter")
    api.sh("nft add table ip filter; nft add chain ip filter theirs")
    api.sh("nft add rule ip filter theirs ct mark set numgen inc mod 2")
    assert api.fact("netfilter")["summary"] == "unknown"
    api.switch("seccomp", state="disabled", services="api")
    assert api.play("restore").returncode == 0
    assert not api.exists("/var/lib/hotpath")
