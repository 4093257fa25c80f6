"""The whole lifecycle on a model of a host. tests/integration/loaders has the real generator."""

import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils._core import journal
from plugins.module_utils._core.errors import HotpathError
from plugins.module_utils._core.host import Moment, Output
from plugins.module_utils._core.journal import Journal
from plugins.module_utils._core.lifecycle import Lifecycle
from plugins.module_utils._core.machine import VULNERABILITIES as DIRECTORY
from plugins.module_utils._core.plan import Request
from plugins.module_utils._switches.mitigations.switch import SWITCH
from plugins.module_utils._system.boot import defaults
from plugins.module_utils._system.boot.state import _LOADER_INFO
from tests.support import paths
from tests.support.refusals import refused

CASES = paths.CASES
MENU, DROP_IN = "/boot/grub/grub.cfg", "/etc/default/grub.d/zz-hotpath.cfg"
JOURNAL = "/var/lib/hotpath/cpu_mitigations.json"
ENTRY = """menuentry 'Linux {title}' $menuentry_id_option 'gnulinux-{title}-1' {{
\tinsmod ext2
\tset root='hd0,gpt1'
\tsearch --no-floppy --fs-uuid --set=root --hint-bios=hd0,gpt1 1234
\tlinux\t/boot/vmlinuz-{version} root=UUID=1234 ro {words}
\tinitrd\t/boot/initrd.img-{version}
}}
"""
STIBP = "Mitigation: untrained return thunk; SMT enabled with STIBP protection"
TPM = {"/sys/class/tpm/tpm0/dev": "10:224", "/sys/block/dm-0/dm/uuid": "CRYPT-LUKS2-1-root"}


class Machine:
    """Debian with GRUB. Its files are a dictionary, and only the shell that reads GRUB's defaults is real."""

    def __init__(self, shell, words="quiet", **statuses):
        self.shell, self.boots, self.links, self.answers = shell, 0, {}, {}
        self.files = {defaults.PATH: f'GRUB_CMDLINE_LINUX="{words}"\n', "/proc/cpuinfo": "vendor_id: AuthenticAMD"}
        self.files[MENU] = self.generated()
        self.reboot(**(statuses or {"meltdown": "Mitigation: PTI"}))

    def generated(self):
        paths = sorted(path for path in self.files if path.startswith(defaults.PATH))
        words = " ".join(defaults.evaluate(self, paths).words)
        kinds = [("6.2", "6.2", words), ("6.2-recovery", "6.2", f"single {words}"), ("6.1", "6.1", words)]
        entries = "".join(ENTRY.format(title=title, version=version, words=line) for title, version, line in kinds)
        return f'set default="0"\n### BEGIN /etc/grub.d/10_linux ###\n{entries}'

    def reboot(self, **statuses):
        self.boots += 1
        self.files["/proc/cmdline"] = "BOOT_IMAGE=" + self.files[MENU].split("linux\t")[1].split("\n")[0]
        self.files.update({f"{DIRECTORY}/{name}": text for name, text in statuses.items()})

    def edit(self, path, old, new, count=-1):
        assert old in self.files[path]
        self.files[path] = self.files[path].replace(old, new, count)

    def switch(self, state="disabled", **options):
        return Lifecycle(SWITCH, self, Journal(self, SWITCH.name)).converge(Request(state, options))

    def attempt(self, argv, stdin=None):
        if argv[0] == "sh":
            return self.shell.attempt([*argv[:4], argv[4] + "".join(self.files[path] for path in argv[5:])])
        if argv[0] == "update-grub":
            self.files[MENU] = self.generated()
        return Output(0, self.generated() if argv[0] == "grub-mkconfig" else self.answers.get(argv[0], ""), "")

    def run(self, argv, stdin=None):
        return self.attempt(argv).stdout

    def read(self, path):
        return self.files.get(path)

    def start_of(self, path, length):
        return bytes(length)

    def exists(self, path):
        return path in self.files

    def resolve(self, path):
        return self.links.get(path, path)

    def names_in(self, folder):
        return sorted({path[len(folder) + 1 :].split("/")[0] for path in self.files if path.startswith(f"{folder}/")})

    def write(self, path, content, mode=None):
        self.files[path] = content

    def remove(self, path):
        self.files.pop(path, None)

    def now(self):
        return Moment(str(self.boots), 1)

    def has(self, program):
        return True

    def missing_parents(self, *_):
        return []

    make_directory = discard_draft = remove_directory_if_empty = missing_parents


@pytest.fixture(autouse=True, scope="module")
def on_x86():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "uname", lambda: os.uname_result(("Linux", "host", "6.12", "1", "x86_64")))
        yield


REPAIRS = [
    ("root=UUID=1234", "root=/dev/mapper/repaired", 1),
    ("6.1 root=UUID=1234", "6.1 root=/dev/mapper/repaired", 1),
    (" ro ", " ro rootflags=subvol=rescued ", 1),
    ("hd0,gpt1 1234", "hd0,gpt1 5678", -1),
    ("initrd.img-6.2", "initrd.img-6.2.good", 1),
    ("vmlinuz-6.2", "vmlinuz-6.2.good", 1),
    ("single", "single nomodeset", 1),
    ('default="0"', 'default="2"', 1),
    ("}\n", "}\nmenuentry 'Rescue' {\nlinux /boot/rescue\n}\n", 1),
]


@pytest.mark.parametrize("repair", REPAIRS)
def test_a_menu_that_was_repaired_by_hand_stays_and_nothing_is_left(host, repair):
    machine = Machine(host)
    machine.edit(MENU, *repair)
    found = dict(machine.files)
    with pytest.raises(HotpathError, match=MENU):
        machine.switch()
    assert machine.files == found


@pytest.mark.parametrize("repair", REPAIRS)
def test_the_way_back_keeps_a_repair_too_and_its_advice_finishes_it(host, repair):
    machine = Machine(host)
    machine.switch()
    machine.reboot(meltdown="Vulnerable")
    machine.edit(MENU, *repair)
    repaired = machine.files[MENU]
    for dummy in range(2):
        with pytest.raises(HotpathError, match=rf"{MENU}.*remove 'pti=off'\."):
            machine.switch("original")
        assert (machine.files[MENU], JOURNAL in machine.files) == (repaired, True)
    machine.edit(MENU, " pti=off", "")
    assert machine.switch("original").pending.reboot
    machine.reboot(meltdown="Mitigation: PTI")
    assert not machine.switch("original").pending
    assert machine.files[MENU] == repaired.replace(" pti=off", "")
    assert not {JOURNAL, DROP_IN} & set(machine.files)


def test_accepting_a_stale_menu_does_not_give_up_its_root(host):
    machine = Machine(host)
    machine.edit(MENU, "root=UUID=1234 ro quiet", "root=/dev/md0 ro splash")
    with pytest.raises(HotpathError, match=r"'root=UUID=1234'.*'root=/dev/md0'"):
        machine.switch(accept=["stale_boot_menu"])
    machine.edit(MENU, "root=/dev/md0", "root=UUID=1234")
    assert machine.switch(accept=["stale_boot_menu"]).pending.reboot


def test_a_value_in_the_menu_alone_is_not_ours_for_sharing_a_key_with_ours(host):
    machine = Machine(host, mds="Mitigation: Clear CPU buffers")
    machine.edit(MENU, "quiet", "quiet mitigations=auto,nosmt")
    with refused("stale_boot_menu"):
        machine.switch(preset="all")


@pytest.mark.parametrize(
    "as_built",
    [
        ("root=UUID=1234", "root=LABEL=cloudimg-rootfs"),
        ("quiet\n", "quiet LANG=en_US.UTF-8 KEYTABLE=us\n"),
        ("\tset root='hd0,gpt1'\n", "\tinsmod part_gpt\n"),
        (" --hint-bios=hd0,gpt1", ""),
        ("'Linux ", "'Cloud Linux "),
        ("\tinitrd\t", "\tinitrd16\t"),
    ],
)
def test_what_an_images_builder_wrote_is_no_obstacle_and_its_words_stay(host, as_built):
    def lines():
        return [line for line in machine.files[MENU].splitlines() if line.startswith("\tlinux")]

    machine = Machine(host)
    machine.files["/dev/vda1"] = ""
    machine.links = dict.fromkeys(["/dev/disk/by-uuid/1234", "/dev/disk/by-label/cloudimg-rootfs"], "/dev/vda1")
    machine.edit(MENU, *as_built)
    found = lines()
    assert machine.switch().pending.reboot
    assert lines() == [line.replace("quiet", "pti=off quiet") for line in found]
    machine.switch("original")
    assert lines() == found


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from(["quiet", "pti=on", "mds=full", "console=a"]), unique=True, max_size=3),
    st.integers(1, 3),
    st.sampled_from(["root=/dev/b", "nomodeset", "pti=auto", "LANG=C"]),
    st.booleans(),
)
def test_no_run_takes_a_word_from_any_entry_that_only_the_menu_has(host, words, entry, word, is_switched):
    machine = Machine(host, " ".join(words))
    if is_switched:
        machine.switch()
    parts = machine.files[MENU].split("\n\tinitrd")
    parts[entry - 1] += f" {word}"
    machine.files[MENU] = edited = "\n\tinitrd".join(parts)
    try:
        machine.switch("original" if is_switched else "disabled")
    except HotpathError:
        assert machine.files[MENU] == edited
    assert machine.files[MENU].split("\n\tinitrd")[entry - 1].endswith(word)


@pytest.mark.parametrize("version", ["1", "2"])
def test_an_earlier_journal_is_undone_also_once_the_drop_in_is_gone(host, version):
    machine = Machine(host)
    found = dict(machine.files)
    machine.files[JOURNAL] = (CASES / f"formats/{version}/journals/cpu_mitigations.json").read_text()
    machine.files[DROP_IN] = journal.decode(machine.files[JOURNAL], "").files[DROP_IN][0]
    machine.run(["update-grub"])
    del machine.files[DROP_IN]
    machine.switch("original")
    assert machine.files == found


@pytest.mark.parametrize(
    ("path", "word"), [(defaults.PATH, "dis_ucode_ldr"), (defaults.PATH, "mds=off"), (DROP_IN, "mds=off")]
)
def test_the_undo_ends_though_the_owner_has_removed_a_mitigation_meanwhile(host, path, word):
    machine = Machine(host, meltdown="Mitigation: PTI", mds="Mitigation: Clear CPU buffers")
    machine.switch(vulnerabilities=["pti"])
    machine.reboot(meltdown="Vulnerable")
    machine.files[path] += f'GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX {word}"\n'
    machine.run(["update-grub"])
    assert machine.switch("original").pending.reboot
    machine.reboot(meltdown="Mitigation: PTI", mds="Vulnerable")
    done = machine.switch("original")
    assert not done.pending
    assert any(one.startswith("mds ") for one in done.plan.warnings) is (word == "dis_ucode_ldr")
    assert (JOURNAL in machine.files, machine.files["/proc/cmdline"].split()[-2:]) == (False, ["quiet", word])


def test_our_word_in_an_edited_line_fails_the_undo_before_any_reboot_until_it_is_removed(host):
    machine = Machine(host)
    machine.switch()
    machine.edit(DROP_IN, "pti=off", "pti=off splash")
    machine.run(["update-grub"])
    with pytest.raises(HotpathError, match="'pti=off'"):
        machine.switch("original")
    del machine.files[DROP_IN]
    machine.run(["update-grub"])
    assert (bool(machine.switch("original").pending), JOURNAL in machine.files) == (False, False)


def test_the_undo_asks_for_no_reboot_over_a_word_that_no_file_of_the_loaders_has(host):
    machine = Machine(host)
    machine.switch()
    machine.files["/proc/cmdline"] += " l1tf=off"
    assert not machine.switch("original").pending
    assert JOURNAL not in machine.files


def test_a_disk_that_the_tpm_may_unlock_needs_its_risk_wherever_the_next_boot_changes(host):
    machine = Machine(host)
    machine.files.update(TPM)
    with refused("measured_boot"):
        machine.switch()
    machine.switch(accept=["measured_boot"])
    assert not machine.switch("original").pending
    machine.switch(accept=["measured_boot"])
    machine.reboot()
    with refused("measured_boot"):
        machine.switch("original")
    assert machine.switch("original", accept=["measured_boot"]).pending.reboot


def accounts(*names):
    return {"/etc/passwd": "".join(f"{name}:x:{1000 + n}:1::/:/bin/bash\n" for n, name in enumerate(names))}


SUDO = {"/etc/sudoers": "%wheel\tALL=(ALL:ALL) ALL\n", "/etc/group": "wheel:x:10:admin\n"}
SSS = {"/etc/nsswitch.conf": "passwd: sss files\n"}


@pytest.mark.parametrize(
    "files",
    [
        accounts("one", "two"),
        {**accounts("admin", "two"), **SUDO, "/etc/sudoers.d/two": "two ALL=(ALL) /bin/ls\n#two ALL=(ALL) ALL"},
        {**SSS, "/etc/sssd/sssd.conf": ""},
    ],
)
def test_several_people_who_can_log_in_are_a_risk(host, files):
    machine = Machine(host)
    machine.files.update(files)
    with refused("shared_host"):
        machine.switch()
    assert machine.switch(accept=["shared_host"]).pending.reboot
    assert not machine.switch("original").pending


@pytest.mark.parametrize(
    "files",
    [
        {"/sys/class/tpm/tpm0/dev": "10:224", **accounts("ubuntu")},
        {**accounts("admin", "ssm-user"), **SUDO, "/etc/sudoers.d/ssm-agent-users": "ssm-user ALL=(ALL) NOPASSWD:ALL"},
        {**accounts("ec2-user"), **SSS},
    ],
)
def test_an_ordinary_cloud_image_needs_no_risk(host, files):
    machine = Machine(host)
    machine.files.update(files)
    assert machine.switch().pending.reboot


def test_on_zen_2_retbleed_loses_its_stibp_with_spectre_v2(host):
    machine = Machine(host, "spectre_v2_user=off", spectre_v2="Mitigation: Retpolines", retbleed=STIBP)
    with refused(naming=["retbleed", "spectre_v2", "STIBP"]):
        machine.switch(keep=["retbleed"])
    assert any("STIBP" in loss and "(retbleed" in loss for loss in machine.switch().plan.gives_up)
    assert machine.switch(vulnerabilities=["pti"], keep=["retbleed"]).after["next_boot_parameters"] == []
    machine.reboot(retbleed="Mitigation: untrained return thunk; SMT disabled")
    assert "nospectre_v2" in machine.switch(keep=["retbleed"]).after["next_boot_parameters"]


def test_isolation_that_is_forced_on_a_cpu_without_meltdown_is_shown_and_goes_and_returns(host):
    machine = Machine(host, "pti=on", meltdown="Not affected")
    found = machine.files[MENU]
    assert machine.switch(keep=["pti"]).after["next_boot_parameters"] == ["pti=on"]
    done = machine.switch()
    before = done.proposal.facts
    assert (before["costly"], before["vulnerabilities"]["meltdown"]["parameters"]) == (["meltdown"], ["pti=on"])
    assert (done.after["next_boot_parameters"], "KASLR" in done.plan.gives_up[0]) == (["pti=off"], True)
    machine.reboot()
    done = machine.switch()
    assert (done.plan.operations, bool(done.pending), done.after["costly"]) == ([], False, [])
    machine.switch("original")
    assert machine.files[MENU] == found


def test_the_words_of_an_addon_are_seen_and_never_said_to_be_gone(host):
    machine = Machine(host, meltdown="Vulnerable")
    machine.answers["bootctl"] = (CASES / "systemd-boot/bootctl-addon.json").read_text()
    entry = json.loads(machine.answers["bootctl"])[0]
    machine.files.update({_LOADER_INFO: "systemd-boot 257", "/etc/kernel/cmdline": entry["options"]})
    machine.files["/proc/cmdline"] = entry["cmdline"]
    done = machine.switch()
    assert done.after["next_boot_parameters"] == ["mitigations=off"]
    assert (done.plan.operations, bool(done.pending)) == ([], False)
    for state, options in (("enabled", {}), ("disabled", {"keep": ["pti"]})):
        with refused(naming=["loader/addons/fast.addon.efi", "mitigations=off"]):
            machine.switch(state, **options)
