import json

import pytest

from tests.support import documentation

ONE_ROLE = "- {hosts: api_servers, become: true, gather_facts: false, roles: [hotpath.linux.%s]}"


def left_behind(repository):
    return json.loads((repository.folder / "left-behind.json").read_text())


def one_role(repository, role, saved=""):
    """The arguments that run a role alone, with a file of variables."""
    (repository.folder / "one_role.yml").write_text(ONE_ROLE % role)
    (repository.folder / "saved.yml").write_text(f"comment: none\n{saved}")
    return "one_role.yml", "-e", "@saved.yml"


def test_no_call_of_a_role_reaches_into_the_next(repository, api, api_firewall):
    assert "api2" not in repository.play("site.yml")
    left = left_behind(repository)

    # Only the first call might restart.
    assert (api.seccomp_modes(), api.seccomp_modes("worker")) == ({"0"}, {"2"})
    assert left["seccomp"]["pending"]["restart"] == ["worker.service"]
    assert (api.iptables_rules(), api_firewall()) == ([], "guarded")
    loads = [(one["load"]["connections"], list(one["load"]["senders"])) for one in left["measured"]]
    assert loads == [(8, ["load1"]), (64, ["api1"])]
    assert set(left["facts"]) == {
        f"hotpath_{role}" for role in ("cpu_mitigations", "syscall_audit", "seccomp", "netfilter")
    }

    # Ansible itself shows a play the defaults of the roles that it imports.
    expected = {*documentation.defaults("seccomp"), *documentation.defaults("netfilter")}
    expected |= {"seccomp_result", "netfilter_result", "benchmark_result"}
    repository.play("site.yml", "--tags=always")
    added = set(left["variables"]) - set(left_behind(repository)["variables"]) - {"from_outside"}
    assert {name for name in added if not name.startswith(("__switch_", "__benchmark_"))} <= expected
    assert not {"seccomp_state", "netfilter_state", "hotpath_allow_restart", "benchmark_clients"} & set(
        left["variables"]
    )


def test_tags_choose_whole_roles(repository, api):
    rules = api.iptables_rules()
    repository.play("site.yml", "--tags=filters")
    assert (api.seccomp_modes(), api.iptables_rules()) == ({"0"}, rules)
    repository.play("site.yml", "--tags=firewall,look", "--check")
    assert api.iptables_rules() == rules
    assert left_behind(repository)["facts"]["hotpath_seccomp"]["switched"] == "disabled"
    assert "changed=0" not in repository.play("site.yml", "--tags=firewall")
    assert api.iptables_rules() == []
    repository.play("hotpath.linux.restore", "-e", "hotpath_hosts=api_servers hotpath_allow_restart=yes")
    assert (api.seccomp_modes(), api.iptables_rules(), api.exists("/var/lib/hotpath")) == ({"2"}, rules, False)


def test_strings_from_the_command_line_mean_what_they_say(repository, api):
    typed = "seccomp_state=disabled seccomp_services='api, worker' hotpath_health_retries=3 hotpath_allow_restart="
    repository.play(*one_role(repository, "seccomp"), "-e", typed + "No")
    assert api.seccomp_modes() == api.seccomp_modes("worker") == {"2"}
    repository.play(*one_role(repository, "seccomp"), "-e", typed + "Y")
    assert api.seccomp_modes() == api.seccomp_modes("worker") == {"0"}


@pytest.mark.parametrize(
    ("role", "saved", "causes"),
    [
        ("seccomp", "seccomp_state: off", ["seccomp_state", "enabled, disabled, original"]),
        ("netfilter", "netfilter_state: NFTables", ["netfilter_state", "nftables", "NFTables"]),
        ("seccomp", "seccomp_state: disabled\nhotpath_allow_restart: maybe", ["hotpath_allow_restart", "maybe"]),
        ("benchmark", "benchmark_duration: 10s", ["benchmark_duration", "int"]),
    ],
)
def test_a_value_that_cannot_work_is_named(repository, api, role, saved, causes):
    message = repository.refusal(*one_role(repository, role, saved))
    assert all(cause in message for cause in causes), message
    assert not api.exists("/var/lib/hotpath")
