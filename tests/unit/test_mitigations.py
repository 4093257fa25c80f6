from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._boot import cmdline
from plugins.module_utils._boot.grub_debian import REGENERATE, Grub
from plugins.module_utils._boot.state import Boot
from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._core.machine import Machine
from plugins.module_utils._core.plan import Request
from plugins.module_utils._core.record import Record
from plugins.module_utils._mitigations import selection
from plugins.module_utils._mitigations.observe import Observed
from plugins.module_utils._mitigations.planner import plan
from plugins.module_utils._mitigations.sysfs import classify
from plugins.module_utils._mitigations.table import BY_NAME

INTEL = Machine("x86_64", "6.12", "GenuineIntel", "Xeon", 4, "Debian", False)
ON, OFF = classify("Mitigation: on"), classify("Vulnerable")
ALL_ON = dict.fromkeys(BY_NAME, ON)
DISABLED, ORIGINAL = Request("disabled"), Request("original")


def observed(base=("quiet",), statuses=ALL_ON, **changes):
    grub = Grub(list(base), list(base), [["root=UUID=1", "ro", *base]], None)
    return replace(Observed(statuses, Boot("GRUB", list(base), grub), INTEL, False), **changes)


def edits(base=(), statuses=ALL_ON, machine=INTEL, **options):
    chosen = selection.select(Request("disabled", options), statuses, machine)
    return selection.edits(chosen, base, machine.architecture)


def switched(before, request, rebooted_into=None):
    """The host and record after the plan's steps, and after a reboot if statuses are given."""
    first = plan(before, request, Record())
    base = before.boot.grub.base
    words = cmdline.edited(base, *edits(base, before.statuses, **request.options))
    grub = Grub(words, base, [words], first.steps[0].after if first.steps else None)
    boot = Boot("GRUB", words if rebooted_into else base, grub)
    return replace(before, boot=boot, statuses=rebooted_into or before.statuses), Record().expecting(request, first, [])


@pytest.mark.parametrize(
    ("text", "exposure", "active"),
    [
        ("Not affected\n", "not_affected", False),
        ("Mitigation: Retpolines; BHI: Vulnerable; PBRSB-eIBRS: Not affected", "mitigated", True),
        ("Mitigation: TSX disabled", "mitigated", False),
        ("Mitigation: Vulnerable, KVM: Not affected", "vulnerable", False),
        ("Vulnerable, IBPB: disabled", "vulnerable", False),
        ("Vulnerable: Clear CPU buffers attempted, no microcode; SMT Host state unknown", "vulnerable", True),
        ("Vulnerable: Safe RET, no microcode", "vulnerable", True),
        ("Vulnerable: No microcode", "vulnerable", False),
        ("KVM: Mitigation: VMX disabled", "mitigated", False),
        ("Processor vulnerable", "vulnerable", False),
        ("Unknown (XEN PV detected, hypervisor mitigation required)", "unknown", None),
    ],
)
def test_exposure_and_cost_differ(text, exposure, active):
    assert (classify(text).exposure, classify(text).active) == (exposure, active)


@given(st.text())
def test_an_unfamiliar_status_is_unknown_never_off(text):
    status = classify(f"New{text}")
    assert (status.status, status.exposure, status.active) == (f"New{text}".strip(), "unknown", None)


def test_the_preset_takes_along_what_the_kernel_ties_to_it():
    expected = "nospectre_v1 nospectre_v2 pti=off mds=off tsx_async_abort=off mmio_stale_data=off"
    expected += " reg_file_data_sampling=off retbleed=off indirect_target_selection=off"
    assert edits() == (expected.split(), [])
    assert "retbleed=off" not in edits(machine=replace(INTEL, cpu_vendor="AuthenticAMD"))[0]
    assert edits(machine=replace(INTEL, architecture="aarch64"))[0] == ["nospectre_v2", "nospectre_bhb", "kpti=0"]


def test_what_the_cpu_lacks_gets_no_parameter():
    assert edits(statuses={"spectre_v1": ON, "meltdown": classify("Not affected")}) == (["nospectre_v1"], [])


def test_all_is_one_word_unless_something_is_kept():
    assert edits(["mitigations=auto,nosmt"], preset="all") == (["mitigations=off"], ["mitigations"])
    words, _ = edits(preset="all", keep=["PTI"])
    assert "l1tf=off" in words
    assert not {"mitigations=off", "pti=off"} & set(words)


def test_the_words_of_others_are_replaced_only_where_they_conflict():
    assert edits(["pti=on"], vulnerabilities=["meltdown"]) == (["pti=off"], ["pti", "nopti"])
    assert edits(["nopti"], vulnerabilities=["meltdown"]) == edits(["mitigations=off"]) == ([], [])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"keep": ["taa"]}, "tsx_async_abort cannot be kept while mds goes off"),
        ({"keep": ["meltdwn"]}, "Did you mean meltdown"),
        ({"keep": ["pti"], "vulnerabilities": ["meltdown"]}, "in both"),
        ({"keep": ["pti"], "base": ["mitigations=off"]}, "already hold mitigations=off"),
    ],
)
def test_an_impossible_choice_is_refused(options, cause):
    with pytest.raises(Refusal, match=cause):
        edits(**options)


@given(
    st.lists(
        st.sampled_from(["quiet", "console=a", "pti=on", "nopti", "mds=full", "mitigations=auto", "--", 'a="b c"'])
    ),
    st.sampled_from(["api_server", "all"]),
    st.sets(st.sampled_from(sorted(BY_NAME)), min_size=1),
)
def test_any_command_line_converges_and_comes_back(base, preset, affected):
    request = Request("disabled", {"preset": preset})
    after, record = switched(observed(base, dict.fromkeys(affected, ON)), request, dict.fromkeys(affected, OFF))
    assert selection.others(after.boot.running) == selection.others(base)
    again = plan(after, request, record)
    assert (again.steps, bool(again.pending), again.unmet) == ([], False, [])
    if after.boot.grub.drop_in:
        removal, regenerate = plan(after, ORIGINAL, record).steps
        assert (removal.after, regenerate) == (None, REGENERATE)


def test_a_reboot_stays_pending_without_any_step():
    after, record = switched(observed(), DISABLED)
    again = plan(after, DISABLED, record)
    assert (again.steps, again.pending.reboot, again.unmet) == ([], True, [])


def test_the_kernel_is_held_to_what_was_asked():
    request = Request("disabled", {"keep": ["meltdown"]})
    after, record = switched(observed(), request, {**dict.fromkeys(BY_NAME, OFF), "spectre_v2": ON, "retbleed": ON})
    still_on, no_longer_on = plan(after, request, record).unmet
    assert "spectre_v2 says 'Mitigation: on'" in still_on
    assert no_longer_on.startswith("meltdown was mitigated")
    back = observed(statuses={**ALL_ON, "mds": OFF})
    assert [text.split()[0] for text in plan(back, ORIGINAL, record).unmet] == ["mds"]


def test_guards_name_their_risk():
    edited_menu = observed()
    edited_menu.boot.grub.entries[0].append("needed_to_boot")
    for host, risk in ((observed(runs_virtual_machines=True), "virtual_machines"), (edited_menu, "stale_boot_menu")):
        with pytest.raises(Refusal, match=f"add {risk} to accept"):
            plan(host, DISABLED, Record())
        assert plan(host, Request("disabled", {"accept": [risk]}), Record()).steps


def test_enabled_does_not_claim_what_someone_else_keeps_off():
    with pytest.raises(Refusal, match="mitigations=off, which this collection did not set"):
        plan(observed(["mitigations=off"]), Request("enabled"), Record())


def test_a_line_that_the_kernel_would_cut_is_refused():
    with pytest.raises(Refusal, match="2047 bytes"):
        plan(observed(["x" * 1900]), DISABLED, Record())
