"""GRUB's defaults are evaluated by a real shell."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils._boot import cmdline, grub_debian, loader
from plugins.module_utils._core.errors import Refusal

WORDS = ["quiet", "console=tty0", "console=ttyS0,115200", 'x="a b"', "pti=on", "nopti", "nopti2", "xpti=on"]
WORDS += ["spectre-v2=on", '"pti=on"', "$kept", "a*", "kvm.nx_huge_pages=force", "kvmxnx_huge_pages=1"]
KEYS = ["pti", "nopti", "spectre_v2", "kvm.nx_huge_pages"]


def evaluate(host, folder, main, **drop_ins):
    (folder / "grub.d").mkdir(exist_ok=True)
    (folder / "grub").write_bytes(main.encode())
    for name, text in drop_ins.items():
        (folder / f"grub.d/{name}.cfg").write_text(text)
    return grub_debian.evaluate(host, str(folder / "grub"))


@given(st.text(' \t"a=-'))
def test_splitting_loses_nothing_but_spaces_between_words(line):
    words = cmdline.split(line)
    assert "".join("".join(words).split()) == "".join(line.split())
    assert cmdline.split(" ".join(words)) == words


def test_only_double_quotes_protect_spaces():
    assert cmdline.split("""a="b c" 'd e' -- f\n""") == ['a="b c"', "'d", "e'", "--", "f"]


@settings(max_examples=60)
@given(*[st.lists(st.sampled_from(WORDS), max_size=6)] * 2, st.lists(st.sampled_from(KEYS), unique=True), st.booleans())
def test_the_drop_in_does_what_the_plan_says(host, tmp_path_factory, always, default, drop, for_init):
    default = default + ["--", "single"] * for_init
    main = f"GRUB_CMDLINE_LINUX='{' '.join(always)}'\nGRUB_CMDLINE_LINUX_DEFAULT='{' '.join(default)}'"
    words = evaluate(host, tmp_path_factory.mktemp("etc"), main, zz=grub_debian.render(["pti=off"], drop))
    assert words == cmdline.edited(always + default, ["pti=off"], drop)


@pytest.mark.parametrize(
    ("main", "drop_ins", "words"),
    [
        ('#GRUB_CMDLINE_LINUX="old"', {}, ""),
        ('export GRUB_CMDLINE_LINUX="a b"  # was "c"\n  GRUB_CMDLINE_LINUX_DEFAULT=quiet', {}, "a b quiet"),
        ('GRUB_CMDLINE_LINUX="a \\\n  b"\necho noise\n', {}, "a b"),
        ('GRUB_CMDLINE_LINUX="mitigations=off"\nGRUB_CMDLINE_LINUX="a"\n', {}, "a"),
        ('X=a\nGRUB_CMDLINE_LINUX="${X} \\$later"\n', {}, "a $later"),
        ('GRUB_CMDLINE_LINUX_DEFAULT="quiet"', {"hoster": "GRUB_CMDLINE_LINUX_DEFAULT=a"}, "a"),
    ],
)
def test_defaults_as_people_write_them(host, tmp_path, main, drop_ins, words):
    assert evaluate(host, tmp_path, main, **drop_ins) == words.split()


@pytest.mark.parametrize(
    ("main", "cause"),
    [
        ('GRUB_CMDLINE_LINUX="a"\r\n', "Unix line endings"),
        ('\r\nGRUB_CMDLINE_LINUX="a"\r\n', "Windows line endings"),
        ('GRUB_CMDLINE_LINUX="a\n', "not valid shell"),
    ],
)
def test_broken_defaults_are_refused(host, tmp_path, main, cause):
    with pytest.raises(Refusal, match=cause):
        evaluate(host, tmp_path, main)


@given(st.lists(st.lists(st.sampled_from(WORDS)), max_size=3))
def test_only_ordinary_entries_of_this_system_are_read(entries):
    def entry(kind, words):
        return (
            f"menuentry 'Linux' $menuentry_id_option 'gnulinux-{kind}-1' {{\n\tlinux\t/vmlinuz {' '.join(words)}\n}}\n"
        )

    ours = "".join(entry("advanced", words) + entry("recovery", ["single"]) for words in entries)
    menu = f"### BEGIN /etc/grub.d/10_linux ###\n{ours}### BEGIN /etc/grub.d/30_os-prober ###\n{entry('x', ['other'])}"
    assert grub_debian.parse_entries(menu) == entries


class Files(dict):
    read, exists = dict.get, dict.__contains__

    def has(self, program):
        return True


@pytest.mark.parametrize(
    ("files", "running", "name"),
    [
        ({}, ["BOOT_IMAGE=/vmlinuz"], loader.GRUB_DEBIAN),
        ({}, ["root=/dev/vda"], "unknown"),
        ({"/etc/kernel/proxmox-boot-uuids": ""}, ["BOOT_IMAGE=/vmlinuz"], "proxmox-boot-tool"),
        ({"/boot/grub2": ""}, ["BOOT_IMAGE=/vmlinuz"], "GRUB 2 (RPM)"),
        ({loader._LOADER_INFO: "\6\0\0\0" + "\0".join("systemd-boot 257")}, [], "systemd-boot"),
    ],
)
def test_a_grub_menu_alone_proves_nothing(files, running, name):
    assert loader.identify(Files({grub_debian.MENU: "", **files}), running) == name
