#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: http_benchmark
short_description: Measure the throughput and latency of an HTTP service
version_added: 0.1.0
author: hotpath.linux maintainers (!UNKNOWN)
description:
  - Sends requests from the host that it runs on. By default it repeats one request over HTTP/1.1 keep-alive
    connections, as fast as the server responds.
  - A run with more failed, redirected or timed-out requests than O(max_error_percent) allows fails, and returns no
    figures. So does one that fills this host's conntrack table.
  - Queries, the headers' values, bodies and the text and output of O(command) stay out of logs and results.
  - The collection's C(docs/load.md) says which tool can send which load.
requirements:
  - wrk or h2load, unless O(command) is given
attributes:
  check_mode:
    description: Checks the options and the tool, and sends each request once.
    support: partial
    details: It installs nothing, sends no load and returns no figures.
options:
  url:
    description:
      - What to request, over HTTP or HTTPS. Required, unless O(command) is given.
      - With O(requests), only its scheme, host and port are used.
    type: str
  method:
    description: V(GET), V(POST), V(PUT), V(PATCH), V(DELETE) or V(OPTIONS).
    type: str
    default: GET
  headers:
    description:
      - Request headers, by name. All but the ordinary ones, such as C(Accept) and C(Host), count as secrets.
      - A secret one goes only to loopback, or to a server whose certificate this host trusts, and not through h2load.
    type: dict
    default: {}
  body:
    description: Text is sent as it is, and a mapping or list as JSON. At most 10 MiB.
    type: raw
  requests:
    description:
      - A list of at most 100 requests to mix. Each has C(path), and may have C(weight) (1 by default), C(method),
        C(headers), C(body) and C(expect).
      - What an entry leaves out comes from the option of that name, but one with its own C(method) inherits no body.
        Its C(headers) are added to O(headers).
    type: raw
  expect:
    description:
      - Text that the body of a good response must contain. A response without it makes the run invalid.
      - It is checked with separate requests before and during the load, not in every response.
    type: str
  rate:
    description:
      - Requests a second from this host. Without it, or with V(0), as many as the server can handle.
      - Latency then counts from when a request was due. A run that reaches under 95% of the rate is invalid.
    type: float
  keepalive:
    description: With V(false), each request has a connection of its own.
    type: bool
    default: true
  http_version:
    description: V(1.1) or V(2). HTTP/2 needs h2load, and a server that does not speak it is refused.
    type: raw
    default: "1.1"
  max_error_percent:
    description: The share of requests that may fail, up to 50. Failed requests never count as throughput.
    type: float
    default: 0
  command:
    description:
      - Your own load, as a script for C(/bin/sh). It is run for the warm-up and for each run, in place of O(tool).
      - It sends for C($HOTPATH_DURATION) seconds, and writes a JSON object with C(requests), C(seconds) and
        C(latency_ms.p99) to the file C($HOTPATH_RESULT). C(docs/load.md) has the other variables and keys.
      - It is killed once it has overrun by O(timeout) and 30 seconds.
    type: str
  accept:
    description:
      - Risks that you accept, by name.
      - With V(unverified_server), a secret header may go to any server, also over plain HTTP.
      - With V(visible_headers), h2load may send one, which this host's process list then shows.
    type: list
    elements: str
    default: []
  tool:
    description: V(auto) takes an installed tool that can send the load, and prefers wrk.
    type: str
    choices: [auto, wrk, h2load]
    default: auto
  install:
    description: Whether a missing tool may be installed with the host's package manager. It is not removed afterwards.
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
    description: Seconds to wait for the first good response, as after a restart.
    type: int
    default: 60
  start_at:
    description: When to begin, in seconds since 1970, so that several hosts begin together. At once by default.
    type: float
  slices:
    description:
      - Short bursts of load on a schedule, each with new connections, and with idle gaps in which the server can be
        changed.
      - They replace O(warmup), O(runs), O(duration) and O(start_at), and cannot be combined with O(command).
      - They may take an hour in all. With h2load they may send for 10 minutes.
    type: dict
    suboptions:
      start_at:
        description: When the first begins, in seconds since 1970 by this host's clock.
        type: float
        required: true
      period:
        description: Seconds from the start of one to the start of the next.
        type: float
        required: true
      settle:
        description: Seconds of load at the start of each, which are not counted.
        type: float
        required: true
      seconds:
        description: Seconds that are counted in each.
        type: float
        required: true
      count:
        description: Number of slices, at most 10,000.
        type: int
        required: true
"""

EXAMPLES = r"""
- name: Measure the API
  hotpath.linux.http_benchmark:
    url: http://127.0.0.1:8080/
    duration: 30
  register: measured

- name: Measure the latency of a mix at 500 requests a second
  hotpath.linux.http_benchmark:
    url: http://127.0.0.1:8080/
    rate: 500
    requests:
      - {path: "/?page=2", weight: 9, expect: message}
      - {path: /, weight: 1, method: POST, body: {product: 7}}
  register: measured
"""

RETURN = r"""
previewed:
  description: Whether this was check mode.
  returned: success
  type: bool
load:
  description:
    - The options in force, with URLs cut off before their query, the headers' names and the bodies' sizes.
    - It has C(requests), C(expect), C(rate), C(keepalive), C(http_version), C(max_error_percent) and C(command) only
      where they differ from their defaults, and C(command) as a digest. It has no O(slices).
  returned: success
  type: dict
tool:
  description: V(wrk), V(h2load) or V(command).
  returned: success
  type: str
boot_id:
  description: That of this host, by which C(tune) knows a client that is the server itself.
  returned: success
  type: str
installed:
  description: The package that was installed, or null.
  returned: success
  type: str
answers:
  description:
    - For each request of the mix, the responses to separate requests before and during the load. Empty without O(url).
    - C(request) has the method and the path, and C(statuses) each status that was seen. C(least_bytes) and
      C(most_bytes) are the sizes of the bodies that came with 2xx.
    - C(content) has the fields that were the same in all of those bodies, each with eight bits of a checksum.
  returned: success
  type: list
  elements: dict
bytes_per_answer:
  description: The tool's own mean over all responses, with their headers. Null where the tool does not report it.
  returned: after a run
  type: float
slices:
  description:
    - Each slice's C(requests), C(errors), C(failed), C(seconds), C(latency_ms), C(latency_histogram) and
      C(tool_cpu_seconds).
    - The first 500 may have an C(answer), with the C(number) of one request of the mix and its C(content).
    - RV(runs) has only their sum.
    - Null for one that began over 20 ms late.
  returned: with O(slices)
  type: list
  elements: dict
requests_per_second:
  description: Successful responses only. The median of the runs.
  returned: after a run
  type: float
latency_ms:
  description: The percentiles C(p50), C(p90) and C(p99) in milliseconds, over all runs.
  returned: after a run
  type: dict
latency_histogram:
  description: How often each latency occurred, in steps of 1%, as C(MICROSECONDS:COUNT) with spaces between.
  returned: after a run
  type: str
runs:
  description: Each run's C(requests), C(seconds), C(requests_per_second), C(latency_ms) and C(errors) by kind, and
    C(closed_connections), which the server closed without notice. C(failed) counts the errors, and also the requests
    that a few such connections left unanswered.
  returned: after a run
  type: list
  elements: dict
started_at:
  description: When the counted load began, after the warm-up, in seconds since 1970.
  returned: after a run
  type: float
seconds:
  description: How long the counted load took, over all runs or slices.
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
from ..module_utils._core.option import argument_spec
from ..module_utils._measure.load.benchmark import benchmark
from ..module_utils._measure.load.options import OPTIONS


def main() -> None:
    module = AnsibleModule(argument_spec=argument_spec(OPTIONS), supports_check_mode=True)
    options = dict(module.params)
    # Ansible masks whatever contains a no_log value, so "X-Version: 2" would wipe out every figure with a 2 in it.
    # The call has been logged by now; from here on, the secrets are left out instead of masked.
    module.params.update({name: None for name, option in OPTIONS.items() if option.no_log})
    module.no_log_values.clear()
    respond(module, lambda host: benchmark(host, options, module.check_mode))


if __name__ == "__main__":
    main()
