"""What a security reviewer asks of each switch: the protection, the compliance checks, and the daily work.

The identifiers come from the two sources below. What each check reports was worked out from its source code.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

SOURCES = (
    "ComplianceAsCode (github.com/ComplianceAsCode/content, commit b3a2cca), for the rules and their NIST SP 800-53 "
    "references. It maps them to the CIS benchmarks for Debian 13 (1.0.0), Ubuntu 24.04 (1.0.0) and RHEL 9 (2.0.0), "
    "and to the STIGs for Ubuntu 24.04 (V1R5), RHEL 9 (V2R9) and Oracle Linux 8.",
    "Docker Bench for Security (github.com/docker/docker-bench-security, commit ff26d67), for the CIS Docker "
    "Benchmark 1.6.0.",
)
FAILS, MISSES = "fails", "wrongly passes"


@dataclass(frozen=True)
class Remark:
    # Searched for in the switch's state, its options that are set, and what the step changes and gives up.
    when: str
    text: str


@dataclass(frozen=True)
class Control(Remark):
    outcome: str
    # Its name in the source.
    check: str
    cis: str = ""
    stig: str = ""
    nist: str = ""


@dataclass(frozen=True)
class Review:
    protections: Sequence[Remark] = ()
    controls: Sequence[Control] = ()
    daily_work: Sequence[Remark] = ()


def _audited(what: str, check: str, cis: str, stig: str, nist: str = "AU-2(d), AU-12(c)") -> Control:
    return Control(_BY_RULE, f"{what} are audited", MISSES, check, cis, stig, nist)


def _in_cis(debian: str, ubuntu: str, rhel: str = "") -> str:
    return f"Debian {debian}, Ubuntu {ubuntu}" + (f", RHEL {rhel}" if rhel else "")


_OFF, _ALL_OFF = "state=disabled", r"\(mitigations=off\)"
_BY_RULE = "can no longer be audited"
_NOT_ALL_OFF = ("grub2_mitigation_argument", "", "OL08-00-010424", "CM-6(b)")
_UFW = _in_cis("4.1.2", "4.2.3")
_SECCOMP = ("Docker Bench 5.22", "Docker 5.22")

# fmt: off
REVIEWS = {
    "cpu_mitigations": Review(
        [Remark(_OFF, "Memory isolation")],
        [
            Control(r"\(meltdown\b", "Page table isolation is on", FAILS, "grub2_pti_argument", "", "RHEL-09-212050",
                    "SI-16"),
            Control(_ALL_OFF, "CPU mitigations are not disabled", FAILS, *_NOT_ALL_OFF),
            Control(f"^(?!.*{_ALL_OFF})", "CPU mitigations are not disabled. It looks only for mitigations=off.",
                    MISSES, *_NOT_ALL_OFF),
        ],
        [Remark("", "/sys/devices/system/cpu/vulnerabilities says Vulnerable, and vulnerability scanners report that. "
                    "New kernels get the same parameters. Never run untrusted code on these hosts.")],
    ),
    "syscall_audit": Review(
        [Remark(_OFF, "The audit trail")],
        [
            Control(_BY_RULE, "System call auditing is not disabled. It looks for task,never, and our rule is spelt "
                    "never,task.", MISSES, "audit_rules_enable_syscall_auditing"),
            _audited("Changes to /etc/passwd", "audit_rules_usergroup_modification_passwd",
                     _in_cis("6.2.3.13", "6.2.3.8", "6.3.3.8"), "UBTU-24-200280, RHEL-09-654240"),
            _audited("Changes of permissions", "audit_rules_dac_modification_chmod",
                     _in_cis("6.2.3.18", "6.2.3.9", "6.3.3.9"), "UBTU-24-900150, RHEL-09-654015"),
            _audited("Loads of kernel modules", "audit_rules_kernel_module_loading_init",
                     _in_cis("6.2.3.32", "6.2.3.19", "6.3.3.19"), "UBTU-24-900340, RHEL-09-654080"),
            _audited("Runs of privileged programs", "audit_rules_suid_privilege_function",
                     "", "UBTU-24-200580, RHEL-09-654010", "AC-6(9), AU-12(3)"),
        ],
        [
            Remark(_BY_RULE, "auditctl -l still lists the rules, but ausearch finds no system calls or file accesses "
                   "of new processes. Alerts that rely on those go quiet, and any other check of an audit rule still "
                   "passes."),
            Remark("no audit records at all", "journalctl shows no audit records any more, not even of logins."),
        ],
    ),
    "seccomp": Review(
        [Remark(_OFF, "The system call filter")],
        [
            Control(f"{_OFF}.* option=containers", "The default seccomp profile is not disabled", FAILS, *_SECCOMP),
            Control(f"{_OFF}(?!.* option=containers).* option=engines", "The default seccomp profile is not "
                    "disabled. It does not see the daemon's own setting.", MISSES, *_SECCOMP),
        ],
        [
            Remark(f"{_OFF}.* option=services", "A drop-in overrides the filter settings in the service's unit file. "
                   "systemctl cat shows it, and systemd-analyze security rates the service worse."),
            Remark(f"{_OFF}.* option=containers", "Your deployment must create the container with seccomp=unconfined, "
                                                 "or the filter returns with the next release."),
        ],
    ),
    "container_network": Review(
        [Remark("", "Network isolation")],
        [Control("", "The host's network namespace is not shared", FAILS, "Docker Bench 5.10", "Docker 5.10")],
        [Remark("", "Your deployment must create the container with host networking. docker port shows nothing, and "
                    "two copies of the container cannot listen on the same port.")],
    ),
    "netfilter": Review(
        [
            Remark(_OFF, "The firewall"),
            Remark("state=nftables.*conntrack tool", "Connection tracking"),
            Remark(r"state=nftables.*\b(recent|hashlimit|timer tick)\b", "Exact rate limits"),
        ],
        [
            Control(rf"{_OFF}(?!.*\bufw\b).*\bip6?tables-", "iptables denies by default. It is skipped where nftables "
                    "is installed.", FAILS, "set_iptables_default_rule", "Ubuntu 4.4.2.1", "",
                    "CA-3(5), CM-7(b), SC-7(23)"),
            Control(rf"{_OFF}.*\bufw\b", "ufw is active", FAILS, "check_ufw_active", _UFW, "UBTU-24-100310"),
            Control(rf"{_OFF}.*\bufw\b", "ufw's service is enabled. It stays so, and loads no rule.", MISSES,
                    "service_ufw_enabled", _UFW),
            Control(rf"{_OFF}.*\bfirewalld\b", "firewalld is enabled", FAILS, "service_firewalld_enabled",
                    "RHEL 4.1.2", "RHEL-09-251015", "AC-4, CM-7(b), SC-7(21)"),
            Control(rf"{_OFF}.*(?<!-)\bnftables\.service", "nftables is enabled", FAILS, "service_nftables_enabled",
                    "Ubuntu 4.3.9"),
            Control(rf"{_OFF}.*daemon\.json", "Docker may change iptables", FAILS, "Docker Bench 2.4", "Docker 2.4"),
        ],
        [
            Remark(_OFF, "Every port that a program opens is reachable, unless a firewall in front of the host stops "
                         "it. Do not save the iptables rules: that would overwrite the saved ones with none."),
            Remark(rf"{_OFF}.*daemon\.json", "A new container has no network unless it uses the host's."),
            Remark("state=nftables", "Use nft list ruleset in place of iptables -L. To change a rule, edit the saved "
                   "iptables file and run hotpath.linux.apply. Do not run iptables-save over that file."),
            Remark("state=iptables_nft", "The iptables command works as before, and iptables-legacy shows no rules."),
        ],
    ),
    "network_path": Review(
        [Remark(r"\(no_packet_sockets\)", "Traffic monitoring")],
        daily_work=[Remark("", "The service hotpath-network-path repeats the settings at each boot, over any that were "
                               "made by hand. After resizing a host, run hotpath.linux.apply again.")],
    ),
}
# fmt: on

Kind = TypeVar("Kind", bound=Remark)


def review(states: Mapping[str, str], options: Mapping[str, Mapping[str, Any]], sentences: Sequence[str]) -> Review:
    """Only what applies to a step."""
    subjects = [(REVIEWS[switch], _subject(state, options[switch], sentences)) for switch, state in states.items()]
    return Review(
        [one for known, subject in subjects for one in _applying(known.protections, subject)],
        [one for known, subject in subjects for one in _applying(known.controls, subject)],
        [one for known, subject in subjects for one in _applying(known.daily_work, subject)],
    )


def _subject(state: str, options: Mapping[str, Any], sentences: Sequence[str]) -> str:
    named = [f"option={name}" for name, value in options.items() if value]
    return " ".join([f"state={state}", *named, *sentences])


def _applying(remarks: Sequence[Kind], subject: str) -> Iterator[Kind]:
    return (one for one in remarks if re.search(one.when, subject, re.DOTALL))
