#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: http_benchmark
short_description: Measure the throughput and latency of an HTTP service
version_added: 0.1.0
author: hotpath.linux maintainers (!UNKNOWN)
description:
  - Sends requests from the host that it runs on, over kept HTTP/1.1 connections, as fast as they are answered.
  - A run with a failed, redirected or timed-out request is an error, not a figure. So is one that fills this host's
    conntrack table.
  - The URL's query, the headers' values and the body stay out of logs and results.
requirements:
  - wrk or h2load
attributes:
  check_mode:
    description: Checks the options, the tool and one request.
    support: partial
    details: It installs nothing, sends no load and returns no figures.
options:
  url:
    description: What to request, over HTTP or HTTPS. Certificates are not checked.
    type: str
    required: true
  method:
    description: V(GET), V(POST), V(PUT), V(PATCH), V(DELETE) or V(OPTIONS).
    type: str
    default: GET
  headers:
    description: Request headers, by name. With h2load, and only with it, the process list shows them.
    type: dict
    default: {}
  body:
    description: Text is sent as it is, and a mapping or list as JSON. At most 10 MiB.
    type: raw
  tool:
    description: V(auto) takes wrk where it is installed, and otherwise h2load.
    type: str
    choices: [auto, wrk, h2load]
    default: auto
  install:
    description: Whether a missing tool may be installed with the host's package manager. It then stays.
    type: bool
    default: false
  duration:
    description: Seconds for each run.
    type: int
    default: 10
  warmup:
    description: Seconds of load before the first run, which are not measured.
    type: int
    default: 2
  runs:
    description: Number of runs. With V(0) the module only warms the service up.
    type: int
    default: 1
  connections:
    description: Open connections.
    type: int
    default: 64
  threads:
    description: Threads of the tool.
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
  start_at:
    description: When to begin, in seconds since 1970, so that several hosts begin together. At once by default.
    type: float
"""

EXAMPLES = r"""
- name: Measure the API
  hotpath.linux.http_benchmark:
    url: http://127.0.0.1:8080/
    duration: 30
  register: measured
"""

RETURN = r"""
previewed:
  description: Whether this was check mode.
  returned: success
  type: bool
load:
  description: The options in force, with the URL cut off before its query, the headers' names and the body's size.
  returned: success
  type: dict
tool:
  description: V(wrk) or V(h2load).
  returned: success
  type: str
installed:
  description: The package that was installed, or null.
  returned: success
  type: str
requests_per_second:
  description: The median of the runs.
  returned: after a run
  type: float
latency_ms:
  description: The percentiles C(p50), C(p90) and C(p99) in milliseconds, each the median of the runs.
  returned: after a run
  type: dict
runs:
  description: Each run's C(requests), C(seconds), C(requests_per_second), C(latency_ms) and C(errors) by kind.
  returned: after a run
  type: list
  elements: dict
started_at:
  description: When the first run began, in seconds since 1970.
  returned: after a run
  type: float
seconds:
  description: How long the runs took together.
  returned: after a run
  type: float
host_usage:
  description: This host's C(user_seconds), C(kernel_seconds) and C(idle_seconds) during the runs, over all CPUs.
  returned: after a run
  type: dict
tool_usage:
  description: The tool's own C(user_seconds) and C(kernel_seconds), and its C(threads).
  returned: after a run
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.entry import respond
from ..module_utils._measure.load.benchmark import benchmark
from ..module_utils._measure.load.options import OPTIONS


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    options = dict(module.params)
    # Ansible masks whatever contains a no_log value, so "X-Version: 2" would wipe out every figure with a 2 in it.
    # The call has been logged by now; from here on, the secrets are left out instead of masked.
    module.params.update(url=None, headers=None, body=None)
    module.no_log_values.clear()
    respond(module, lambda host: benchmark(host, options, module.check_mode, module.warn))


if __name__ == "__main__":
    main()
