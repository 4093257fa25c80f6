"""What a journal of version 1 or 2 lacks is filled in as it is read."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from plugins.module_utils._core import journal
from plugins.module_utils._switches.register import SWITCHES
from tests.support import paths

STORED = paths.CASES / "formats"
OURS, THEIRS, COMPILED = "/etc/audit/rules.d/00-hotpath.rules", "/etc/audit/rules.d/10.rules", "/etc/audit/audit.rules"


def opened(version, switch):
    return journal.decode((STORED / f"{version}/journals/{switch}.json").read_text(), switch)


def as_version_2(record):
    return journal.decode(json.dumps({**json.loads(journal.encode(record)), "version": 2}), "journal")


@pytest.mark.parametrize("version", [1, 2])
def test_the_words_for_the_boot_menu_come_from_the_drop_in(version):
    words = ["indirect_target_selection=off", "mds=off", "nospectre_v1", "nospectre_v2", "pti=off"]
    assert list(opened(version, "cpu_mitigations").things("words")) == words


def test_or_from_the_block_in_grubs_defaults():
    record = replace(opened(2, "cpu_mitigations"), found={"keys": {"mds": True}, "added": {"mds=off": True}}, files={})
    assert as_version_2(record).things("words") == {"mds=off": True}


@pytest.mark.parametrize(
    ("was_live", "written", "stored"),
    [
        pytest.param(False, [OURS], False, id="we added the rule"),
        pytest.param(True, [OURS], False, id="we stored a live rule"),
        pytest.param(False, [], True, id="we loaded their stored rule"),
        pytest.param(True, [THEIRS, COMPILED], True, id="we lifted their stored rule"),
        pytest.param(True, [COMPILED], False, id="we deleted their live rule"),
    ],
)
def test_what_was_written_shows_whether_the_hosts_own_files_held_never_task(was_live, written, stored):
    kernel = {"boot_id": "first", "never_task": was_live, "first": was_live}
    found = {"kernel": kernel, "files": {COMPILED: ""}}
    record = replace(opened(2, "syscall_audit"), found=found, files={OURS: [""]} if OURS in written else {})
    converted = as_version_2(replace(record, written=written))
    assert converted.things("kernel") == {**kernel, "stored": stored, "waits_for_boot": False}


def test_our_file_of_an_earlier_change_does_not_pass_for_one_of_theirs():
    """The undo would then leave out the rule that they had added at run time."""
    found = {"kernel": {"boot_id": "first", "never_task": True, "first": True}, "files": {COMPILED: ""}}
    record = replace(opened(2, "syscall_audit"), found=found, files={}, written=[OURS])
    assert as_version_2(record).things("kernel")["stored"] is False


def test_a_moved_container_has_no_known_listeners_or_names():
    container = opened(2, "container_network").things("containers")["api"]
    assert (container["listeners"], container["names"]) == ([], [])


@pytest.mark.parametrize(("version", "is_loaded"), [(2, True), (journal.VERSION, False)])
def test_only_an_old_journal_makes_the_host_compile_the_conversion(version, is_loaded):
    text = json.dumps({**json.loads(journal.encode(opened(2, "seccomp"))), "version": version})
    script = f"import sys, {journal.__name__} as j; j.decode(input(), ''); print('old_journals' in str(sys.modules))"
    printed = subprocess.check_output([sys.executable, "-c", script], input=text, text=True, cwd=paths.ROOT)
    assert printed == f"{is_loaded}\n"


@pytest.mark.parametrize("switch", SWITCHES)
def test_the_conversion_adds_nothing_that_todays_journals_lack(switch):
    record = opened(journal.VERSION, switch)
    assert as_version_2(record) == record
