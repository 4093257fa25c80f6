#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _counters
short_description: Read a server's clock, CPU time and connection tracking (private)
version_added: 0.1.0
author: hotpath.linux maintainers (!UNKNOWN)
description:
  - For the role C(benchmark), which calls it before and after other hosts send their load.
attributes:
  check_mode:
    description: The module only reads.
    support: full
"""

EXAMPLES = r"""
- name: Read the counters
  hotpath.linux._counters:
"""

RETURN = r"""
previewed:
  description: Whether this was check mode.
  returned: success
  type: bool
counters:
  description: The readings.
  returned: success
  type: dict
"""

from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.entry import respond
from ..module_utils._measure.load import counters


def main() -> None:
    module = AnsibleModule(argument_spec={}, supports_check_mode=True)
    respond(
        module, lambda host: {"changed": False, "previewed": module.check_mode, "counters": asdict(counters.read(host))}
    )


if __name__ == "__main__":
    main()
