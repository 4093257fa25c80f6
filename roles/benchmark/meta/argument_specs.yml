---
argument_specs:
  main:
    short_description: Measure the throughput and latency of an HTTP service
    description:
      - Calls M(hotpath.linux.http_benchmark), and leaves C(requests_per_second), C(latency_ms), C(runs) and the
        settings (C(load)) in the fact C(benchmark_result).
    options:
      benchmark_url:
        description: What to request. Certificates are not checked.
        type: str
        required: true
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
        description: Open connections.
        type: int
        default: 64
      benchmark_threads:
        description: Threads of wrk.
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
          - The inventory host that sends the load. Empty, the server sends it to itself.
          - More than one is not supported yet, and is refused.
        type: list
        elements: str
        default: []
