"""From sysfs and options to parameters."""

import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._core.machine import Machine
from plugins.module_utils._core.plan import Request
from plugins.module_utils._switches.mitigations import parameters, selection, tenants
from plugins.module_utils._switches.mitigations.observe import Observed, describe
from plugins.module_utils._switches.mitigations.sysfs import classify
from plugins.module_utils._switches.mitigations.table import BY_NAME, TABLE
from plugins.module_utils._system.boot.state import Boot

INTEL = Machine("x86_64", "6.12", "GenuineIntel", "Xeon", 4, "Debian", False)
AMD, ARM = replace(INTEL, cpu_vendor="AuthenticAMD"), replace(INTEL, architecture="aarch64", cpu_vendor="unknown")
ALL_ON = dict.fromkeys(BY_NAME, "Mitigation: on")
POINTERS = "Mitigation: __user pointer sanitization"
OLD_KERNEL = {
    "meltdown": "Mitigation: PTI",
    "spectre_v1": POINTERS,
    "spectre_v2": "Vulnerable: Minimal generic ASM retpoline",
}


def classified(texts):
    return {name: classify(text) for name, text in texts.items()}


def line(base="", texts=ALL_ON, machine=INTEL, **options):  # pylint: disable=dangerous-default-value
    chosen = selection.select(Request("disabled", options), classified(texts), machine)
    return " ".join(parameters.edit_to_disable(chosen, base.split()).of(base.split()))


def facts(texts, running="", machine=INTEL):
    return describe(Observed(classified(texts), Boot("GRUB", running.split()), machine, None, []))


@pytest.mark.parametrize(
    ("text", "exposure", "active"),
    [
        ("Not affected\n", "not_affected", False),
        ("Mitigation: Retpolines; BHI: Vulnerable; PBRSB-eIBRS: Not affected", "mitigated", True),
        ("Mitigation: Clear CPU buffers; SMT vulnerable", "mitigated", True),
        ("Mitigation: Clear CPU buffers: user/kernel boundary", "mitigated", True),
        ("Mitigation: safe RET, no microcode", "mitigated", True),
        ("Mitigation: TSX disabled", "mitigated", False),
        ("Mitigation: CSV2, BHB", "mitigated", True),
        ("Mitigation: CSV2, but not BHB", "mitigated", False),
        ("Mitigation: Vulnerable, KVM: Not affected", "vulnerable", False),
        ("Vulnerable", "vulnerable", False),
        ("Vulnerable, IBPB: disabled", "vulnerable", False),
        ("Vulnerable: Clear CPU buffers attempted, no microcode; SMT Host state unknown", "vulnerable", True),
        ("Vulnerable: Safe RET, no microcode", "vulnerable", True),
        ("Vulnerable: LFENCE", "vulnerable", True),
        ("Vulnerable: eIBRS with unprivileged eBPF", "vulnerable", True),
        ("Vulnerable: Unprivileged eBPF enabled", "vulnerable", True),
        ("Vulnerable: Minimal generic ASM retpoline", "vulnerable", True),
        ("Vulnerable: No microcode", "vulnerable", False),
        ("Vulnerable: __user pointer sanitization and usercopy barriers only; no swapgs barriers", "vulnerable", False),
        ("KVM: Mitigation: VMX disabled", "mitigated", False),
        ("KVM: Mitigation: Split huge pages", "mitigated", True),
        ("KVM: Vulnerable", "vulnerable", False),
        ("Processor vulnerable", "vulnerable", False),
        ("Unknown: Dependent on hypervisor status", "unknown", None),
        ("Unknown (XEN PV detected, hypervisor mitigation required)", "unknown", None),
    ],
)
def test_exposure_and_cost_differ(text, exposure, active):
    assert (classify(text).status, classify(text).exposure, classify(text).active) == (text.strip(), exposure, active)


@given(st.text())
def test_an_unfamiliar_status_is_unknown_never_off(text):
    assert (classify(f"New{text}").exposure, classify(f"New{text}").active) == ("unknown", None)


def test_what_stays_mitigated_under_mitigations_off_costs_nothing():
    texts = {"l1tf": "Mitigation: PTE Inversion", "itlb_multihit": "KVM: Mitigation: VMX disabled", "mds": "Vulnerable"}
    assert facts(texts, "mitigations=off")["costs_time"] is False
    assert facts({**texts, "brand_new": "Mitigation: Something"})["costly"] == ["brand_new"]
    assert facts({})["costs_time"] is None


def test_store_bypass_costs_only_where_it_is_tied_to_seccomp():
    opt_in = "Mitigation: Speculative Store Bypass disabled via prctl"
    assert facts({"spec_store_bypass": opt_in})["costly"] == []
    tied = facts({"spec_store_bypass": f"{opt_in} and seccomp"})
    assert (tied["costly"], tied["tied_to_seccomp"]) == (["spec_store_bypass"], True)


def test_each_state_names_the_parameter_behind_it():
    texts = {**ALL_ON, "srbds": "Not affected", "brand_new": "Vulnerable"}
    found = facts(texts, "mitigations=auto nopti nospectre_v2 mds=off -- tsa=off")["vulnerabilities"]
    assert {
        name: found[name]["parameters"] for name in ("meltdown", "retbleed", "mmio_stale_data", "tsa", "srbds")
    } == {
        "meltdown": ["pti=off"],
        "retbleed": ["nospectre_v2"],
        "mmio_stale_data": ["mitigations=auto"],
        "tsa": ["mitigations=auto"],
        "srbds": [],
    }
    assert found["brand_new"]["parameters"] == ["mitigations=auto"]
    assert facts(ALL_ON, "nospectre_v2", AMD)["vulnerabilities"]["retbleed"]["parameters"] == []


def test_the_preset_takes_along_what_the_kernel_ties_to_it():
    article = "nospectre_v1 nospectre_v2 pti=off mds=off tsx_async_abort=off"
    clearing = "mmio_stale_data=off reg_file_data_sampling=off"
    assert line() == f"{article} {clearing} retbleed=off indirect_target_selection=off"
    assert line(machine=AMD) == f"{article} {clearing} indirect_target_selection=off"
    assert line(machine=ARM) == "nospectre_v2 nospectre_bhb kpti=0"


def test_what_no_parameter_can_change_gets_none_and_takes_nothing_along():
    texts = {"mds": "Not affected", "tsx_async_abort": "Mitigation: TSX disabled", "mmio_stale_data": "Mitigation: on"}
    assert line(texts=texts) == line(texts=texts, keep=["mmio"]) == ""
    assert line(texts=OLD_KERNEL) == "nospectre_v2 pti=off"


def test_all_is_one_word_unless_something_is_kept_or_the_kernel_is_old():
    assert line("a mitigations=auto,nosmt b", preset="all") == "mitigations=off a b"
    assert line("mitigations=off mitigations=auto", preset="all") == "mitigations=off"
    assert line(preset="all", machine=ARM) == "mitigations=off kpti=0"
    assert line(preset="all", texts=OLD_KERNEL) == "nospectre_v2 pti=off"
    words = set(line(preset="all", keep=["PTI"]).split())
    assert {"l1tf=off", "spec_rstack_overflow=off"} <= words
    assert not {"mitigations=off", "pti=off"} & words


@pytest.mark.parametrize(
    ("base", "result"),
    [
        ("a pti=on b", "pti=off a b"),
        ("nopti", "nopti"),
        ("mitigations=off", "mitigations=off"),
        ("mitigations=off pti=on", "pti=off mitigations=off"),
        ("a -- pti=on", "pti=off a -- pti=on"),
    ],
)
def test_the_words_of_others_are_replaced_only_where_they_conflict(base, result):
    assert line(base, vulnerabilities=["Meltdown"]) == result


def test_keep_overrules_the_words_of_others():
    assert line("a nopti", keep=["pti"], vulnerabilities=["SWAPGS"]) == "nospectre_v1 a"
    assert line("mitigations=off", keep=["pti"]) == line(preset="all", keep=["pti"])


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"keep": ["taa"]}, "tsx_async_abort .* mds "),
        ({"keep": ["its"], "preset": "all"}, "indirect_target_selection .* spectre_v2 "),
        (
            {"keep": ["its"], "vulnerabilities": ["pti"], "base": "spectre_v2=off"},
            "indirect_target_selection .* spectre_v2 ",
        ),
        ({"keep": ["meltdwn"]}, "meltdwn.* meltdown"),
        ({"vulnerabilities": ["ghostwrite"]}, "ghostwrite.* meltdown"),
        ({"keep": ["pti"], "vulnerabilities": ["meltdown"]}, "meltdown .*vulnerabilities.*keep"),
    ],
)
def test_an_impossible_choice_is_refused(options, named):
    with pytest.raises(Refusal, match=named):
        line(**options)


@pytest.mark.parametrize(
    ("base", "result"),
    [
        ("a mitigations=off nopti spectre_bhi=off mds=full,nosmt", "a mds=full,nosmt"),
        ("mitigations=auto,nosmt,no_user_kernel a", "mitigations=auto,nosmt a"),
        ("kvm.nx_huge_pages=0 indirect_target_selection=vmexit tsa=vm a", "a"),
        ("mitigations=auto spectre_v2=on", "mitigations=auto spectre_v2=on"),
    ],
)
def test_enabled_removes_what_weakens_and_adds_no_stricter_setting(base, result):
    assert parameters.edit_to_enable("x86_64", base.split()).of(base.split()) == result.split()


def test_people_are_accounts_with_a_shell_or_a_directory_service():
    accounts = [
        "root:x:0:0::/:/bin/bash",
        "one:x:1000:1::/:/bin/bash\r",
        "app:x:1001:1::/:/sbin/nologin",
        "+",
        "two:x:1002:1::/:",
    ]
    assert tenants.people("\n".join(accounts), "passwd: files sss # ldap\n") == ["one", "two", "anyone in sss"]


@given(st.lists(st.tuples(st.integers(0, 65534), st.sampled_from(["/bin/sh", "/usr/sbin/nologin", "/bin/false"]))))
def test_only_ordinary_accounts_with_a_shell_count(accounts):
    passwd = "".join(f"u{uid}:x:{uid}:1::/:{shell}\n" for uid, shell in accounts)
    assert tenants.people(passwd, "") == [
        f"u{uid}" for uid, shell in accounts if 1000 <= uid < 60000 and shell == "/bin/sh"
    ]


def parts(texts=ALL_ON, machine=INTEL, **options):  # pylint: disable=dangerous-default-value
    chosen = selection.select(Request("disabled", options), classified(texts), machine)
    return [[one.name for one in part.off] for part in chosen.parts()]


def test_the_parts_of_an_api_server():
    buffers = ["mds", "tsx_async_abort", "mmio_stale_data", "reg_file_data_sampling"]
    branches = ["spectre_v2", "retbleed", "indirect_target_selection"]
    assert parts() == [["spectre_v1"], branches, ["meltdown"], buffers]
    assert parts(keep=["pti", "swapgs"]) == [branches, buffers]
    assert parts(machine=AMD, vulnerabilities=["srso", "tsa", "retbleed"]) == [
        ["retbleed", "spec_rstack_overflow"],
        ["tsa"],
    ]


@given(st.sets(st.sampled_from(list(BY_NAME)), min_size=1), st.sampled_from([INTEL, AMD, ARM]), st.data())
def test_any_choice_of_parts_switches_off_those_and_no_others(names, machine, data):
    def off(some):
        chosen = selection.select(Request("disabled", {"vulnerabilities": some}), classified(ALL_ON), machine)
        return sorted(one.name for one in chosen.off)

    offered = parts(machine=machine, vulnerabilities=list(names))
    assert sorted(name for part in offered for name in part) == off(list(names))
    if taken := [name for part in offered if data.draw(st.booleans()) for name in part]:
        assert off(taken) == sorted(taken)


def test_each_vulnerability_has_its_cves():
    assert all(one.cves and all(re.fullmatch(r"CVE-20\d\d-\d{4,5}", cve) for cve in one.cves) for one in TABLE)


NEW_KERNEL = replace(INTEL, kernel="6.17.0-1-generic")
VECTORS = "mitigations=auto,no_user_kernel,no_guest_host"
BEHIND_VECTORS = "nospectre_v2 pti=off retbleed=off indirect_target_selection=off l1tf=off vmscape=off"


@pytest.mark.parametrize(
    ("machine", "keep", "expected"),
    [
        (NEW_KERNEL, "spec_store_bypass", f"nospectre_v1 {VECTORS}"),
        (NEW_KERNEL, "mds", f"nospectre_v1 {VECTORS}"),
        (NEW_KERNEL, "pti", f"nospectre_v1 {BEHIND_VECTORS.replace(' pti=off', '')}"),
        # There the word does nothing today, and would switch off what is kept after an upgrade.
        (INTEL, "pti", "nospectre_v1"),
    ],
)
def test_attack_vectors_stay_unless_they_take_what_is_kept_and_then_the_rest_stays_off(machine, keep, expected):
    assert line(VECTORS, machine=machine, vulnerabilities=["spectre_v1"], keep=[keep]) == expected


@pytest.mark.parametrize(
    ("word", "machine", "off"),
    [
        ("mitigations=,no_user_kernel", NEW_KERNEL, "spectre_v1 meltdown"),
        ("mitigations=auto,nosmt,no_user_user", NEW_KERNEL, "spec_store_bypass"),
        ("mitigations=auto,no_user_kernel,no_such,no_guest_host", NEW_KERNEL, "spectre_v1 meltdown"),
        ("mitigations=no_user_kernel,no_user_user", NEW_KERNEL, ""),
        ("mitigations=auto,no_user_kernel", INTEL, ""),
    ],
)
def test_an_attack_vector_accounts_only_for_what_it_switches_off(word, machine, off):
    host = selection.of_host(classified(ALL_ON), machine)
    assert [name for name in BY_NAME if parameters.switches_off(name, [word], host)] == off.split()


@given(st.lists(st.sampled_from(["auto", "off", "", "nosmt", "no_user_kernel", "no_guest_host", "no_x"]), min_size=1))
def test_no_value_of_mitigations_switches_off_what_is_kept(values):
    words = line(f"mitigations={','.join(values)}", machine=NEW_KERNEL, keep=["pti"]).split()
    assert not parameters.switches_off("meltdown", words, selection.of_host(classified(ALL_ON), NEW_KERNEL))


@pytest.mark.parametrize(("guests", "costly"), [(None, []), ("KVM guests run", ["vmscape", "spec_rstack_overflow"])])
def test_what_runs_only_between_host_and_guest_costs_only_with_guests(guests, costly):
    texts = {
        "vmscape": "Mitigation: IBPB before exit to userspace",
        "spec_rstack_overflow": "Mitigation: IBPB on VMEXIT only",
    }
    assert describe(Observed(classified(texts), Boot("GRUB", []), AMD, guests, []))["costly"] == costly
