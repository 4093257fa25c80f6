"""Whole plans on a model of a BLS host, the loader with the most command lines to keep in agreement."""

import functools
import re
import shlex
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._core.host import Moment
from plugins.module_utils._core.machine import Machine
from plugins.module_utils._core.plan import Note, Plan, Request, SetFile
from plugins.module_utils._core.record import Record
from plugins.module_utils._switches.audit import boot_plan
from plugins.module_utils._switches.audit import observe as audit
from plugins.module_utils._switches.mitigations.observe import Observed, describe
from plugins.module_utils._switches.mitigations.planner import plan
from plugins.module_utils._switches.mitigations.sysfs import Exposure, classify
from plugins.module_utils._switches.mitigations.table import BY_NAME, KEYS
from plugins.module_utils._system.boot import cmdline, defaults, grub_bls
from plugins.module_utils._system.boot.grub_bls import ENTRIES
from plugins.module_utils._system.boot.places import KERNEL_CMDLINE
from plugins.module_utils._system.boot.state import OWNER, Boot
from tests.support.refusals import refused

INTEL = Machine("x86_64", "6.12", "GenuineIntel", "Xeon", 4, "Linux", False)
NEW, OLD, NEWEST = (f"{ENTRIES}/id-5.14.0-{build}.el9.conf" for build in (10, 9, 11))
WORDS = ["quiet", "console=a", "console=b", 'a="b c"', "pti=on", "pti=off", "nopti", "mds=full", "mds=off", " "]
WORDS += ["mitigations=auto,nosmt", "mitigations=off", "spectre_v2=on", "spectre-v2=off", "spectre_bhi=off"]
REQUESTS = [
    Request("disabled"),
    Request("disabled", {"preset": "all"}),
    Request("disabled", {"preset": "all", "keep": ["pti"]}),
    Request("disabled", {"vulnerabilities": ["mds"]}),
    Request("enabled"),
]
DISABLED, ORIGINAL = REQUESTS[0], Request("original")
lines = st.builds(
    lambda words, end: " ".join(["root=/dev/a", *words, *end]),
    st.lists(st.sampled_from(WORDS), max_size=6),
    st.sampled_from([[], ["--", "single"]]),
)


def entry(line):
    return f"title Linux\noptions {line}\ngrub_class os"


@functools.lru_cache(maxsize=None)  # noqa: UP033 (this also runs on Python 3.8)
def answer_of(shell, *argv):
    """The text of the defaults is among the arguments, and most of the tests' time went on starting the shell."""
    return shell.attempt(argv)


class Model:
    owner = OWNER

    def __init__(self, shell, line="root=/dev/a", other=None, kernelopts=False, texts=None, **observed):
        self.shell, self.record, self.running, self.changes = shell, Record(), cmdline.split(line), observed
        self.texts = texts or dict.fromkeys(BY_NAME, "Mitigation: on")
        self.environment = {"kernelopts": line} if kernelopts else {}
        self.files = {
            NEW: entry("$kernelopts $tuned_params" if kernelopts else line),
            OLD: entry(other or line),
            KERNEL_CMDLINE: f"{line}\n",
            defaults.PATH: f"GRUB_DEFAULT=saved\nGRUB_CMDLINE_LINUX='{line}'",
        }

    def read(self, path):
        return self.files.get(path)

    def attempt(self, argv):
        return answer_of(self.shell, *argv)

    @property
    def setup(self):
        files = {path: text for path, text in self.files.items() if path != defaults.PATH}
        block = defaults.observe_block(self, self.record, self.owner)
        return grub_bls.read(files, self.record, block, self.environment, self.running)

    def plan(self, request):
        statuses = {name: classify(text) for name, text in self.texts.items()}
        observed = Observed(statuses, Boot("BLS", self.running, self.setup), INTEL, None, [])
        return plan(replace(observed, **self.changes), request, self.record)

    def converge(self, request, operations=99):
        result = self.plan(request)
        self.record = self.record.expecting(request, result, [])
        for operation in result.operations[:operations]:
            if isinstance(operation, SetFile):
                self.files[operation.path] = operation.after
            elif not isinstance(operation, Note):
                self.environment["kernelopts"] = operation.argv[-1].partition("=")[2]
        return result

    def reboot(self, **texts):
        self.running, self.texts = self.setup.next_boot, {**self.texts, **texts}


@settings(max_examples=150)
@given(
    lines,
    lines,
    st.booleans(),
    st.lists(st.tuples(st.sampled_from(REQUESTS), st.integers(0, 8)), min_size=1, max_size=3),
)
def test_any_command_line_survives_any_requests_and_interruptions(host, line, other, kernelopts, calls):
    model = Model(host, line, other, kernelopts)
    found = dict(model.files), dict(model.environment)
    for request, operations in calls:
        if len(model.converge(request, operations).operations) <= operations:
            assert model.plan(request).operations == []
            assert model.setup.next_boot == model.setup.new_kernel == model.setup.defaults.configured.words
        assert cmdline.without(model.setup.next_boot, KEYS) == cmdline.without(cmdline.split(line), KEYS)
    model.converge(ORIGINAL)
    assert (model.files, model.environment) == found


class AuditModel(Model):
    owner = "hotpath-audit"

    def plan(self, request):
        result, observed = Plan(), audit.Observed(None, "boot", boot=Boot("BLS", self.running, self.setup))
        boot_plan.add_command_line(result, observed, request, self.record)
        return result


@pytest.mark.parametrize("kernelopts", [False, True])
@pytest.mark.parametrize("audit_first", [False, True])
def test_lifting_audit_0_shares_the_command_line_with_the_mitigations(host, kernelopts, audit_first):
    line = "root=/dev/a audit=0 audit_backlog_limit=9 quiet"
    mitigations, lifting = Model(host, line, None, kernelopts), AuditModel(host, line, None, kernelopts)
    lifting.files, lifting.environment = mitigations.files, mitigations.environment
    found = dict(lifting.files), dict(lifting.environment)
    calls = [(mitigations, DISABLED), (lifting, Request("enabled"))][:: -1 if audit_first else 1]
    for model, request in calls:
        assert model.converge(request).pending.reboot
    assert [model.plan(request).operations for model, request in calls] == [[], []]
    for words in (lifting.setup.next_boot, lifting.setup.new_kernel, lifting.setup.defaults.configured.words):
        assert {"audit=0", "audit_backlog_limit=9", "pti=off"} & set(words) == {"audit_backlog_limit=9", "pti=off"}
    for model, dummy in reversed(calls):
        model.converge(ORIGINAL)
    assert (lifting.files, lifting.environment) == found


def test_a_kernel_installed_meanwhile_is_restored_too(host):
    model = Model(host, "root=/dev/a pti=on quiet")
    model.converge(DISABLED)
    model.files[NEWEST] = entry(model.files[KERNEL_CMDLINE].strip())
    del model.files[OLD]
    assert model.plan(DISABLED).operations == []
    model.converge(ORIGINAL)
    assert model.files[NEWEST] == entry("root=/dev/a pti=on quiet")
    assert OLD not in model.files


def test_a_new_kernel_without_our_words_is_drift(host):
    model = Model(host)
    model.converge(DISABLED)
    model.files[NEWEST] = entry("root=/dev/a")
    assert [operation.path for operation in model.plan(DISABLED).operations] == [NEWEST]


def test_what_others_add_meanwhile_stays_and_our_words_go(host):
    model = Model(host, "root=/dev/a pti=on")
    model.converge(DISABLED)
    # As grubby does it: each line gets the word, and the defaults get their final value written out.
    line = " ".join([*model.setup.next_boot, "audit=1"])
    baked = model.files[defaults.PATH].replace("'root=/dev/a pti=on'", f'"{line}"')
    model.files.update({NEW: entry(line), OLD: entry(f"{line} mds=full"), defaults.PATH: baked})
    model.converge(DISABLED)
    assert "mds=full" not in model.files[OLD]
    model.converge(ORIGINAL)
    assert model.files[NEW] == entry("root=/dev/a audit=1 pti=on")
    assert model.files[OLD] == entry("root=/dev/a audit=1 mds=full pti=on")
    assert model.files[defaults.PATH] == 'GRUB_DEFAULT=saved\nGRUB_CMDLINE_LINUX="root=/dev/a audit=1 pti=on"\n'


@pytest.mark.parametrize(
    ("environment", "words"),
    [({}, ["new"]), ({"saved_entry": "id-5.14.0-9.el9"}, ["old"]), ({"saved_entry": "1"}, ["old"])],
)
def test_the_entry_that_boots(host, environment, words):
    model = Model(host, "new", "old")
    model.environment = environment
    assert model.setup.next_boot == words


def test_a_variable_that_overrules_us_is_refused(host):
    model = Model(host, kernelopts=True)
    model.environment["tuned_params"] = "pti=on"
    with pytest.raises(Refusal, match="tuned_params"):
        model.plan(DISABLED)


@pytest.mark.parametrize("text", ["options a\r\n", "options a\noptions b\n"])
def test_an_ambiguous_entry_is_refused(host, text):
    model = Model(host)
    model.files[OLD] = text
    with refused(naming=[OLD]):
        model.plan(DISABLED)


def test_a_reboot_stays_pending_without_any_step(host):
    model = Model(host)
    model.converge(DISABLED)
    again = model.plan(DISABLED)
    assert (again.operations, again.pending.reboot, again.unmet) == ([], True, [])


def test_the_kernel_is_held_to_what_was_asked(host):
    request = Request("disabled", {"keep": ["meltdown"]})
    model = Model(host)
    chosen = [loss.rpartition("(")[2].partition(":")[0] for loss in model.converge(request).gives_up]
    model.reboot(**{**dict.fromkeys(chosen, "Vulnerable"), "retbleed": "Mitigation: Enhanced IBRS"})
    assert model.plan(request).unmet == []
    model.reboot(spectre_v2="Mitigation: Retpolines", meltdown="Vulnerable", srbds="Vulnerable")
    still_on, *lost = model.plan(request).unmet
    assert re.search("spectre_v2.*Mitigation: Retpolines", still_on)
    assert [text.split()[0] for text in lost] == ["meltdown", "srbds"]

    model.converge(ORIGINAL)
    model.reboot(**{**dict.fromkeys(BY_NAME, "Mitigation: on"), "mds": "Vulnerable"})
    rest = model.plan(ORIGINAL)
    assert ([text.split()[0] for text in rest.warnings], rest.unmet) == (["mds"], [])
    assert [text.split()[0] for text in model.plan(Request("enabled")).unmet] == ["mds"]


def test_entries_that_never_change_their_text_and_those_that_were_off_are_no_failure(host):
    texts = {"mds": "Vulnerable: No microcode", "meltdown": "Mitigation: PTI", "l1tf": "Mitigation: PTE Inversion"}
    model = Model(
        host, texts={**texts, "gather_data_sampling": "Mitigation: Microcode (locked)", "new": "Mitigation: on"}
    )
    model.converge(REQUESTS[1])
    model.reboot(meltdown="Vulnerable", new="Vulnerable")
    assert model.plan(REQUESTS[1]).unmet == []
    model.converge(ORIGINAL)
    model.reboot(**texts, new="Mitigation: on")
    assert model.plan(ORIGINAL).unmet == []


def test_enabled_keeps_its_record_only_where_it_lifts_something(host):
    assert Model(host, "root=/dev/a mitigations=off").plan(Request("enabled")).keeps_record
    assert not Model(host).plan(Request("enabled")).keeps_record


def test_a_hypervisor_is_refused_unless_accepted(host):
    model = Model(host, virtual_machines="kvm_intel is in use")
    with refused("virtual_machines", ["kvm_intel"]):
        model.plan(DISABLED)
    assert model.plan(Request("disabled", {"accept": ["Virtual_Machines"]})).operations


@pytest.mark.parametrize(
    ("options", "changes", "warning"),
    [
        ({}, {"people": ["one"]}, None),
        (
            {},
            {"texts": {"meltdown": "Mitigation: PTI"}},
            "spectre_v1, spectre_v2, mds, tsx_async_abort",
        ),
        ({"vulnerabilities": ["srso"]}, {"machine": replace(INTEL, cpu_vendor="AuthenticAMD")}, "retbleed"),
    ],
)
def test_warnings(host, options, changes, warning):
    warnings = Model(host, **changes).plan(Request("disabled", options)).warnings
    assert [warning in text for text in warnings] == ([True] if warning else [])


def test_a_line_that_the_kernel_would_cut_is_refused(host):
    with pytest.raises(Refusal, match="2047"):
        Model(host, "x" * 1900).plan(DISABLED)


def test_our_word_in_an_edited_line_of_the_defaults_fails_the_undo_and_keeps_the_record(host):
    model = Model(host)
    model.converge(REQUESTS[1])
    model.files[defaults.PATH] = model.files[defaults.PATH].replace('LINUX="', 'LINUX="audit=1 ')
    model.converge(ORIGINAL)
    rest = model.plan(ORIGINAL)
    assert (rest.operations, rest.keeps_record) == ([], True)
    assert "'mitigations=off'" in rest.unmet[0]


def test_a_word_that_the_owner_deletes_from_the_defaults_stays_deleted(host):
    model = Model(host, "root=/dev/a mitigations=off")
    model.converge(Request("enabled"))
    model.files[defaults.PATH] = model.files[defaults.PATH].replace("'root=/dev/a mitigations=off'", '"root=/dev/a"')
    model.converge(ORIGINAL)
    assert "mitigations" not in model.files[defaults.PATH]


def test_an_empty_first_variable_stays_empty_so_that_grubby_leaves_the_file_alone(host):
    model = Model(host)
    model.files[defaults.PATH] = 'GRUB_CMDLINE_LINUX_DEFAULT="selinux=1"\n'
    model.converge(REQUESTS[1])
    assert model.setup.defaults.configured.lines == ("", "mitigations=off selinux=1")


def test_an_entry_with_kernelopts_written_out_gets_the_replaced_word_back(host):
    model = Model(host, "root=/dev/a mitigations=auto,nosmt", kernelopts=True)
    assert "SMT" in model.converge(REQUESTS[1]).gives_up[-1]
    model.files[NEW] = entry(f"{model.environment['kernelopts']} audit=1")
    model.converge(ORIGINAL)
    assert model.files[NEW] == entry("root=/dev/a audit=1 mitigations=auto,nosmt")


def test_the_advice_for_a_missing_kernelopts_keeps_what_the_host_boots_with(host):
    model = Model(host, kernelopts=True)
    booted = ["root=/dev/a", "rd.luks.uuid=1", 'a="b c"', "skew_tick=1"]
    model.running, model.environment = ["BOOT_IMAGE=/vmlinuz", *booted], {"tuned_params": "skew_tick=1"}
    with pytest.raises(Refusal, match="grub2-editenv") as refusal:
        model.plan(DISABLED)
    name, dummy, value = shlex.split(str(refusal.value).partition("grub2-editenv")[2])[-1].partition("=")
    model.environment[name] = value
    assert model.setup.next_boot == booted
    assert model.converge(DISABLED).pending.reboot


def test_an_unused_entry_without_its_variable_blocks_nothing(host):
    model = Model(host, other="$kernelopts")
    assert model.converge(DISABLED).operations
    assert model.files[OLD] == entry("$kernelopts")


def test_a_word_that_the_owner_sets_after_the_undo_is_theirs(host):
    model = Model(host)
    model.converge(DISABLED)
    model.converge(ORIGINAL)
    model.record = replace(model.record, applied_at=Moment("boot", 1))
    model.files[NEW] = entry("root=/dev/a mds=off")
    assert model.plan(ORIGINAL).operations == []


def test_each_part_names_its_cves_and_one_that_does_not_run_is_none(host):
    texts = {"meltdown": "Mitigation: PTI", "spectre_v2": "Vulnerable", "mds": "Mitigation: Clear CPU buffers"}
    result = Model(host, "root=/dev/a mds=full,nosmt", texts=texts).plan(DISABLED)
    isolation, buffers = result.returns["parts"]
    assert isolation == {
        "name": "meltdown",
        "options": {"vulnerabilities": ["meltdown"]},
        "gives_up": ["Code that runs on this host may read all kernel memory (meltdown: CVE-2017-5754)."],
    }
    assert "mds=full,nosmt" in buffers["gives_up"][1]


def test_isolation_that_only_protects_kaslr_is_costly_and_goes_only_with_its_risk(host):
    statuses = {"meltdown": Exposure("Not affected", "not_affected", True), "spectre_v2": classify("Mitigation: BHB")}
    arm = replace(INTEL, architecture="aarch64")
    model = Model(host, statuses=statuses, machine=arm)
    assert "meltdown" in describe(Observed(statuses, Boot("BLS", []), arm, None, []))["costly"]
    assert "weaker_kaslr" in " ".join(model.converge(DISABLED).warnings)
    assert "kpti=0" not in model.setup.next_boot
    request = Request("disabled", {"accept": ["weaker_kaslr"]})
    assert "KASLR" in " ".join(model.converge(request).gives_up)
    model.reboot()
    statuses["spectre_v2"] = classify("Vulnerable")
    assert "meltdown" in model.plan(request).unmet[0]
    statuses["meltdown"] = classify("Not affected")
    settled = model.plan(request)
    assert ("kpti=0" in model.running, settled.operations, settled.unmet) == (True, [], [])


def test_kernelopts_changes_though_no_entry_uses_it_today(host):
    model = Model(host, "root=/dev/a mitigations=off")
    del model.files[KERNEL_CMDLINE]
    model.environment["kernelopts"] = "root=/dev/a mitigations=off"
    model.converge(Request("enabled"))
    assert (model.environment["kernelopts"], model.setup.new_kernel) == ("root=/dev/a", ["root=/dev/a"])
    model.converge(ORIGINAL)
    assert model.environment["kernelopts"] == "root=/dev/a mitigations=off"


ALL = REQUESTS[1]
OLDER = {name: "Mitigation: on" for name in BY_NAME if name not in ("tsa", "indirect_target_selection")}


def switched_off(host, request, has_machine=True):
    """On a kernel that knows fewer vulnerabilities than we do."""
    model = Model(host, texts=OLDER)
    off = [one["name"] for one in model.converge(request).returns["parts"]]
    model.reboot(**{name: "Vulnerable" for name in OLDER if name in "+".join(off).split("+")})
    machine = replace(INTEL, vulnerabilities=tuple(OLDER)).for_comparing()
    model.record = replace(model.record, machine=machine if has_machine else None)
    assert model.plan(request).departures == []
    model.changes["machine"] = replace(INTEL, kernel="6.13")
    return model


def asking(request, **options):
    return replace(request, options={**request.options, **options})


@pytest.mark.parametrize("has_machine", [True, False], ids=["this release", "an earlier release"])
@pytest.mark.parametrize("name", ["tsa", "not_yet_found"])
def test_a_new_vulnerability_under_mitigations_off_is_drift_until_it_is_accepted_by_name(host, name, has_machine):
    model = switched_off(host, ALL, has_machine)
    model.reboot(**{name: "Vulnerable", "old_microcode": "Vulnerable", "elsewhere": "Not affected"})
    for dummy in range(2):
        (told,) = model.converge(ALL).departures
        assert f"add {name} to accept" in told
    accepted = model.converge(asking(ALL, accept=[name]))
    assert (accepted.departures, accepted.only_tidies, bool(accepted.pending)) == ([], True, False)
    assert (model.plan(ALL).departures, model.plan(asking(ALL, accept=[name])).operations) == ([], [])


@pytest.mark.parametrize("name", ["tsa", "not_yet_found"])
def test_the_advice_to_keep_a_new_vulnerability_mitigated_works(host, name):
    model = switched_off(host, ALL)
    model.reboot(**{name: "Vulnerable"})
    assert model.converge(asking(ALL, keep=[name])).pending.reboot
    model.reboot(**{name: "Mitigation: on"})
    after = model.plan(asking(ALL, keep=[name]))
    assert (after.operations, after.departures, after.unmet) == ([], [], [])
    assert ("pti=off" in model.running, {"mitigations=off", "tsa=off"} & set(model.running)) == (True, set())


def test_a_later_run_adds_no_parameter_for_a_new_vulnerability_unasked(host):
    keeping = REQUESTS[2]
    model = switched_off(host, keeping)
    model.reboot(tsa="Mitigation: on")
    with pytest.raises(Refusal) as refusal:
        model.plan(keeping)
    assert refusal.value.risk == "tsa"
    assert model.plan(Request("disabled", {"vulnerabilities": ["tsa"]})).pending.reboot, "it is named"
    assert model.plan(ORIGINAL).pending.reboot


def test_a_new_vulnerability_that_stays_mitigated_needs_no_consent(host):
    model = switched_off(host, DISABLED)
    model.reboot(tsa="Mitigation: on", not_yet_found="Vulnerable")
    assert (model.plan(DISABLED).departures, model.plan(DISABLED).operations) == ([], [])


def test_a_first_change_says_what_it_opens_without_being_told(host):
    model = Model(host, texts={**OLDER, "not_yet_found": "Mitigation: on", "l1tf": "Not affected"})
    opens = model.plan(asking(ALL, accept=["mds"])).returns["opens"]
    assert set(opens) == {*OLDER, "not_yet_found"} - {"l1tf", "mds"}
    assert model.plan(Request("disabled", {"vulnerabilities": ["pti"]})).returns["opens"] == []


def test_a_wider_request_on_a_switched_host_says_what_it_opens_too(host):
    model = Model(host, texts={**OLDER, "not_yet_found": "Mitigation: on"})
    model.converge(Request("disabled", {"vulnerabilities": ["pti"]}))
    model.reboot(meltdown="Vulnerable")
    assert set(model.plan(ALL).returns["opens"]) == {*OLDER, "not_yet_found"} - {"meltdown"}


def test_lines_without_the_mark_are_not_written_again_and_still_go(host):
    model = Model(host, "root=/dev/a quiet")
    model.files[defaults.PATH] = "GRUB_CMDLINE_LINUX='quiet'\n"
    found = dict(model.files)
    model.converge(DISABLED)
    model.reboot()
    assert " # hotpath\n" in model.files[defaults.PATH]
    model.files[defaults.PATH] = model.files[defaults.PATH].replace(" # hotpath", "")
    model.record.found["block"] = {line.replace(" # hotpath", ""): True for line in model.record.found["block"]}
    assert model.converge(DISABLED).operations == []
    model.converge(ORIGINAL)
    assert model.files == found
