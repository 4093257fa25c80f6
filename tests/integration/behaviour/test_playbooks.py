import yaml

from tests.support.real_host import ansible, succeeds, tables


def test_inspect_has_a_table_for_each_host_and_changes_nothing(api, undo):
    # The virtual machine is not running in this lab.
    rows = tables(succeeds(api.play("inspect", hotpath_hosts="all", hotpath_services=["api"])))
    assert "api.service filtered" in rows["api"]
    assert "iptables-legacy, 10 rules" in rows["api"]
    assert "netfilter none" in rows["client"]
    assert rows["vm"] == "unreachable"


def test_only_inspect_runs_without_named_hosts():
    for playbook in ("tune", "apply", "restore"):
        done = ansible("ansible-playbook", f"hotpath.linux.{playbook}")
        assert done.returncode != 0
        assert "hotpath_hosts=PATTERN" in done.stdout


def test_a_role_respects_the_check_mode_keyword(api, tmp_path):
    before = api.snapshot(), api.sh("systemctl show api -p MainPID")
    role = {"role": "hotpath.linux.seccomp", "seccomp_state": "disabled", "seccomp_services": ["api"]}
    play = {"hosts": "api", "gather_facts": False, "check_mode": True, "roles": [role]}
    (tmp_path / "site.yml").write_text(yaml.safe_dump([play]))
    printed = succeeds(ansible("ansible-playbook", str(tmp_path / "site.yml"), "-e", "hotpath_allow_restart=true"))
    assert "changed=1 " in printed
    assert (api.snapshot(), api.sh("systemctl show api -p MainPID")) == before
