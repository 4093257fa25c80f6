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
        description: What to request, over HTTP or HTTPS. Certificates are not checked. The query is kept secret.
        type: str
        required: true
      benchmark_method:
        description: V(GET), V(POST), V(PUT), V(PATCH), V(DELETE) or V(OPTIONS).
        type: str
        default: GET
      benchmark_headers:
        description: Request headers, by name. Their values are kept secret.
        type: dict
        default: {}
      benchmark_body:
        description: Text is sent as it is, and a mapping or list as JSON. It is kept secret.
        type: raw
        default: ""
      benchmark_tool:
        description: V(auto) takes wrk where it is installed, and otherwise h2load.
        type: str
        choices: [auto, wrk, h2load]
        default: auto
      hotpath_allow_install:
        description: Whether a missing load tool may be installed. It then stays.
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
        description: Seconds to wait for the first good answer, as after a restart.
        type: int
        default: 60
      benchmark_clients:
        description:
          - The inventory hosts that send the load, all at the same time. Empty, the server sends it to itself.
          - Several clients need clocks that agree with the server's.
        type: list
        elements: str
        default: []
      benchmark_profile:
        description: Whether to run M(hotpath.linux.kernel_profile) on the server during the load, which slows it a little.
        type: bool
        default: false
      benchmark_start_delay:
        description: Seconds allowed for starting each further client, and the profile, before all begin together.
        type: float
        default: 4
