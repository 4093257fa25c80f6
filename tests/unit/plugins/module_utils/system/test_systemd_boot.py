"""systemd-boot's entries and images, on a model. tests/integration/loaders has the real tools, and uefi boots."""

import json
import struct
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.host import Moment
from plugins.module_utils._core.plan import Plan, Request, SetFile
from plugins.module_utils._core.record import Record
from plugins.module_utils._system.boot import cmdline, kernel_images, systemd_boot
from plugins.module_utils._system.boot.cmdline import Edit, Editor
from plugins.module_utils._system.boot.kernel_images import Image
from plugins.module_utils._system.boot.places import KERNEL_CMDLINE, VENDOR_CMDLINE
from plugins.module_utils._system.boot.state import Boot
from tests.support.paths import CASES
from tests.support.refusals import refused

ENTRY, NEW, OLD = "/efi/loader/entries/id-6.1.conf", "/efi/EFI/Linux/id-6.12.efi", "/efi/EFI/Linux/id-6.11.efi"
OFF, BACK = Editor(["pti"], lambda _: Edit(("pti=off",), ("pti",))), Editor(["pti"], lambda _: Edit())


class Model:
    def __init__(self, default, line="root=/dev/a", by_tpm=False):
        self.default, self.record, self.by_tpm = default, Record(), by_tpm
        self.files = {ENTRY: f"linux /a\noptions    {line}\n", KERNEL_CMDLINE: f"{line}\n"}
        self.images = {}
        for path in (NEW, OLD):
            self.build(path)

    def build(self, path):
        words = [*(self.files.get(KERNEL_CMDLINE) or self.files[VENDOR_CMDLINE]).split(), "systemd.machine_id=id"]
        self.images[path] = Image(path, words, ("6", "/boot/vmlinuz"))

    @property
    def setup(self):
        entries = [{"path": path, "isDefault": path == self.default} for path in (*self.files, *self.images)]
        return systemd_boot.read(entries, self.files, list(self.images.values()), self.record, [])

    def converge(self, editor, *accept, operations=99):
        request, result = Request("disabled" if editor is OFF else "original", {"accept": accept}), Plan()
        Boot("systemd-boot", [], self.setup, may_unlock_by_tpm=self.by_tpm).plan(result, request, self.record, editor)
        self.record, self.warnings = self.record.expecting(request, result, []), result.warnings
        for one in result.operations[:operations]:
            if isinstance(one, SetFile):
                assert self.files.get(one.path) == one.before
                self.files[one.path] = one.after
            else:
                self.build(one.argv[4])
        self.files = {path: text for path, text in self.files.items() if text is not None}
        return result.operations


@given(
    st.sampled_from([ENTRY, NEW]),
    st.lists(st.sampled_from(["quiet", "pti=on", "console=a"]), max_size=3, unique=True),
    st.integers(0, 4),
)
def test_the_entry_that_boots_takes_our_word_and_all_comes_back_also_after_a_kill(default, words, operations):
    model = Model(default, " ".join(["root=/dev/a", *words]))
    found = dict(model.files), dict(model.images)
    model.converge(OFF, operations=operations)
    if operations % 2:
        model.converge(OFF)
        assert [word for word in model.setup.next_boot if word.startswith("pti")] == ["pti=off"]
        assert model.converge(OFF) == []
    model.converge(BACK)
    assert (model.files, model.images) == found


ROWS = st.lists(st.lists(st.sampled_from(["quiet", "pti=on", 'a="b c"', "c ", "--"]), max_size=3), max_size=3)


@given(ROWS, st.sampled_from(["options {}", "initrd /b\n \toptions\t{}", 'options "{}"']), st.integers(0, 3))
def test_parameters_on_several_lines_are_one_command_line_and_come_back_to_the_byte(rows, form, operations):
    rows = ["root=/dev/a", *map(" ".join, rows)]
    model, words = Model(ENTRY), cmdline.split(" ".join(rows))
    model.files = {ENTRY: "\n".join(map(form.format, rows)), KERNEL_CMDLINE: "\n# ours\n".join(rows) + "\n"}
    model.images, found = {}, dict(model.files)
    assert model.setup.next_boot == model.setup.new_kernel == words
    model.converge(OFF, operations=operations)
    if operations % 2:
        model.converge(OFF)
        assert model.setup.next_boot == model.setup.new_kernel == OFF.edit_for(words).of(words)
        assert model.converge(OFF) == []
    model.converge(BACK)
    assert model.files == found


def test_words_stay_on_their_lines_and_so_does_one_that_is_added_meanwhile():
    model, text = Model(ENTRY), (CASES / "systemd-boot/entry-two-options-lines.conf").read_text()
    model.files[ENTRY] = text
    model.converge(OFF)
    assert model.files[ENTRY] == text.replace("root=", "pti=off root=")
    model.files[ENTRY] += "options splash\n"
    model.converge(BACK)
    assert model.files[ENTRY] == f"{text}options splash\n"


def test_a_new_kernels_entry_takes_back_on_one_line_what_its_seed_has_on_two():
    model, later = Model(ENTRY, "root=/dev/a"), ENTRY.replace("6.1", "6.2")
    model.files[KERNEL_CMDLINE], model.images = "root=/dev/a\npti=on quiet\n\n", {}
    model.converge(OFF)
    model.files[later] = "options pti=off root=/dev/a quiet\nlinux /a\n"
    model.converge(BACK)
    assert model.files[later] == "options root=/dev/a pti=on quiet\nlinux /a\n"


@given(st.lists(st.sampled_from(["+3", "+2-1", "+0-3", ""]), min_size=3, max_size=3))
def test_an_entry_gets_its_own_words_back_under_whatever_name_boot_counting_gives_it(counters):
    model, text = Model(ENTRY), "options root=/dev/a pti=on quiet\n"
    model.files[ENTRY] = text
    for editor in (OFF, OFF, BACK):
        path = ENTRY.replace(".conf", f"{counters.pop()}.conf")
        model.files[path], model.default = model.files.pop(model.default), path
        model.converge(editor)
    assert model.files[model.default] == text


def from_the_vendor(default):
    model = Model(default, "root=/dev/a pti=on")
    model.files[VENDOR_CMDLINE] = model.files.pop(KERNEL_CMDLINE)
    return model


@given(st.sampled_from([ENTRY, NEW]), st.integers(0, 4))
def test_the_vendors_line_is_hidden_by_a_copy_that_goes_again_also_after_a_kill(default, operations):
    model = from_the_vendor(default)
    found = dict(model.files), dict(model.images)
    assert (model.setup.new_kernel, model.converge(BACK)) == (["root=/dev/a", "pti=on"], [])
    model.converge(OFF, operations=operations)
    if operations % 2:
        model.converge(OFF)
        assert (model.files[KERNEL_CMDLINE], model.converge(OFF)) == ("pti=off root=/dev/a\n", [])
    assert model.files[VENDOR_CMDLINE] == found[0][VENDOR_CMDLINE]
    model.converge(BACK)
    assert (model.files, model.images) == found


def test_the_copy_follows_the_vendor_until_someone_edits_it_and_then_stays_theirs():
    model = from_the_vendor(ENTRY)
    model.images = {}
    model.converge(OFF)
    model.files[VENDOR_CMDLINE] = "root=/dev/a pti=on\nquiet\n"
    model.converge(OFF)
    assert model.files[KERNEL_CMDLINE] == "pti=off root=/dev/a\nquiet\n"
    model.files[KERNEL_CMDLINE] += "splash\n"
    model.converge(BACK)
    assert sorted(model.files[KERNEL_CMDLINE].split()) == ["pti=on", "quiet", "root=/dev/a", "splash"]


def test_the_way_back_builds_no_image_with_a_root_that_the_vendor_has_changed_behind_the_copy():
    model = from_the_vendor(NEW)
    model.converge(OFF)
    model.files[VENDOR_CMDLINE] = "root=/dev/b pti=on\n"
    with refused(naming=[NEW, "root=/dev/b"]):
        model.converge(BACK)


class Files(dict):
    read, exists = dict.get, dict.__contains__

    def names_in(self, folder):
        return sorted({path[len(folder) + 1 :].split("/")[0] for path in self if path.startswith(f"{folder}/")})

    def start_of(self, path, length):
        return bytes(length)


BUILDS = {"/usr/lib/modules/6.12.0/vmlinuz": "", "/etc/kernel/install.conf": "layout=uki"}
PROFILES = json.loads((CASES / "systemd-boot/bootctl-two-profiles.json").read_text())


@pytest.mark.parametrize("default", [0, 1])
def test_the_profile_that_boots_counts_and_no_profile_is_lost_by_rebuilding(default):
    entries = [{**entry, "isDefault": number == default} for number, entry in enumerate(PROFILES)]
    model = Model(PROFILES[0]["path"])
    model.images = {image.path: image for image in kernel_images.observe(Files(BUILDS), entries)}
    assert model.setup.next_boot == PROFILES[default]["options"].split()
    with refused(naming=[model.default, "profile"]):
        model.converge(OFF)


@pytest.mark.parametrize(
    ("files", "builds"),
    [
        ({}, True),
        ({"/usr/lib/kernel/install.conf": "layout=bls"}, True),
        ({"/usr/lib/kernel/install.conf.d/a.conf": "layout=bls"}, False),
        ({"/usr/lib/kernel/install.conf.d/a.conf": "layout=bls", "/etc/kernel/install.conf.d/a.conf": ""}, True),
        ({"/etc/kernel/install.conf": "", "/usr/lib/kernel/install.conf": "layout=uki"}, False),
        ({"/etc/kernel/tries": " 3\n"}, True),
        *(({"/etc/kernel/tries": text}, False) for text in ("0\n", "", "three")),
    ],
)
def test_whether_kernel_install_builds_an_image_that_would_boot(files, builds):
    (image,) = kernel_images.observe(Files({**BUILDS, **files}), PROFILES[:1])
    assert bool(image.kernel) == builds


@given(st.permutations(["", "+3", "+1-2"]), st.booleans())
def test_of_the_images_of_one_kernel_one_is_left_and_only_the_default_gets_new_tries(counters, boots):
    paths = [f"/efi/EFI/Linux/id-6.12.0{counter}.efi" for counter in counters]
    entries = [{"path": path, "options": "pti=off" if path == paths[-1] else ""} for path in paths]
    (image,), result = kernel_images.observe(Files({**BUILDS, "/etc/kernel/tries": "3"}), entries), Plan()
    kernel_images.plan(result, Request("original"), image, boots, [], ["pti"], {"pti=off"})
    name, *removed = result.operations[0].argv[8:]
    assert (name, sorted([name, *removed])) == ("/efi/EFI/Linux/id-6.12.0+3.efi" if boots else paths[0], sorted(paths))


def test_another_image_that_cannot_be_cleaned_is_named_and_holds_up_nothing():
    model = Model(NEW)
    model.converge(OFF)
    model.images[OLD] = replace(model.images[NEW], path=OLD, kernel=None)
    model.converge(BACK)
    assert ("pti=off" in model.setup.next_boot, [OLD in line for line in model.warnings]) == (False, [True])


def test_an_entry_that_is_written_anew_from_the_running_line_is_cleaned_again():
    model = Model(ENTRY)
    del model.files[KERNEL_CMDLINE]
    model.converge(OFF)
    switched = dict(model.files)
    model.converge(BACK)
    model.files, model.record = switched, replace(model.record, applied_at=Moment("boot", 1))
    model.converge(BACK)
    assert model.setup.next_boot == ["root=/dev/a"]


def test_an_older_image_stays_as_it_is_and_one_installed_since_is_cleaned():
    model, later = Model(NEW), NEW.replace("6.12", "6.13")
    model.converge(OFF)
    assert "pti=off" not in model.images[OLD].words
    model.build(later)
    model.default = later
    model.converge(BACK)
    assert not any("pti=off" in image.words for image in model.images.values())


@pytest.mark.parametrize(
    ("changes", "risk", "named"),
    [
        ({"loses_signature": True}, None, "SecureBootPrivateKey"),
        ({"kernel": None}, None, "layout=uki"),
        ({"words": ["root=/dev/b"]}, None, "root=/dev/b"),
        ({"words": ["root=/dev/a", "quiet"]}, "stale_boot_menu", "quiet"),
        ({"words": ["root=/dev/a", "pti=auto"]}, "stale_boot_menu", "pti=auto"),
    ],
)
def test_an_image_that_would_not_come_out_the_same_is_refused(changes, risk, named):
    model = Model(NEW)
    model.images[NEW] = replace(model.images[NEW], **changes)
    with refused(risk, [NEW, named]):
        model.converge(OFF)


def test_what_cannot_be_edited_is_refused():
    with refused(naming=["bootctl list"]):
        Model("windows").converge(OFF)
    model = Model(NEW)
    model.files[KERNEL_CMDLINE] = "# nothing\n"
    with refused(naming=[KERNEL_CMDLINE]):
        model.converge(OFF)


def test_a_disk_that_the_tpm_unlocks_needs_its_risk_but_not_for_the_way_back_to_what_has_booted():
    model = Model(ENTRY, by_tpm=True)
    with refused("measured_boot"):
        model.converge(OFF)
    assert model.converge(OFF, "measured_boot")
    assert model.converge(BACK)


@given(st.sampled_from([(0x10B, 132), (0x20B, 148)]), st.integers(0, 2**32 - 1), st.integers(64, 512))
def test_a_signature_shows_in_the_header_and_a_cut_one_counts_as_signed(kind, size, start):
    header = bytearray(1024)
    for layout, place, value in (("<I", 0x3C, start), ("<H", start + 24, kind[0]), ("<I", start + 24 + kind[1], size)):
        struct.pack_into(layout, header, place, value)
    assert (kernel_images.is_signed(bytes(header)), kernel_images.is_signed(bytes(header[:start]))) == (size > 0, True)


@given(
    st.sampled_from(["layout=uki  # ours", ' layout = "uki"\r', "layout=bls\nlayout='uki'", "layout=uki\n#layout=bls"])
)
def test_a_setting_is_read_as_people_write_it(text):
    assert kernel_images.setting(text, "layout") == "uki"


def test_a_row_that_would_be_left_wholly_in_quotes_is_refused():
    model = Model(ENTRY)
    model.images = {}
    model.files[ENTRY] = 'linux /a\noptions root=/dev/a\noptions "acpi_osi=Windows 2015" pti=on\n'
    with refused(naming=[ENTRY]):
        model.converge(OFF)
