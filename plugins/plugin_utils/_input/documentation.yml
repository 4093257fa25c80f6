---
# The words for the shared variables that a role reads, and for the roles that are no switch's.
# After an edit, run `make generate`.
options:
  hotpath_accept:
    description: Risks that you accept, by name, for every switch.
  hotpath_allow_install:
    description: Whether a missing load tool may be installed. It is not removed afterwards.
  hotpath_allow_reboot:
    description: Whether a host may be rebooted where a change needs it.
  hotpath_allow_restart:
    description:
      - Whether the named services may be restarted where a change needs it.
      - A service that was running must then stay up for 3 seconds, or the change is undone.
  hotpath_decision:
    description:
      - The mapping that C(tune) writes to C(decision.yml). The risks that the canaries accepted do not count for other
        hosts.
      - The mitigations that it lists under C(adds) are added to your own C(cpu_mitigations_keep).
  hotpath_fleet_size:
    description: How many servers you run. The report says how many of them the gain would save.
    version_added: 0.2.0
  hotpath_health_retries:
    description: How many times to retry the health check, two seconds apart.
  hotpath_health_url:
    description:
      - A URL that the host itself requests after every change. It must return 200, and is kept out of logs.
      - Only redirects to the same host name and path are followed.
  hotpath_health_validate_certs:
    description: Whether the certificate of an HTTPS health URL must be valid. Turn it off for a self-signed one.
    version_added: 0.2.0
  hotpath_reboot_timeout:
    description: Seconds to wait for a host to come back from a reboot.
  hotpath_reconnect_timeout:
    description: Seconds to wait for a host to answer, in order to undo a change that failed.
  hotpath_recreate_tasks:
    description:
      - A tasks file of yours that replaces one container by a new one, for every switch. It runs only with
        O(hotpath_allow_restart), once for each pending container.
      - It gets C(hotpath_container), with the C(name), all C(security_opts), C(host_network) (a boolean), further
        C(extra_hosts), and the C(image) and anonymous C(volumes) to keep.
      - If the new container differs in anything else, the old one is put back. Files in its writable layer need the
        risk V(container_files).
    version_added: 0.2.0
  hotpath_results_dir:
    description: The folder that C(tune) writes to.
  hotpath_services:
    description: The API's systemd services, for every switch.
  hotpath_skip:
    description: The switches to leave out on this host, whatever their state says. Only V(original) is still applied.
    version_added: 0.3.0
roles:
  benchmark:
    short_description: Measure the throughput and latency of an HTTP service
    version_added: 0.1.0
    description:
      - Calls M(hotpath.linux.http_benchmark), and leaves C(requests_per_second), C(latency_ms), C(server_cpu), C(runs),
        C(profile), C(warnings) and the settings (C(load)) in the fact C(benchmark_result).
      - Queries, the headers' values, bodies and the text and output of O(benchmark_command) are kept secret.
    shared: [hotpath_allow_install, hotpath_accept]
    options_from: plugins/module_utils/_measure/load/documentation.yml
    options:
      clients:
        description:
          - The inventory hosts that send the load, all at the same time. If empty, the server sends it to itself.
          - Several clients need clocks that agree with the server's.
      profile:
        description: Whether to run M(hotpath.linux.kernel_profile) on the server during the load, which slows it a
          little.
      start_delay:
        description: Seconds allowed for starting each further client, and the profile, before all begin together.
      hotpath_accept:
        version_added: 0.3.0
    examples: |
      - name: Measure the API from the server itself
        ansible.builtin.include_role:
          name: hotpath.linux.benchmark
        vars:
          benchmark_url: http://127.0.0.1:8080/
          benchmark_duration: 5
  tuning_report:
    short_description: Write the results, decision and report of a tuning
    version_added: 0.1.0
    description:
      - Writes C(results.json), C(decision.yml) and C(report.html) on the controller, in place of earlier ones.
      - If the folder holds earlier tunings, the report compares this one with the one before it.
    shared: [hotpath_fleet_size, hotpath_results_dir]
    options:
      results:
        description: What C(tune) measured, as in a C(results.json) of this or any earlier release.
      dir:
        description: The folder on the controller. A relative path starts at your working directory.
      summary:
        description: Whether to print the verdict table and the report's path.
    examples: |
      - name: Write the report again, into another folder
        ansible.builtin.include_role:
          name: hotpath.linux.tuning_report
        vars:
          tuning_report_results: "{{ lookup('ansible.builtin.file', 'hotpath-results/results.json') | from_json }}"
          tuning_report_dir: published
