---
argument_specs:
  main:
    short_description: Remove the seccomp filters of systemd services and Docker containers, or restore them
    description:
      - Calls M(hotpath.linux.seccomp) and leaves its last result in C(seccomp_result).
      - Restarts, reboots and checks health according to the C(hotpath_*) variables, which all switch roles share.
    examples: |
      - name: Run the API without a filter
        ansible.builtin.include_role:
          name: hotpath.linux.seccomp
        vars:
          seccomp_state: disabled
          seccomp_services: [api]
          hotpath_allow_restart: true
    options:
      seccomp_state:
        description:
          - V(disabled) removes the filters.
          - V(original) undoes what this collection did, and needs no other option.
          - V(enabled) also removes an C(unconfined) that someone else set on a named container or engine. It warns
            about a named service that has no filter to restore.
          - Unset, the role only gathers its facts.
        type: str
        choices: [enabled, disabled, original]
      seccomp_services:
        description:
          - The systemd services, with or without C(.service). A later call adds to the list.
          - The default is O(hotpath_services).
        type: list
        elements: str
      seccomp_containers:
        description: Docker containers, by name. A later call adds to the list.
        type: list
        elements: str
        default: []
      seccomp_engines:
        description: V(docker) makes the daemon's default profile C(unconfined), for every container that names none.
        type: list
        elements: str
        default: []
      seccomp_accept:
        description: Risks that you accept, by name. The default is O(hotpath_accept).
        type: list
        elements: str
      hotpath_recreate_tasks:
        description:
          - A tasks file of yours that replaces one container by a new one, for every switch. It runs only with
            O(hotpath_allow_restart), once for each pending container.
          - It gets C(hotpath_container), with the C(name), all C(security_opts), C(host_network) (a boolean), further
            C(extra_hosts), and the C(image) and anonymous C(volumes) to keep.
          - If the new container differs in anything else, the old one is put back. Files in its writable layer need
            the risk V(container_files).
        type: str
      hotpath_services:
        description: The API's systemd services, for every switch.
        type: list
        elements: str
        default: []
      hotpath_allow_restart:
        description:
          - Whether the named services may be restarted where a change needs it.
          - A service that was running must then stay up for 3 seconds, or the change is undone.
        type: bool
        default: false
      hotpath_allow_reboot:
        description: Whether a host may be rebooted where a change needs it.
        type: bool
        default: false
      hotpath_reboot_timeout:
        description: Seconds to wait for a host to come back from a reboot.
        type: int
        default: 900
      hotpath_reconnect_timeout:
        description: Seconds to wait for a host to answer, in order to undo a change that failed.
        type: int
        default: 60
      hotpath_health_url:
        description:
          - A URL that the host itself requests after every change. It must return 200, and is kept out of logs.
          - Only redirects to the same host name and path are followed.
        type: str
      hotpath_health_retries:
        description: How many times to retry the health check, two seconds apart.
        type: int
        default: 15
      hotpath_health_validate_certs:
        description: Whether the certificate of an HTTPS health URL must be valid. Turn it off for a self-signed one.
        type: bool
        default: true
      hotpath_accept:
        description: Risks that you accept, by name, for every switch.
        type: list
        elements: str
        default: []
      hotpath_decision:
        description:
          - The mapping that C(tune) writes to C(decision.yml). The risks that the canaries accepted do not count
            for other hosts.
          - The mitigations that it lists under C(adds) are added to your own C(cpu_mitigations_keep).
        type: dict
