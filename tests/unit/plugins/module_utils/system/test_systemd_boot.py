"""systemd-boot's entries and images, on a model. tests/integration/uefi boots the real ones."""

import struct
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.host import Moment
from plugins.module_utils._core.plan import Plan, Request, SetFile
from plugins.module_utils._core.record import Record
from plugins.module_utils._system.boot import kernel_images, systemd_boot
from plugins.module_utils._system.boot.cmdline import Edit, Editor
from plugins.module_utils._system.boot.kernel_images import Image
from plugins.module_utils._system.boot.places import KERNEL_CMDLINE
from plugins.module_utils._system.boot.state import Boot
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
        words = [*self.files[KERNEL_CMDLINE].split(), "systemd.machine_id=id"]
        self.images[path] = Image(path, words, ("6", "/boot/vmlinuz"))

    @property
    def setup(self):
        entries = [{"path": path, "isDefault": path == self.default} for path in (ENTRY, *self.images)]
        return systemd_boot.read(entries, self.files, list(self.images.values()), self.record, [])

    def converge(self, editor, *accept, operations=99):
        request, result = Request("disabled" if editor is OFF else "original", {"accept": accept}), Plan()
        Boot("systemd-boot", [], self.setup, may_unlock_by_tpm=self.by_tpm).plan(result, request, self.record, editor)
        self.record = self.record.expecting(request, result, [])
        for one in result.operations[:operations]:
            if isinstance(one, SetFile):
                self.files[one.path] = one.after
            else:
                self.build(one.argv[4])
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
