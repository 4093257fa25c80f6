"""The parsers of the boot configuration. GRUB's defaults are evaluated by a real shell."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils._core.plan import Plan, Request, SetFile
from plugins.module_utils._core.record import Record
from plugins.module_utils._system.boot import (
    cmdline,
    defaults,
    grub_generated,
    grubenv,
    menu,
    state,
)
from plugins.module_utils._system.boot.cmdline import Edit
from tests.support.refusals import refused

WORDS = ["quiet", "console=tty0", "console=ttyS0,115200", 'x="a b"', "pti=on", "nopti", "nopti2", "xpti=on"]
WORDS += ["spectre-v2=on", '"pti=on"', "$kept", "a*", "kvm.nx_huge_pages=force", "kvmxnx_huge_pages=1"]
KEYS = ["pti", "nopti", "spectre_v2", "kvm.nx_huge_pages"]


def entry(title, kind, words):
    return (
        f"menuentry '{title}' --class os $menuentry_id_option 'gnulinux-{kind}-1' {{\n\tlinux\t/vmlinuz {words}\n}}\n"
    )


MENU = f"""function load_video {{
  insmod all_video
}}
### BEGIN /etc/grub.d/10_linux ###
{entry("Linux", "simple", "first")}submenu 'Advanced options' $menuentry_id_option 'gnulinux-advanced' {{
{entry("Linux 6.2", "6.2", "second")}{entry("Linux 6.2 (recovery)", "6.2-recovery", "single")}
{entry("Linux 6.1", "6.1", "third")}}}
### BEGIN /etc/grub.d/40_custom ###
{entry("Mine", "mine", "custom")}"""


@given(st.text(' \t"a=-'))
def test_splitting_loses_nothing_but_spaces_between_words(line):
    words = cmdline.split(line)
    assert "".join("".join(words).split()) == "".join(line.split())
    assert cmdline.split(" ".join(words)) == words


def test_only_double_quotes_protect_spaces():
    assert cmdline.split("""a="b c" 'd e' -- f\n""") == ['a="b c"', "'d", "e'", "--", "f"]


@settings(max_examples=60)
@given(*[st.lists(st.sampled_from(WORDS), max_size=6)] * 2, st.lists(st.sampled_from(KEYS), unique=True), st.booleans())
def test_our_shell_lines_do_what_the_edit_says(host, always, default, drop, for_init):
    default, edit = default + ["--", "single"] * for_init, Edit(("pti=off", "mds=off"), tuple(drop))
    main = [f"GRUB_CMDLINE_LINUX='{' '.join(always)}'", f"GRUB_CMDLINE_LINUX_DEFAULT='{' '.join(default)}'"]
    assert defaults.evaluate(host, [], "\n".join(main + defaults.shell_for(edit))).words == edit.of(always + default)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('GRUB_CMDLINE_LINUX="a"\r\n', ["Unix"]),
        ('\r\nGRUB_CMDLINE_LINUX="a"\r\n', ["Windows"]),
        ('\ufeffGRUB_CMDLINE_LINUX="a"\n', []),
        ('GRUB_CMDLINE_LINUX="a\n', []),
        ("G\0R\0", ["UTF-8"]),
        ("echo noise; exit 0\n", []),
    ],
)
def test_broken_defaults_are_refused(host, text, named):
    with refused(naming=[defaults.PATH, *named]):
        defaults.evaluate(host, [defaults.PATH], text)


@given(st.lists(st.lists(st.sampled_from(WORDS)), max_size=3))
def test_a_menus_words_are_read_as_they_stand(lines):
    text = "".join(entry("Linux", "x", " ".join(words)) for words in lines)
    assert [one.words for one in menu.parse(text)] == lines


@pytest.mark.parametrize(
    ("default", "environment", "words", "ordinary"),
    [
        ("", {}, "first", True),
        ("1>2", {}, "third", True),
        ("Advanced options>Linux 6.2", {}, "second", True),
        ("saved", {"saved_entry": "gnulinux-advanced>gnulinux-6.1-1"}, "third", True),
        ("saved", {"saved_entry": "a kernel that is gone"}, "first", True),
        ("0", {"saved_entry": "2"}, "first", True),
        ("0", {"next_entry": "1>1"}, "single", False),
        ("2", {}, "custom", False),
    ],
)
def test_the_entry_that_boots(default, environment, words, ordinary):
    booting = menu.booting(menu.parse(MENU), default, environment)
    assert (booting.words, booting.ordinary) == ([words], ordinary)


@given(st.dictionaries(st.from_regex("[a-z_]+", fullmatch=True), st.text(" a=\\$#")))
def test_grubenv_is_read_without_its_padding(variables):
    lines = "".join(f"{name}={value}\n".replace("\\", "\\\\") for name, value in variables.items())
    assert grubenv.parse(f"# GRUB Environment Block\n{lines}####") == variables


@pytest.mark.parametrize(
    ("in_menu", "in_defaults", "fresh"),
    [
        ("root=UUID=1 ro", "", True),
        ("root=UUID=1 ro rootflags=subvol=@ quiet splash $vt_handoff", "quiet splash", True),
        ("root=UUID=1 ro a LANG=en_US.UTF-8", "a", True),
        ("root=UUID=1 ro root=/dev/md0", "root=/dev/md0", True),
        ("root=UUID=1 ro", "root=/dev/staged", False),
        ("root=UUID=1 ro rootflags=degraded", "", False),
        ("root=UUID=1 ro a nomodeset", "a", False),
        ("root=UUID=1 ro console=a console=b", "console=b console=a", False),
        ("root=UUID=1 quiet", "quiet", True),
        ("root=UUID=1 rootflags=subvol=@ quiet", "quiet", True),
        ("root=UUID=1 a ${extra_cmdline} quiet", "a quiet", True),
        ("${extra_cmdline} root=LABEL=ROOT rw", "root=LABEL=ROOT rw", True),
        ("root=UUID=1 ${extra_cmdline} quiet nomodeset", "quiet", False),
        ("root=UUID=1 $mine quiet", "quiet", False),
        ("root=UUID=1 rw quiet", "quiet", False),
        ("root=UUID=1 root=/dev/md0 quiet", "quiet", False),
    ],
)
def test_a_menu_is_fresh_only_if_regenerating_would_keep_its_words(in_menu, in_defaults, fresh):
    assert grub_generated._surrounds(in_menu.split(), in_defaults.split()) is fresh


class Files(dict):
    read, exists, resolve = dict.get, dict.__contains__, staticmethod(str)

    def has(self, program):
        return True


DEBIAN = {"/boot/grub/grub.cfg": "menu"}


@pytest.mark.parametrize(
    ("files", "running", "name"),
    [
        (DEBIAN, "BOOT_IMAGE=/vmlinuz", state.GRUB_DEBIAN),
        (DEBIAN, "root=/dev/vda", "unknown (not GRUB)"),
        ({"/boot/grub2/grub.cfg": "menu"}, "BOOT_IMAGE=/vmlinuz", state.GRUB_RPM),
        ({"/boot/grub2/grub.cfg": "insmod blscfg\nblscfg\n"}, "BOOT_IMAGE=/vmlinuz", state.GRUB_BLS),
        ({"/sys/firmware/efi": "", "/etc/grub2-efi.cfg": "### BEGIN\nblscfg"}, "BOOT_IMAGE=/vmlinuz", state.GRUB_BLS),
        ({"/boot/grub2/grub.cfg": "blscfg", "/run/ostree-booted": ""}, "BOOT_IMAGE=/vmlinuz", "ostree"),
        ({**DEBIAN, state._LOADER_INFO: "\6\0\0\0" + "\0".join("systemd-boot 257")}, "", "systemd-boot"),
        ({"/etc/kernelstub/configuration": "", state._LOADER_INFO: "systemd-boot"}, "", "kernelstub"),
        ({"/sys/firmware/efi": "", "/etc/grub2-efi.cfg": "set a=1\nblscfg"}, "BOOT_IMAGE=/vmlinuz", state.GRUB_BLS),
        ({}, "BOOT_IMAGE=/vmlinuz", "unknown"),
    ],
)
def test_a_grub_menu_alone_proves_nothing(files, running, name):
    assert state.identify(Files(files), [running]) == name


def test_a_stale_menu_is_met_with_the_whole_command_that_writes_it():
    values, generator = defaults.Values("", ("", "")), ("grub2-mkconfig", "-o", "/boot/grub2/grub.cfg")
    stale = grub_generated.read(
        generator[2], MENU, generator[0], defaults.Block(values, values, "", "", state.OWNER), {}
    )
    with refused("stale_boot_menu", [" ".join(generator)]):
        stale.plan(Plan(), Request("disabled"), Record(), cmdline.Editor(KEYS, lambda _: Edit(("nopti",))))


@settings(max_examples=30)
@given(st.lists(st.sampled_from([word for word in WORDS if "$" not in word]), max_size=5))
def test_a_generated_menu_takes_our_word_and_comes_back_as_it_was(host, words):
    theirs = f"GRUB_CMDLINE_LINUX='{' '.join(words)}'\n"

    def evaluate(ours):
        return defaults.evaluate(host, ["defaults"], theirs + (ours or ""))

    def plan(ours, record, edit):
        """With the menu that the generator makes of these defaults."""
        part = defaults.DropIn("ours.cfg", evaluate(ours), evaluate(None), ours)
        line = " ".join(["root=UUID=1", "ro", *part.configured.words])
        text = f"### BEGIN /etc/grub.d/10_linux ###\n{entry('Debian', 'simple', line)}"
        result, found = Plan(), grub_generated.read("grub.cfg", text, "grub-mkconfig", part, {})
        return result, found.plan(result, Request("disabled"), record, cmdline.Editor(KEYS, lambda _: edit))

    edit = Edit(("pti=off",), ("pti", "nopti"))
    switching, promised = plan(None, Record(), edit)
    write, regenerate = switching.operations
    record = Record().expecting(Request("disabled"), switching, [])
    assert (regenerate.purpose, regenerate.generator) == ("regenerate grub.cfg", "grub-mkconfig")
    assert promised == evaluate(write.after).words == edit.of(words)
    assert plan(write.after, record, edit)[0].operations == plan(None, record, Edit())[0].operations == []
    undoing, promised = plan(write.after, record, Edit())
    remove, again = undoing.operations
    assert (remove, again.purpose, promised) == (SetFile("ours.cfg", write.after, None), regenerate.purpose, words)


def test_a_loader_that_changed_under_our_parameters_names_the_way_back(host, monkeypatch):
    monkeypatch.setattr(state, "identify", lambda *_: "zipl")
    problems = [state.observe(host, record).problem for record in (Record(Request("disabled")), Record())]
    assert [("zipl" in one, "undo" in one) for one in problems] == [(True, True), (True, False)]


ZFS_MENU = """### BEGIN /etc/grub.d/10_linux ###
### BEGIN /etc/grub.d/10_linux_zfs ###
function history {
menuentry 'Revert' ${menuentry_id_option} 'gnulinux-${root_dataset}' {
linux "${kernel}" root=ZFS="${root_dataset}" ro revert
}
}
menuentry 'Ubuntu' ${menuentry_id_option} 'gnulinux-rpool/ROOT/a-6.8' {
\tlinux\t"/BOOT/a@/vmlinuz" root=ZFS="rpool/ROOT/a" ro quiet ${vt_handoff}
}
"""


@pytest.mark.parametrize("default", ["0", "gnulinux-rpool/ROOT/a-6.8"])
def test_ubuntu_on_zfs_is_an_ordinary_menu(default):
    values = defaults.Values(default, ("", "quiet"))
    part = defaults.DropIn("ours.cfg", values, values, None)
    found, result = grub_generated.read("grub.cfg", ZFS_MENU, "grub-mkconfig", part, {}), Plan()
    assert (len(found.entries), found.next_boot) == (1, ['root=ZFS="rpool/ROOT/a"', "ro", "quiet"])
    editor = cmdline.Editor(KEYS, lambda _: Edit(("nopti",)))
    assert found.plan(result, Request("disabled"), Record(), editor) == ["nopti", "quiet"]


SNAPSHOT_HELP = """### BEGIN /etc/grub.d/00_header ###
if [ -n "$extra_cmdline" ]; then
  menuentry "About snapshot $snapshot_num" {
    read
  }
fi
"""


@pytest.mark.parametrize("default", ["0", "1>1", "1>2", "2", "gone"])
def test_an_entry_that_suse_shows_only_in_a_snapshot_takes_no_number(default):
    with_help, without = (menu.booting(menu.parse(text), default, {}) for text in (SNAPSHOT_HELP + MENU, MENU))
    assert (with_help.path, with_help.words) == (without.path, without.words)
    assert with_help.steps[0].line == without.steps[0].line + SNAPSHOT_HELP.count("\n")


@given(
    st.lists(st.booleans(), min_size=4, max_size=4),
    *[st.lists(st.sampled_from([*WORDS, "ro", "root=/dev/a"]), max_size=3)] * 2,
)
def test_whatever_a_generator_writes_is_fresh_and_a_word_more_is_not(writes, always, default):
    root, read_only, subvolume, snapshots = writes
    before = ["root=UUID=1"] * root + ["ro"] * read_only + ["rootflags=subvol=@"] * subvolume
    written = [*before, *always, *["${extra_cmdline}"] * snapshots, *default]
    assert grub_generated._surrounds(written, always + default)
    for place in range(len(written) + 1):
        assert not grub_generated._surrounds([*written[:place], "nomodeset", *written[place:]], always + default)


def test_tuned_sets_its_parameters_in_the_menu():
    text = 'set tuned_params="a b"\nset tuned_initrd=""\nset timeout=1\n'
    assert menu.tuned_variables(text) == {"tuned_params": "a b", "tuned_initrd": ""}
