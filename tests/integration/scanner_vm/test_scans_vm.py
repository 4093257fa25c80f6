"""A real scanner agrees with the report on the switches that need a kernel of their own."""

from tests.support.scanner import HARDENED, MITIGATION_RULES, Scanner, agreed, switch_and_foretell

WHO = "-F auid>=1000 -F auid!=unset"
RULES = "-w /etc/passwd -p wa -k identity\n" + "".join(
    f"-a always,exit -F arch={arch} -S chmod {WHO} -k perm_mod\n"
    f"-a always,exit -F arch={arch} -S init_module {WHO} -k modules\n"
    f"-a always,exit -F arch={arch} -S execve -C uid!=euid -k setuid\n"
    f"-a always,exit -F arch={arch} -S execve -C gid!=egid -k setgid\n"
    for arch in ("b32", "b64")
)


def test_audit(vm):
    vm.write("/etc/audit/rules.d/50-site.rules", RULES)
    vm.sh("augenrules --load")
    # SUSE's check tells by this line of its own auditd.service where the rules are.
    vm.sh("echo ExecStartPost=-/sbin/augenrules --load >> /usr/lib/systemd/system/auditd.service")
    scanners = [Scanner(vm, "audit_rules_(?!priv)|auditd_enabled|grub2_audit|journald", "ubuntu2404")]
    scanners.append(Scanner(vm, "enable_syscall_auditing", "sle15"))
    before = scanners[0].scan() | scanners[1].scan()
    told = switch_and_foretell(vm, "syscall_audit", state="disabled", accept="silenced_audit_rules")
    vm.sh("systemctl restart api")
    assert not vm.audits_the_api()
    assert (len(told), agreed(told, before, scanners[0].scan() | scanners[1].scan())) == (5, told)


def test_the_mitigations(vm):
    """These checks read only files, so no reboot is needed."""
    # The guides want the words in the main file. The lab's drop-in would replace them.
    vm.sh(f"""
        sed -i 's/^GRUB_CMDLINE_LINUX=.*/GRUB_CMDLINE_LINUX="{HARDENED}"/' /etc/default/grub
        sed -i '/^GRUB_CMDLINE_LINUX=/d' /etc/default/grub.d/50-lab.cfg; update-grub
    """)
    scanner = Scanner(vm, MITIGATION_RULES, "debian12", "ubuntu2204")
    before = scanner.scan()
    assert set(before.values()) == {"pass"}
    told = switch_and_foretell(vm, "cpu_mitigations", state="disabled", preset="all")
    shown = agreed(told, before, scanner.scan())
    assert {("grub2_pti_argument", "wrongly passes"), ("grub2_spectre_v2_argument", "fails")} <= shown
