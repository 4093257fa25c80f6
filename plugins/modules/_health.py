#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _health
short_description: Ask whether a URL answers 200 (private)
version_added: 0.1.0
author: hotpath.linux maintainers (!UNKNOWN)
description:
  - For the collection's own roles. It takes one remote call, where M(ansible.builtin.uri) takes four for each attempt.
attributes:
  check_mode:
    description: The module only reads.
    support: full
options:
  url:
    description: What the host itself requests.
    type: str
    required: true
  retries:
    description: Further attempts, two seconds apart.
    type: int
    default: 0
  validate_certs:
    description: Whether the certificate of an HTTPS URL must be valid.
    type: bool
    default: true
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: Wait for the API
  hotpath.linux._health:
    url: http://127.0.0.1:8080/
    retries: 15
"""

RETURN = r"""
fault:
  description: Why it did not answer 200, or null.
  returned: success
  type: str
  version_added: 0.2.0
"""

import math

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core import health


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "url": {"type": "str", "required": True, "no_log": True},
            "retries": {"type": "int", "default": 0},
            "validate_certs": {"type": "bool", "default": True},
        },
        supports_check_mode=True,
    )
    fault = health.fault(module.params["url"], module.params["validate_certs"], module.params["retries"], math.inf)
    module.exit_json(changed=False, fault=fault)


if __name__ == "__main__":
    main()
