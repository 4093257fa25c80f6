---
argument_specs:
  main:
    short_description: Switch CPU speculation mitigations off, or roll back
    description:
      - Calls M(hotpath.linux.cpu_mitigations) and leaves its last result in C(cpu_mitigations_result).
      - Restarts, reboots and checks health according to the C(hotpath_*) variables, which all switch roles share.
    examples: |
      - name: Switch off what costs an API server most, from the next boot
        ansible.builtin.include_role:
          name: hotpath.linux.cpu_mitigations
        vars:
          cpu_mitigations_state: disabled
          cpu_mitigations_keep: [meltdown]
    options:
      cpu_mitigations_state:
        description:
          - V(disabled) switches the chosen mitigations off.
          - V(original) undoes what this collection did, and needs no other option.
          - V(enabled) also overrides kernel parameters that someone else set to switch a mitigation off. V(original)
            restores them.
          - Unset, the role only gathers its facts.
        type: str
        choices: [enabled, disabled, original]
      cpu_mitigations_preset:
        description:
          - V(api_server) is Spectre v1 and v2, Meltdown, MDS and TAA, and any mitigation that the kernel couples to
            them on this CPU.
          - V(all) is C(mitigations=off), or the individual kernel parameters where O(cpu_mitigations_keep) needs them.
        type: str
        choices: [api_server, all]
        default: api_server
      cpu_mitigations_vulnerabilities:
        description:
          - The vulnerabilities whose mitigations to switch off, instead of O(cpu_mitigations_preset). Takes sysfs names
            and common ones, such as V(pti) and V(taa).
        type: list
        elements: str
        default: []
      cpu_mitigations_keep:
        description:
          - The vulnerabilities to keep mitigated, even where someone else's kernel parameter switches that off.
        type: list
        elements: str
        default: []
      cpu_mitigations_accept:
        description: Risks that you accept, by name. The default is O(hotpath_accept).
        type: list
        elements: str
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
      hotpath_services:
        description: The API's systemd services, for every switch.
        type: list
        elements: str
        default: []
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
