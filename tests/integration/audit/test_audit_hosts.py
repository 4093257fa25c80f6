"""Audit as hosts really have it set up, in a real kernel. Each test leaves the virtual machine as it was found."""

import json
import re
from pathlib import Path

import pytest

from tests.support.faults import kill_sweep
from tests.support.real_host import fails, outcomes, succeeds
from tests.support.real_tuning import stored

CASES = Path(__file__).parents[3] / "tests/cases/audit"
LEAVE = {"hotpath_allow_reboot": True, "hotpath_allow_restart": True, "hotpath_services": ["api"]}
NEVER = "-a never,task"
NAMES = "-w /etc/hosts -p wa -k names"


def play(vm, playbook, **variables):
    succeeds(vm.play(playbook, **{**LEAVE, **variables}))


def live(vm):
    return vm.sh("auditctl -l").splitlines()


@pytest.fixture
def case(vm):
    """Installs a case's rules, and loads them as a boot would."""

    def install(name, load="augenrules --load"):
        vm.sh("rm /etc/audit/rules.d/*")
        vm.copy(CASES / name, "/etc/audit" if name == "hand-written-main" else "/etc/audit/rules.d")
        vm.sh(load)
        return vm.snapshot()

    vm.sh("rm -rf /root/audit; cp -a /etc/audit /root/audit")
    yield install
    vm.sh("rm -r /etc/audit; cp -a /root/audit /etc/audit; auditctl -D; auditctl -e 1")
    assert not vm.exists("/var/lib/hotpath")


def test_a_call_is_logged_then_silent_then_logged_and_auditd_never_restarts(vm, case):
    before, auditd = case("debian-default"), vm.sh("pidof auditd")
    watch = "-w /root/secret -p wa -k secret"
    vm.sh(f"auditctl {watch}")
    assert vm.audits_the_api()
    assert watch in vm.refusal("syscall_audit", state="disabled")
    asked = {"state": "disabled", "services": "api", "accept": "silenced_audit_rules"}
    assert (vm.switch("syscall_audit", "--check", **asked)["changed"], live(vm), vm.snapshot()) == (
        True,
        [watch],
        before,
    )
    result = vm.switch("syscall_audit", **asked)
    assert (result["gives_up"][1].endswith(watch), result["pending"]["restart"]) == (True, ["api.service"])
    assert (result["before"]["summary"], result["after"]["hook"]) == ("on, 1 rule", "none")
    assert vm.audits_the_api(), "the rule binds only new processes"
    vm.sh("systemctl restart api")
    assert not vm.audits_the_api()
    again = vm.switch("syscall_audit", **asked)
    assert (again["changed"], any(again["pending"].values())) == (False, False)

    assert vm.switch("syscall_audit", state="original")["pending"]["restart"] == ["api.service"]
    assert not vm.audits_the_api()
    vm.sh("systemctl restart api")
    assert not any(vm.switch("syscall_audit", state="original")["pending"].values())
    assert vm.audits_the_api()
    assert (live(vm), vm.sh("pidof auditd"), vm.snapshot()) == ([watch], auditd, before)


def test_a_restore_is_done_only_once_everything_that_started_under_the_rule_has_ended(vm, case):
    """shop has no process, and starts one elsewhere, as 'docker compose up -d' does."""
    before, leave = case("debian-default"), {"hotpath_allow_restart": True}
    folder, shop = "/run/systemd/system", "[Unit]\nWants=shop-web.service\n[Service]\nType=oneshot\nRemainAfterExit=yes"
    vm.write(f"{folder}/shop.service", f"{shop}\nExecStart=/bin/true\n")
    vm.write(f"{folder}/shop-web.service", "[Unit]\nPartOf=shop.service\n[Service]\nExecStart=/bin/sleep 3600\n")
    vm.write(f"{folder}/db.service", "[Service]\nExecStart=/bin/sleep 3600\n")
    web = "systemctl show --value -p MainPID shop-web"
    first = vm.sh(f"systemctl daemon-reload; systemctl start shop; {web}")
    succeeds(vm.play("apply", syscall_audit_state="disabled", syscall_audit_services="api,shop", **leave))
    second = vm.sh(f"systemctl start db; {web}")

    done = vm.play("restore", **leave)
    assert (done.returncode != 0, outcomes(done)) == (True, {"pending": "vm"})
    assert ": db.service." in fails(done)
    assert (len({first, second, vm.sh(web)}), vm.exists("/var/lib/hotpath/syscall_audit.json")) == (3, True)
    succeeds(vm.play("restore", syscall_audit_services="db", **leave))
    assert (vm.audits_the_api(), vm.snapshot()) == (True, before)
    vm.sh(f"systemctl stop shop db; cd {folder}; rm shop.service shop-web.service db.service; systemctl daemon-reload")


def test_an_earlier_task_rule_goes_second_now_and_at_the_next_load(vm, case):
    before = case("always-task-first")
    (trace,) = live(vm)
    vm.switch("syscall_audit", state="disabled", accept="silenced_audit_rules")
    assert live(vm) == [NEVER, trace]
    vm.sh("augenrules --load")
    assert live(vm) == [NEVER, trace]
    vm.switch("syscall_audit", state="original")
    assert (live(vm), vm.snapshot()) == ([trace], before)
    vm.sh("auditctl -a never,task")
    assert vm.fact("syscall_audit")["summary"] == "partly off"


def test_a_kill_at_every_step_loses_nothing(vm, case):
    case("always-task-first")
    options = {"state": "disabled", "accept": ["silenced_audit_rules"]}
    kill_sweep(vm, "syscall_audit", options, f"auditctl -l | head -n 1 | grep -e '{NEVER}'", also="auditctl -l")


def test_a_rule_that_stops_the_load_is_reported(vm, case):
    case("rule-that-fails", load="! augenrules --load")
    assert live(vm) == ["No rules"]
    vm.sh("auditctl -e 0")
    fact = vm.fact("syscall_audit")
    assert "'-w /opt/missing-example" in fact["load_failure"]
    assert "not loaded: -a always,exit" in fact["load_failure"]
    assert (fact["summary"], fact["costs_time"]) == ("on, no rules, paused by -e 0", True)


@pytest.mark.parametrize(
    ("name", "cause"), [("unknown-syscall", "system call stime"), ("unknown-user-before-ours", "user nosuchuser")]
)
def test_a_name_that_the_host_lacks_is_reported(vm, case, name, cause):
    case(name, load="! augenrules --load")
    fact = vm.fact("syscall_audit")
    assert (live(vm), fact["locked"], fact["locked_at_boot"]) == (["No rules"], False, False)
    assert re.search(f"has no {cause}.* not loaded: -w /etc/hosts", fact["load_failure"])


def test_names_that_the_host_has_raise_no_alarm(vm, case):
    case("debian-default")
    rule = "-a always,exit -F arch=b32 -S stime,open -F uid=daemon -F gid!=adm -F auid!=unset -F dir=/etc"
    vm.write("/etc/audit/rules.d/50-site.rules", f"{rule}\n")
    vm.sh("augenrules --load")
    assert (len(live(vm)), vm.fact("syscall_audit")["load_failure"]) == (1, None)


def test_a_rule_without_its_newline_stays_as_it_is(vm, case):
    before = case("no-final-newline-before-ours")
    vm.switch("syscall_audit", state="disabled", accept="silenced_audit_rules")
    vm.sh("auditctl -D; augenrules --load")
    assert live(vm) == [NEVER, NAMES]
    vm.switch("syscall_audit", state="original")
    assert (live(vm), vm.snapshot()) == ([NAMES], before)


def test_the_advice_for_two_glued_files_mends_them(vm, case):
    case("glued-already", load="! augenrules --load")
    advice = vm.fact("syscall_audit")["load_failure"]
    vm.sh(re.search(r"Add the newline: (.*?\.rules)\.", advice)[1])
    assert vm.switch("syscall_audit", state="disabled", accept="silenced_audit_rules")["after"]["load_failure"] is None
    vm.sh(re.search(r"or with '(.*?)'", advice)[1])
    assert live(vm) == [NEVER, NAMES, "-w /etc/group -p wa -k people"]
    vm.switch("syscall_audit", state="original")


def test_a_file_with_prepend_and_its_journal_are_taken_over(vm, case):
    before = case("debian-default")
    stored = (CASES.parent / "formats/1/journals/syscall_audit.json").read_text()
    ((path, (text,)),) = json.loads(stored)["record"]["files"].items()
    vm.write("/var/lib/hotpath/syscall_audit.json", stored)
    vm.write(path, text)
    vm.sh("augenrules --load")
    result = vm.switch("syscall_audit", state="disabled")
    assert (result["changes"], any(result["pending"].values())) == ([f"write {path}"], False)
    vm.sh("augenrules --load; ! grep -e -A /etc/audit/audit.rules")
    assert live(vm) == [NEVER]
    vm.switch("syscall_audit", state="original")
    assert live(vm) == ["No rules"]
    # The journal is another host's. It tells of another boot, so it would wait for a reboot, and of no backup file.
    vm.sh("rm -rf /var/lib/hotpath")
    assert [line for line in vm.snapshot() if ".prev" not in line] == [line for line in before if ".prev" not in line]
    vm.sh("! grep -r never,task /etc/audit")


@pytest.mark.manual("syscall_audit.md#undoing-it-by-hand")
def test_the_manuals_undo_by_hand_works(vm, case, reader):
    case("always-task-first")
    rules, compiled = live(vm), vm.sh("cat /etc/audit/audit.rules")
    vm.switch("syscall_audit", state="disabled", accept="silenced_audit_rules")
    vm.sh("augenrules --load")
    vm.sh(reader.take("syscall_audit.md").text)
    vm.sh("rm -r /var/lib/hotpath")
    assert (live(vm), vm.sh("cat /etc/audit/audit.rules"), vm.audits_the_api()) == (rules, compiled, True)


def test_a_hand_written_file_is_refused(vm, case):
    case("hand-written-main", load="auditctl -R /etc/audit/audit.rules")
    assert "-w /etc/passwd" in vm.refusal("syscall_audit", state="disabled", accept="silenced_audit_rules")


def test_a_stock_rule_is_left_alone_and_lifted_reversibly(vm, case):
    before = case("fedora-default", load="augenrules --load; systemctl restart api")
    assert not vm.switch("syscall_audit", state="disabled", services="api")["changed"]
    assert not vm.audits_the_api()
    play(vm, "apply", syscall_audit_state="enabled")
    assert vm.audits_the_api()
    vm.sh("augenrules --load")
    assert live(vm) == ["No rules"]
    play(vm, "restore")
    assert (live(vm), vm.audits_the_api(), vm.snapshot()) == ([NEVER], False, before)


def test_tune_puts_audit_back_without_a_reboot_and_remembers_what_is_left(vm, tmp_path):
    load = {"benchmark_url": "http://127.0.0.1:8080/", "benchmark_duration": 1, "benchmark_warmup": 0}
    settings = {"hotpath_pairs": 2, "hotpath_keep": "none", "hotpath_profile": False, "hotpath_allow_reboot": False}
    tuning = {"hotpath_steps": ["syscall_audit"], "benchmark_connections": 4, **load, **settings}
    # A service that nobody has named starts with the API, and only under the rule.
    vm.write("/run/systemd/system/api.service.d/db.conf", "[Unit]\nWants=db.service\n")
    exempt = "ExecCondition=sh -c 'auditctl -l | grep -q never,task'"
    vm.write("/run/systemd/system/db.service", f"[Service]\n{exempt}\nExecStart=/bin/sleep 3600\n")
    vm.sh("systemctl daemon-reload")
    play(vm, "tune", **tuning, hotpath_results_dir=str(tmp_path / "first"))
    assert len(stored(tmp_path, "first")[0]["vm"]["steps"][0]["samples"]) == 4
    fact = vm.fact("syscall_audit")
    assert (live(vm), fact["drifted"], "db.service" in fact["problems"][0]) == (["No rules"], True, True)
    succeeds(vm.play("tune", "--check", **{**LEAVE, **tuning}, hotpath_results_dir=str(tmp_path / "second")))
    vm.sh("systemctl stop db; cd /run/systemd/system; rm -r db.service api.service.d; systemctl daemon-reload")
    play(vm, "restore", hotpath_allow_reboot=False)
    assert (vm.audits_the_api(), vm.exists("/var/lib/hotpath")) == (True, False)


def test_locked_rules_are_a_risk_of_their_own_and_take_a_reboot(vm, case):
    before = case("cis-immutable")
    assert "locked_audit_rules" in vm.refusal("syscall_audit", state="disabled", accept="silenced_audit_rules")
    accept = ["silenced_audit_rules", "locked_audit_rules"]
    result = vm.switch("syscall_audit", state="disabled", services="api", accept=accept)
    assert (len(result["gives_up"]), result["pending"]["reboot"], NEVER in live(vm)) == (1 + 5, True, False)
    play(vm, "apply", syscall_audit_state="disabled")
    assert (live(vm)[0], len(live(vm)), vm.fact("syscall_audit")["summary"]) == (NEVER, 6, "never,task, locked")

    assert vm.switch("syscall_audit", state="original")["pending"]["reboot"]
    assert [line for line in vm.snapshot() if line != "syscall_audit.json"] == before[:-1]
    # The fixture cannot put the rules back while they are locked.
    vm.sh("rm /etc/audit/rules.d/99-finalize.rules")
    play(vm, "restore")
    assert vm.audits_the_api()


def test_audit_0_is_lifted_reversibly(vm):
    theirs = "/etc/default/grub.d/60-theirs.cfg"
    vm.write(theirs, 'GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX audit=0"\n')
    vm.sh("update-grub")
    before = vm.snapshot(), vm.sh("cat /boot/grub/grub.cfg")
    vm.reboot()
    nothing = vm.switch("syscall_audit", state="disabled")
    assert (nothing["changed"], nothing["after"]["summary"], nothing["after"]["costs_time"]) == (
        False,
        "audit=0",
        False,
    )
    play(vm, "apply", syscall_audit_state="enabled")
    assert vm.audits_the_api()
    assert vm.switch("syscall_audit", state="original")["pending"]["reboot"]
    assert vm.sh("cat /boot/grub/grub.cfg") == before[1]
    vm.sh(f"rm {theirs}; update-grub")
    assert not vm.switch("syscall_audit", state="original")["pending"]["reboot"]
    assert vm.snapshot() == [line for line in before[0] if theirs not in line]


def test_journald_alone_is_held_back(vm):
    vm.sh("""
        systemctl disable auditd audit-rules; mv /usr/sbin/auditctl /root/
        systemctl enable systemd-journald-audit.socket
        mkdir -p /etc/systemd/journald.conf.d; printf '[Journal]\\nAudit=yes\\n' > /etc/systemd/journald.conf.d/on.conf
    """)
    before = vm.snapshot()
    vm.reboot()
    assert vm.fact("syscall_audit")["summary"] == "on, no rules, by journald"
    play(vm, "apply", syscall_audit_state="disabled")
    assert "enabled 0" in vm.sh("/root/auditctl -s")
    assert vm.fact("syscall_audit")["hook"] == "never_enabled"
    play(vm, "restore")
    assert "enabled 1" in vm.sh("/root/auditctl -s")
    assert vm.snapshot() == before
    vm.sh("""
        rm -r /etc/systemd/journald.conf.d; systemctl disable systemd-journald-audit.socket
        mv /root/auditctl /usr/sbin/; systemctl enable --now audit-rules auditd
    """)
