#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: overhead_facts
short_description: Gather what the kernel's protections cost on a host
version_added: 0.1.0
author: hotpath.linux maintainers (!UNKNOWN)
description:
  - Sets one fact for each subject. It changes nothing and loads no kernel module.
  - What cannot be read, for instance without root, is null or C(unknown), never off.
attributes:
  check_mode:
    description: The module only reads.
    support: full
options:
  gather_subset:
    description:
      - V(all), or any of V(cpu_mitigations), V(syscall_audit), V(seccomp), V(container_network), V(netfilter),
        V(network_path), V(boot) and V(host).
      - A leading C(!) leaves a subject out.
    type: list
    elements: str
    default: [all]
  services:
    description: The systemd services whose filters to report. Those in the undo journal are always reported.
    type: list
    elements: str
    default: []
  containers:
    description: The Docker containers whose filters and networks to report. A stopped Docker is not started.
    type: list
    elements: str
    default: []
  engines:
    description: V(docker) reports the daemon's default profile, and every container.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Look at the API and its firewall
  hotpath.linux.overhead_facts:
    gather_subset: [seccomp, netfilter]
    services: [api]
"""

RETURN = r"""
ansible_facts:
  description:
    - Each switch's fact has C(summary), C(costs_time) (true, false or null), C(switched) (the state in the undo
      journal, or null), C(pending), C(drifted) and C(problems). Its other keys are missing where it could not be read.
    - C(drifted) is true where the host no longer has the state in its undo journal, or that state would now be refused.
  returned: always
  type: dict
  contains:
    hotpath_cpu_mitigations:
      description:
        - C(vulnerabilities) by sysfs name, each with C(status), C(exposure), C(active) and the C(parameters) that
          account for it (none for the kernel's default).
        - C(costly), the active ones that an API server pays for and that can be switched, and C(tied_to_seccomp).
        - C(running_parameters), C(next_boot_parameters) and C(new_kernel_parameters).
      type: dict
    hotpath_syscall_audit:
      description:
        - C(hook), which new processes are hooked. One of C(never_enabled), C(all), C(some), C(none) and C(unknown).
        - C(enabled), C(switched_on_by), C(locked), C(locked_at_boot), C(never_task) and C(never_task_at_boot).
        - The live C(rules), and C(load_failure) where a stored rule stops the loading of those after it.
      type: dict
    hotpath_seccomp:
      description:
        - C(services) and C(containers), each with C(exists), C(filtered), C(processes), C(confinement) (AppArmor
          or SELinux) and C(cause), one of C(directives), C(DynamicUser), C(profile), C(PID 1) and C(program).
        - A service also has its C(directives), a container its C(profile) and C(security_opts).
        - C(engines), C(init_is_filtered) and C(tied_to_store_bypass).
      type: dict
    hotpath_container_network:
      description:
        - C(published), the running containers that publish a port through a bridge. Only those make C(costs_time) true.
        - C(containers), the named and the switched ones, each with C(exists), C(network_mode), its published C(ports),
          C(security_opts) and, from the kernel, C(host_network) and the ports on which it C(listens).
      type: dict
    hotpath_netfilter:
      description:
        - C(iptables), with the rule count and policies of each back end's tables.
        - C(nftables), with the same of each native table; C(translated) (families) and C(other_nftables_tables).
        - C(alternatives), the back end that each of the plain commands reaches.
        - C(modules) (null without loadable ones) and C(hooks), each with C(backend), C(family), C(table) and C(hook).
        - C(connection_tracking), as C(loaded), C(needed_by_rules), C(entries) and C(limit). Under
          C(disabled), C(active) says whether a new connection is tracked.
        - C(owners), C(loaded_at_boot_by), and C(unconfirmed) while a change awaits confirmation under its rollback
          timer.
      type: dict
    hotpath_network_path:
      description:
        - C(devices), those below the default route or in the undo journal. Each has its C(driver) and C(most_queues),
          and the values of C(queues), C(interrupts), C(xps), C(rps), C(coalescing), C(byte_limits), C(qdisc) and
          C(gro).
        - C(sysctls), C(irqbalance) (whether it C(runs), and the devices that it C(spares)), and C(packet_sockets),
          the programs that get a copy of every packet.
        - C(costs_time) is true where interrupts or packets are not spread over the CPUs, or such a program runs.
        - C(unconfirmed) while a change awaits confirmation under its rollback timer.
      type: dict
    hotpath_boot:
      description:
        - The C(loader), and the C(problem) that keeps this collection from changing it, if any.
        - The kernel command line as C(running), C(next_boot) and C(new_kernel).
      type: dict
    hotpath_host:
      description:
        - C(architecture), C(kernel), C(cpu_vendor), C(cpu_model), C(cpus), C(distribution), C(container), C(boot_id).
      type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.entry import respond
from ..module_utils._switches.facts import gather


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "gather_subset": {"type": "list", "elements": "str", "default": ["all"]},
            "services": {"type": "list", "elements": "str", "default": []},
            "containers": {"type": "list", "elements": "str", "default": []},
            "engines": {"type": "list", "elements": "str", "default": []},
        },
        supports_check_mode=True,
    )
    named = {option: module.params[option] for option in ("services", "containers", "engines")}
    subset = module.params["gather_subset"] or []
    respond(module, lambda host: {"changed": False, "ansible_facts": gather(host, subset, named)})


if __name__ == "__main__":
    main()
