#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: http_benchmark
short_description: Measure the throughput and latency of an HTTP service with wrk
version_added: 0.1.0
author: hotpath.linux maintainers (!UNKNOWN)
description:
  - Sends GET requests from the host that it runs on, over kept connections, as fast as they are answered.
  - A run with a failed, refused or timed-out request is an error, not a figure. So is a URL that redirects.
requirements:
  - wrk
attributes:
  check_mode:
    description: Checks the options, that wrk is there and that one request succeeds. Sends no load, returns no figures.
    support: partial
options:
  url:
    description: What to request. Certificates are not checked.
    type: str
    required: true
  duration:
    description: Seconds for each run.
    type: int
    default: 10
  warmup:
    description: Seconds of load before the first run, which are not measured.
    type: int
    default: 2
  runs:
    description: Number of runs.
    type: int
    default: 1
  connections:
    description: Open connections.
    type: int
    default: 64
  threads:
    description: Threads of wrk.
    type: int
    default: 2
  timeout:
    description: Seconds after which a request has failed.
    type: int
    default: 5
  startup_timeout:
    description: Seconds to wait for the first good answer, as after a restart.
    type: int
    default: 60
"""

EXAMPLES = r"""
- name: Measure the API
  hotpath.linux.http_benchmark:
    url: http://127.0.0.1:8080/
    duration: 30
  register: measured
"""

RETURN = r"""
load:
  description: The options in force, with the URL cut off before its query.
  returned: success
  type: dict
requests_per_second:
  description: The median of the runs.
  returned: success, outside check mode
  type: float
latency_ms:
  description: The percentiles C(p50), C(p90) and C(p99) in milliseconds, each the median of the runs.
  returned: success, outside check mode
  type: dict
runs:
  description: Each run's C(requests), C(requests_per_second) and C(latency_ms).
  returned: success, outside check mode
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.entry import respond
from ..module_utils._load.benchmark import benchmark


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "url": {"type": "str", "required": True},
            "duration": {"type": "int", "default": 10},
            "warmup": {"type": "int", "default": 2},
            "runs": {"type": "int", "default": 1},
            "connections": {"type": "int", "default": 64},
            "threads": {"type": "int", "default": 2},
            "timeout": {"type": "int", "default": 5},
            "startup_timeout": {"type": "int", "default": 60},
        },
        supports_check_mode=True,
    )
    respond(module, lambda host: {"changed": False, **benchmark(host, module.params, not module.check_mode)})


if __name__ == "__main__":
    main()
