---
# The words of this switch's module, role and fact. After an edit, run `make generate`.
module: cpu_mitigations
short_description: Switch CPU speculation mitigations off, or roll back
version_added: 0.1.0
description:
  - Sets kernel parameters for GRUB (Debian, Ubuntu, Amazon Linux 2, and BLS entries) and for systemd-boot (entries and
    unified kernel images), and reads them back.
  - GRUB's menu is replaced only if each entry then differs by these parameters alone. Otherwise the call fails.
  - Called again after the reboot, it fails if sysfs does not show the requested state.
  - A parameter is added only if it can change something on this CPU and kernel. It goes to the start of the command
    line, so that it comes before a bare C(--). BLS entries are edited directly, because C(grubby) appends after a C(--)
    and cannot put a replaced parameter back in its place.
  - GRUB's menu keeps its own spelling of the root device, such as a label, and any C(LANG=) and C(KEYTABLE=). A menu
    that already has the right parameters is not regenerated.
options:
  state:
    description:
      - V(disabled) switches the chosen mitigations off.
      - V(original) undoes what this collection did, and needs no other option.
      - V(enabled) also overrides kernel parameters that someone else set to switch a mitigation off. V(original)
        restores them.
  preset:
    description:
      - V(api_server) is Spectre v1 and v2, Meltdown, MDS and TAA, and any mitigation that the kernel couples to them on
        this CPU. It leaves L1TF, iTLB multihit, store bypass and SRBDS mitigated, and does not select
        AMD's Retbleed or SRSO.
      - V(all) is C(mitigations=off), or the individual kernel parameters where O(keep) needs them.
  vulnerabilities:
    description: The vulnerabilities whose mitigations to switch off, instead of O(preset). Takes sysfs names and common
      ones, such as V(pti) and V(taa).
  keep:
    description: The vulnerabilities to keep mitigated, even where someone else's kernel parameter switches that off.
  hotpath_services:
    version_added: 0.2.0
returns:
  parts:
    description:
      - For C(disabled), the groups of running mitigations that can be switched off separately.
      - Each has a C(name), the C(options) that select only that group, and what it C(gives_up).
    returned: success
    type: list
    elements: dict
    version_added: 0.2.0
  opens:
    description: For C(disabled), the vulnerabilities that this change opens though no option names them.
    returned: success
    type: list
    elements: str
    version_added: 0.3.0
fact:
  - C(vulnerabilities) by sysfs name, each with C(status), C(exposure), C(active) and the C(parameters) that account for
    it (none for the kernel's default).
  - C(costly), the active ones that an API server pays for and that can be switched, and C(tied_to_seccomp).
  - C(running_parameters), C(next_boot_parameters) and C(new_kernel_parameters).
examples: |
  - name: Switch off what costs an API server most, but keep page table isolation
    hotpath.linux.cpu_mitigations:
      state: disabled
      keep: [meltdown]

  - name: Roll back
    hotpath.linux.cpu_mitigations:
      state: original
role_examples: |
  - name: Switch off what costs an API server most, from the next boot
    ansible.builtin.include_role:
      name: hotpath.linux.cpu_mitigations
    vars:
      cpu_mitigations_state: disabled
      cpu_mitigations_keep: [meltdown]
