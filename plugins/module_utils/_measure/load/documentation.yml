---
# The words for the options that this folder declares. After an edit, run `make generate`.
options:
  url:
    description:
      - What to request, over HTTP or HTTPS. Required, unless O(command) is given.
      - With O(requests), only its scheme, host and port are used.
  method:
    description: V(GET), V(POST), V(PUT), V(PATCH), V(DELETE) or V(OPTIONS).
  headers:
    description:
      - Request headers, by name. All but the ordinary ones, such as C(Accept) and C(Host), count as secrets.
      - A secret one goes only to loopback, or to a server whose certificate the sending host trusts, and not through
        h2load.
  body:
    description: Text is sent as it is, and a mapping or list as JSON. At most 10 MiB.
    unset: ""
  requests:
    description:
      - A list of at most 100 requests to mix. Each has C(path), and may have C(weight) (1 by default), C(method),
        C(headers), C(body) and C(expect).
      - What an entry leaves out comes from the option of that name, but one with its own C(method) inherits no body.
        Its C(headers) are added to O(headers).
    version_added: 0.2.0
    unset: []
  expect:
    description:
      - Text that the body of a good response must contain. A response without it makes the run invalid.
      - It is checked with separate requests before and during the load, not in every response.
    version_added: 0.2.0
    unset: ""
  rate:
    description:
      - Requests a second. Without it, or with V(0), as many as the server can handle.
      - Latency then counts from when a request was due. A run that reaches under 95% of the rate is invalid.
    version_added: 0.2.0
    unset: 0
    in_role: It is the rate of all clients together.
  keepalive:
    description: With V(false), each request has a connection of its own.
    version_added: 0.2.0
  http_version:
    description: V(1.1) or V(2). HTTP/2 needs h2load, and a server that does not speak it is refused.
    version_added: 0.2.0
  max_error_percent:
    description: The share of requests that may fail, up to 50. Failed requests never count as throughput.
    version_added: 0.2.0
  command:
    description:
      - Your own load, as a script for C(/bin/sh). It is run for the warm-up and for each run, in place of O(tool).
      - It sends for C($HOTPATH_DURATION) seconds, and writes a JSON object with C(requests), C(seconds) and
        C(latency_ms.p99) to the file C($HOTPATH_RESULT). C(docs/load.md) has the other variables and keys.
      - It is killed once it has overrun by O(timeout) and 30 seconds.
    version_added: 0.2.0
    unset: ""
    in_role: It runs on each client.
  accept:
    description:
      - Risks that you accept, by name.
      - With V(unverified_server), a secret header may go to any server, also over plain HTTP.
      - With V(visible_headers), h2load may send one, which the sending host's process list then shows.
    version_added: 0.3.0
    in_role: With V(load_on_server), the playbook C(tune) may decide by a load that the server sends to itself.
  tool:
    description: V(auto) takes an installed tool that can send the load, and prefers wrk.
  install:
    description: Whether a missing tool may be installed with the host's package manager. It is not removed afterwards.
  duration:
    description: Seconds for each run.
  warmup:
    description: Seconds of load before the first run, which are not measured.
  runs:
    description: Number of runs. With V(0) the module only warms the service up.
    in_role: The role needs at least one.
  connections:
    description: Open connections, from each sending host.
  threads:
    description: Threads of the tool, on each sending host.
  timeout:
    description:
      - Seconds after which a request has failed.
      - With wrk and bodies of over 16 KiB, a request counts as hung only if its time was up before the run ended. With
        h2load, it counts only if its whole connection is silent.
  startup_timeout:
    description: Seconds to wait for the first good response, as after a restart.
  start_at:
    description: When to begin, in seconds since 1970, so that several hosts begin together. At once by default.
  slices:
    description:
      - Short bursts of load on a schedule, each with new connections, and with idle gaps in which the server can be
        changed.
      - They replace O(warmup), O(runs), O(duration) and O(start_at), and cannot be combined with O(command).
      - They may take an hour in all. With h2load they may send for 10 minutes.
    suboptions:
      start_at:
        description: When the first begins, in seconds since 1970 by this host's clock.
      period:
        description: Seconds from the start of one to the start of the next.
      settle:
        description: Seconds of load at the start of each, which are not counted.
      seconds:
        description: Seconds that are counted in each.
      count:
        description: Number of slices, at most 10,000.
    version_added: 0.2.0
