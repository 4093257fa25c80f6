"""Each vulnerability: its parameters, what it is coupled with, and what is given up."""

from __future__ import annotations

from dataclasses import dataclass

ALL_OFF = "mitigations=off"
API_SERVER = ("spectre_v1", "spectre_v2", "meltdown", "mds", "tsx_async_abort")
# Other spellings of a word in the table.
SYNONYMS = {
    "nopti": "pti=off",
    "spectre_v2=off": "nospectre_v2",
    "nospec_store_bypass_disable": "spec_store_bypass_disable=off",
}
# One mechanism clears CPU buffers for all four: while one wants it, the kernel keeps it for the others.
_BUFFER_CLEARING = ("mds", "tsx_async_abort", "mmio_stale_data", "reg_file_data_sampling")


@dataclass(frozen=True)
class Vulnerability:
    name: str
    # What local code may then do.
    allows: str
    x86_64: tuple[str, ...]
    aarch64: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    # Other parameters that decide the same thing, and so could overrule ours.
    rival_keys: tuple[str, ...] = ()
    takes_along: tuple[str, ...] = ()
    takes_along_on_intel: tuple[str, ...] = ()
    # False where the status keeps saying Mitigation, or may, with the parameter in force.
    shows_off: bool = True

    def words(self, architecture: str) -> tuple[str, ...]:
        return {"x86_64": self.x86_64, "aarch64": self.aarch64}[architecture]


TABLE = (
    Vulnerability(
        "spectre_v1", "read kernel memory through speculation past SWAPGS", ("nospectre_v1",), aliases=("swapgs",)
    ),
    Vulnerability(
        "spectre_v2",
        "read the memory of the kernel and of other processes by steering branch prediction",
        ("nospectre_v2",),
        ("nospectre_v2", "nospectre_bhb"),
        rival_keys=("spectre_v2",),
        takes_along=("indirect_target_selection",),
        takes_along_on_intel=("retbleed",),
    ),
    Vulnerability(
        "meltdown", "read all kernel memory", ("pti=off",), ("kpti=0",), aliases=("pti", "kpti"), rival_keys=("nopti",)
    ),
    Vulnerability("mds", "sample others' data from CPU buffers", ("mds=off",), takes_along=_BUFFER_CLEARING),
    Vulnerability(
        "tsx_async_abort",
        "sample others' data through aborted TSX transactions",
        ("tsx_async_abort=off",),
        aliases=("taa",),
        takes_along=_BUFFER_CLEARING,
    ),
    Vulnerability(
        "mmio_stale_data",
        "sample data that device accesses left in CPU buffers",
        ("mmio_stale_data=off",),
        aliases=("mmio",),
        takes_along=_BUFFER_CLEARING,
    ),
    Vulnerability(
        "reg_file_data_sampling",
        "sample what others left in CPU registers",
        ("reg_file_data_sampling=off",),
        aliases=("rfds",),
        takes_along=_BUFFER_CLEARING,
    ),
    Vulnerability("retbleed", "read kernel memory by steering return prediction", ("retbleed=off",), shows_off=False),
    Vulnerability(
        "spec_rstack_overflow",
        "read kernel memory by poisoning the return address stack",
        ("spec_rstack_overflow=off",),
        aliases=("srso",),
    ),
    Vulnerability(
        "indirect_target_selection",
        "read kernel memory by steering indirect branches",
        ("indirect_target_selection=off",),
        aliases=("its",),
    ),
    Vulnerability(
        "spec_store_bypass",
        "escape a sandbox inside its own process, such as a JIT's",
        ("spec_store_bypass_disable=off",),
        ("ssbd=force-off",),
        aliases=("ssb",),
        rival_keys=("nospec_store_bypass_disable",),
    ),
    Vulnerability("l1tf", "read the host's L1 cache from a virtual machine", ("l1tf=off",), shows_off=False),
    Vulnerability(
        "itlb_multihit", "crash the host from a virtual machine", ("kvm.nx_huge_pages=off",), shows_off=False
    ),
    Vulnerability("srbds", "read random numbers that the CPU made for others", ("srbds=off",)),
    Vulnerability(
        "gather_data_sampling",
        "sample others' vector registers",
        ("gather_data_sampling=off",),
        aliases=("gds", "downfall"),
        shows_off=False,
    ),
    Vulnerability("tsa", "infer others' data from scheduler timing", ("tsa=off",)),
    Vulnerability("vmscape", "read the hypervisor process's memory from a virtual machine", ("vmscape=off",)),
)
BY_NAME = {one.name: one for one in TABLE}
