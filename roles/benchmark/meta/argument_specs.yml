---
argument_specs:
  main:
    short_description: Measure the throughput and latency of an HTTP service
    description:
      - Calls M(hotpath.linux.http_benchmark), and leaves C(requests_per_second), C(latency_ms), C(server_cpu), C(runs),
        C(profile), C(warnings) and the settings (C(load)) in the fact C(benchmark_result).
    examples: |
      - name: Measure the API from the server itself
        ansible.builtin.include_role:
          name: hotpath.linux.benchmark
        vars:
          benchmark_url: http://127.0.0.1:8080/
          benchmark_duration: 5
    options:
      benchmark_url:
        description:
          - What to request, over HTTP or HTTPS. The query is kept secret.
          - Required, unless O(benchmark_command) is set.
        type: str
      benchmark_method:
        description: V(GET), V(POST), V(PUT), V(PATCH), V(DELETE) or V(OPTIONS).
        type: str
        default: GET
      benchmark_headers:
        description:
          - Request headers, by name. All but the ordinary ones, such as C(Accept) and C(Host), count as secrets.
          - A secret one goes only to loopback, or to a server whose certificate the client trusts, and not through
            h2load.
        type: dict
        default: {}
      benchmark_body:
        description: Text is sent as it is, and a mapping or list as JSON. It is kept secret.
        type: raw
        default: ""
      benchmark_requests:
        description:
          - A list of at most 100 requests to mix, on the host of O(benchmark_url). Each has C(path), and may have
            C(weight), C(method), C(headers), C(body) and C(expect).
          - Queries, the headers' values and bodies are kept secret.
        type: raw
        default: []
      benchmark_expect:
        description: Text that the body of a good response must contain. A response without it makes the run invalid.
        type: str
        default: ""
      benchmark_rate:
        description:
          - Requests a second, from all clients together. With V(0), as many as the server can handle.
          - Latency then counts from when a request was due.
        type: float
        default: 0
      benchmark_keepalive:
        description: With V(false), each request has a connection of its own.
        type: bool
        default: true
      benchmark_http_version:
        description: V(1.1) or V(2). HTTP/2 needs h2load.
        type: raw
        default: "1.1"
      benchmark_max_error_percent:
        description: The share of requests that may fail, up to 50. Failed requests never count as throughput.
        type: float
        default: 0
      benchmark_command:
        description:
          - Your own load, such as k6, as a script for C(/bin/sh) that runs on each client. Its text is kept secret.
          - It sends for C($HOTPATH_DURATION) seconds, and writes its figures as JSON to the file C($HOTPATH_RESULT).
        type: str
        default: ""
      benchmark_accept:
        description:
          - Risks that you accept, by name. The default is O(hotpath_accept).
          - With V(unverified_server), a secret header may go to any server, also over plain HTTP.
          - With V(visible_headers), h2load may send one, which the client's process list then shows.
          - With V(load_on_server), the playbook C(tune) may decide by a load that the server sends to itself.
        type: list
        elements: str
      benchmark_tool:
        description: V(auto) takes an installed tool that can send the load, and prefers wrk.
        type: str
        choices: [auto, wrk, h2load]
        default: auto
      hotpath_allow_install:
        description: Whether a missing load tool may be installed. It is not removed afterwards.
        type: bool
        default: false
      benchmark_duration:
        description: Seconds for each run.
        type: int
        default: 10
      benchmark_warmup:
        description: Seconds of load before the first run, which are not measured.
        type: int
        default: 2
      benchmark_runs:
        description: Number of runs.
        type: int
        default: 1
      benchmark_connections:
        description: Open connections, from each client.
        type: int
        default: 64
      benchmark_threads:
        description: Threads of the tool, on each client.
        type: int
        default: 2
      benchmark_timeout:
        description: Seconds after which a request has failed.
        type: int
        default: 5
      benchmark_startup_timeout:
        description: Seconds to wait for the first good response, as after a restart.
        type: int
        default: 60
      benchmark_clients:
        description:
          - The inventory hosts that send the load, all at the same time. If empty, the server sends it to itself.
          - Several clients need clocks that agree with the server's.
        type: list
        elements: str
        default: []
      benchmark_profile:
        description:
          - Whether to run M(hotpath.linux.kernel_profile) on the server during the load, which slows it a little.
        type: bool
        default: false
      benchmark_start_delay:
        description: Seconds allowed for starting each further client, and the profile, before all begin together.
        type: float
        default: 4
      hotpath_accept:
        description: Risks that you accept, by name, for every switch.
        type: list
        elements: str
        default: []
