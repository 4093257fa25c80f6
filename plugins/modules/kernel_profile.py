#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: kernel_profile
short_description: Show what share of CPU time the kernel's protections take
version_added: 0.1.0
author: hotpath.linux maintainers (!UNKNOWN)
description:
  - Samples every CPU with perf, and says how much of the busy time goes to netfilter, audit, seccomp, system call
    entry, mitigation thunks, the network stack and interrupts. That hints at what a step could yield, before
    anything is changed.
  - It sends no load. Run it under real traffic, or through the role C(benchmark) with C(benchmark_profile).
  - It changes no setting. It fails, with the reason, where perf is missing or forbidden, and in a container.
requirements:
  - perf
  - root
attributes:
  check_mode:
    description: Checks that perf may sample.
    support: partial
    details: It returns no figures.
options:
  duration:
    description: Seconds to sample, 300 at most.
    type: int
    default: 10
  start_at:
    description: When to begin, in seconds since 1970. At once by default.
    type: float
"""

EXAMPLES = r"""
- name: Profile the live traffic
  hotpath.linux.kernel_profile:
    duration: 30
  register: profile
"""

RETURN = r"""
shares_percent:
  description:
    - Of the time that CPUs were busy. C(netfilter), C(audit), C(seccomp), C(syscall_entry), C(mitigations),
      C(network) and C(interrupts) do not overlap; C(kernel) includes them.
  returned: success, outside check mode
  type: dict
samples:
  description: How many samples found a busy CPU.
  returned: success, outside check mode
  type: int
stacks:
  description: Samples by call stack, as C(command;caller;callee). Calls below 0.3% are counted with their callers.
  returned: success, outside check mode
  type: dict
blind_spots:
  description: What sampling cannot see, in sentences.
  returned: success, outside check mode
  type: list
  elements: str
started_at:
  description: When sampling began, in seconds since 1970.
  returned: success, outside check mode
  type: float
seconds:
  description: How long it went on.
  returned: success, outside check mode
  type: int
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.option import Option, argument_spec
from ..module_utils._core.response import respond
from ..module_utils._measure.profile.perf import profile


def main() -> None:
    options = {"duration": Option("int", 10), "start_at": Option("float")}
    module = AnsibleModule(argument_spec=argument_spec(options), supports_check_mode=True)
    respond(module, lambda host: {"changed": False, **profile(host, module.params, module.check_mode)})


if __name__ == "__main__":
    main()
