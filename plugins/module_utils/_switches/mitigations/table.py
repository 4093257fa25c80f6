"""Each vulnerability: its parameters, what it is coupled with, and what is given up."""

from __future__ import annotations

from dataclasses import dataclass

from ..._system.boot.cmdline import key_of

ALL_OFF = "mitigations=off"
API_SERVER = ("spectre_v1", "spectre_v2", "meltdown", "mds", "tsx_async_abort")
# Other spellings of a word in the table.
SYNONYMS = {
    "nopti": "pti=off",
    "spectre_v2=off": "nospectre_v2",
    "nospec_store_bypass_disable": "spec_store_bypass_disable=off",
    **{f"kpti={false}": "kpti=0" for false in ("off", "n", "N", "no", "false")},
    **{f"kvm.nx_huge_pages={false}": "kvm.nx_huge_pages=off" for false in ("0", "n", "N", "no", "false", "never")},
}
# Linux 6.17 and later on x86 take these in mitigations=, each behind "no_".
VECTORS = ("user_kernel", "guest_host", "user_user", "guest_guest", "cross_thread")
_KERNEL, _HOST, _ALL = VECTORS[:1], VECTORS[:2], VECTORS[:4]
STIBP_OFF = "spectre_v2_user=off"
# One mechanism clears CPU buffers for all four: while one wants it, the kernel keeps it for the others.
_BUFFER_CLEARING = ("mds", "tsx_async_abort", "mmio_stale_data", "reg_file_data_sampling")


@dataclass(frozen=True)
class Vulnerability:
    name: str
    # What local code may then do.
    allows: str
    x86_64: tuple[str, ...]
    aarch64: tuple[str, ...] = ()
    # From the kernel's admin-guide/hw-vuln. Where that names none, or none for BHI, from the CPU makers' advisories.
    cves: tuple[str, ...] = ()
    # The attack vectors that need it. It is off only when all of them are.
    vectors: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    # Other parameters that decide the same thing, and so could overrule ours.
    rival_keys: tuple[str, ...] = ()
    # Words that switch off only a part of the mitigation.
    parts_off: tuple[str, ...] = ()
    takes_along: tuple[str, ...] = ()
    takes_along_on_intel: tuple[str, ...] = ()
    # On AMD, these need its STIBP against sibling threads.
    guards_siblings_for: tuple[str, ...] = ()
    # On AMD, the other one keeps the same code running.
    shares_cost_with: str = ""
    # Statuses that stay, although the parameter is in force.
    says_when_off: tuple[str, ...] = ()
    # False where an API server pays nothing for the mitigation.
    costly: bool = True
    costs_only_with_guests: bool = False

    def words(self, architecture: str) -> tuple[str, ...]:
        return {"x86_64": self.x86_64, "aarch64": self.aarch64}.get(architecture, ())

    def keys(self, architecture: str) -> tuple[str, ...]:
        return (*map(key_of, self.words(architecture)), *self.rival_keys)

    def coupled(self, intel: bool) -> tuple[str, ...]:
        return self.takes_along + (self.takes_along_on_intel if intel else ())

    @property
    def coupling(self) -> str:
        if self.name in _BUFFER_CLEARING:
            return "one mechanism clears the CPU's buffers for both, and the kernel keeps it on while either wants it"
        return "its mitigation builds on that one, and the kernel drops them together"


TABLE = (
    Vulnerability(
        "spectre_v1",
        "read kernel memory through speculation past SWAPGS",
        ("nospectre_v1",),
        cves=("CVE-2017-5753", "CVE-2019-1125"),
        vectors=_KERNEL,
        aliases=("swapgs",),
    ),
    Vulnerability(
        "spectre_v2",
        "read the memory of the kernel and of other processes by steering branch prediction",
        ("nospectre_v2",),
        ("nospectre_v2", "nospectre_bhb"),
        cves=("CVE-2017-5715", "CVE-2022-0001", "CVE-2024-2201", "CVE-2022-23960"),
        vectors=_HOST,
        rival_keys=("spectre_v2",),
        parts_off=(STIBP_OFF, "spectre_bhi=off", "spectre_bhi=vmexit"),
        takes_along=("indirect_target_selection",),
        takes_along_on_intel=("retbleed",),
        guards_siblings_for=("retbleed",),
    ),
    Vulnerability(
        "meltdown",
        "read all kernel memory",
        ("pti=off",),
        ("kpti=0",),
        cves=("CVE-2017-5754",),
        vectors=_KERNEL,
        aliases=("pti", "kpti"),
        rival_keys=("nopti",),
    ),
    Vulnerability(
        "mds",
        "sample others' data from CPU buffers",
        ("mds=off",),
        cves=("CVE-2018-12126", "CVE-2018-12127", "CVE-2018-12130", "CVE-2019-11091"),
        vectors=_ALL,
        takes_along=_BUFFER_CLEARING,
    ),
    Vulnerability(
        "tsx_async_abort",
        "sample others' data through aborted TSX transactions",
        ("tsx_async_abort=off",),
        cves=("CVE-2019-11135",),
        vectors=_ALL,
        aliases=("taa",),
        takes_along=_BUFFER_CLEARING,
    ),
    Vulnerability(
        "mmio_stale_data",
        "sample data that device accesses left in CPU buffers",
        ("mmio_stale_data=off",),
        cves=("CVE-2022-21123", "CVE-2022-21125", "CVE-2022-21166"),
        vectors=_ALL,
        aliases=("mmio",),
        takes_along=_BUFFER_CLEARING,
    ),
    Vulnerability(
        "reg_file_data_sampling",
        "sample what others left in CPU registers",
        ("reg_file_data_sampling=off",),
        cves=("CVE-2023-28746",),
        vectors=_ALL,
        aliases=("rfds",),
        takes_along=_BUFFER_CLEARING,
    ),
    Vulnerability(
        "retbleed",
        "read kernel memory by steering return prediction",
        ("retbleed=off",),
        cves=("CVE-2022-29900", "CVE-2022-29901"),
        vectors=_HOST,
        shares_cost_with="spec_rstack_overflow",
        says_when_off=("Mitigation: Enhanced IBRS",),
    ),
    Vulnerability(
        "spec_rstack_overflow",
        "read kernel memory by poisoning the return address stack",
        ("spec_rstack_overflow=off",),
        cves=("CVE-2023-20569",),
        vectors=_ALL,
        aliases=("srso", "inception"),
        parts_off=("spec_rstack_overflow=ibpb-vmexit", "spec_rstack_overflow=microcode"),
        shares_cost_with="retbleed",
    ),
    Vulnerability(
        "indirect_target_selection",
        "read kernel memory by steering indirect branches",
        ("indirect_target_selection=off",),
        cves=("CVE-2024-28956",),
        vectors=_HOST,
        aliases=("its",),
        parts_off=("indirect_target_selection=vmexit",),
    ),
    Vulnerability(
        "spec_store_bypass",
        "escape a sandbox inside its own process, such as a JIT's",
        ("spec_store_bypass_disable=off",),
        ("ssbd=force-off",),
        cves=("CVE-2018-3639",),
        vectors=("user_user",),
        aliases=("ssb",),
        rival_keys=("nospec_store_bypass_disable",),
        costly=False,
    ),
    Vulnerability(
        "l1tf",
        "read the host's L1 cache from a virtual machine",
        ("l1tf=off",),
        cves=("CVE-2018-3615", "CVE-2018-3620", "CVE-2018-3646"),
        vectors=_HOST,
        aliases=("foreshadow",),
        says_when_off=("Mitigation: PTE Inversion",),
        costly=False,
    ),
    Vulnerability(
        "itlb_multihit",
        "crash the host from a virtual machine",
        ("kvm.nx_huge_pages=off",),
        cves=("CVE-2018-12207",),
        costly=False,
    ),
    Vulnerability(
        "srbds",
        "read random numbers that the CPU made for others",
        ("srbds=off",),
        cves=("CVE-2020-0543",),
        vectors=_ALL,
        costly=False,
    ),
    Vulnerability(
        "gather_data_sampling",
        "sample others' vector registers",
        ("gather_data_sampling=off",),
        cves=("CVE-2022-40982",),
        vectors=VECTORS,
        aliases=("gds", "downfall"),
    ),
    Vulnerability(
        "tsa",
        "infer others' data from scheduler timing",
        ("tsa=off",),
        cves=("CVE-2024-36350", "CVE-2024-36357"),
        vectors=_ALL,
        parts_off=("tsa=vm", "tsa=user"),
    ),
    Vulnerability(
        "vmscape",
        "read the hypervisor process's memory from a virtual machine",
        ("vmscape=off",),
        cves=("CVE-2025-40300",),
        vectors=("guest_host",),
        costs_only_with_guests=True,
    ),
)
BY_NAME = {one.name: one for one in TABLE}
KEYS = frozenset(
    [
        "mitigations",
        *(key_of(word) for one in TABLE for word in (*one.x86_64, *one.aarch64, *one.rival_keys, *one.parts_off)),
    ]
)
OFF_WORDS = frozenset(word for one in TABLE for word in (*one.x86_64, *one.aarch64))
