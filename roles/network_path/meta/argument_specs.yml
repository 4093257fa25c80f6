---
argument_specs:
  main:
    short_description: Tune the queues, interrupts and offloads of a network device, or roll back
    description:
      - Calls M(hotpath.linux.network_path) and leaves its last result in C(network_path_result).
      - Restarts, reboots and checks health according to the C(hotpath_*) variables, which all switch roles share.
      - The host reverts a change that a new SSH connection and the health check do not confirm.
    examples: |
      - name: Use the cheapest congestion control, and revert unless the API still answers
        ansible.builtin.include_role:
          name: hotpath.linux.network_path
        vars:
          network_path_state: tuned
          network_path_features: [reno]
          hotpath_health_url: http://127.0.0.1:8080/
    options:
      network_path_state:
        description:
          - V(tuned) applies the settings, now and at every boot. A setting that an earlier call applied and this one
            leaves out is restored.
          - V(original) restores the original values, but keeps any that someone has set since. It needs no other
            option.
          - Unset, the role only gathers its facts.
        type: str
        choices: [tuned, original]
      network_path_features:
        description:
          - V(locality) gives each CPU one queue with its interrupt, and restarts irqbalance so that it leaves those
            alone.
          - V(coalescing) turns interrupt moderation on, and V(busy_poll) busy polling.
          - V(no_qdisc) removes the queueing discipline, and lifts the byte queue limits.
          - V(no_gro) turns generic receive offload off.
          - V(reno) sets the TCP congestion control to Reno.
          - Those three are not in the default, because a load of small requests cannot show what they cost.
          - V(no_packet_sockets) stops the services that listen to all packets, if you accept the risk
            V(stopped_listeners). It never stops a DHCP client.
        type: list
        elements: str
        default: [locality, coalescing, busy_poll, no_packet_sockets]
      network_path_interfaces:
        description:
          - The network interfaces to tune. The default is that of the default route.
          - A bond, VLAN or bridge stands for the devices below it.
        type: list
        elements: str
        default: []
      network_path_sysctls:
        description: Up to 60 sysctls of your own, by name, to set in the order given, after the features.
        type: dict
        default: {}
      network_path_busy_poll_usecs:
        description: For V(busy_poll), the microseconds that a program polls before it sleeps.
        type: int
        default: 50
      network_path_coalescing_usecs:
        description:
          - For V(coalescing), the microseconds that an interrupt may wait. With V(0), the driver adapts that time.
        type: int
        default: 0
      network_path_confirm_timeout:
        description:
          - Seconds after which the host reverts a change that is not confirmed, from 5 to 3600.
          - V(0) disables the timer, the test of a new connection and the checks that confirm a change.
        type: int
        default: 120
      network_path_health_url:
        description:
          - A URL that the host itself requests. It must return 200 before a change is confirmed. The default is
            O(hotpath_health_url).
        type: str
      network_path_health_retries:
        description:
          - How many times to retry the health check before a change is confirmed. The default is
            O(hotpath_health_retries).
        type: int
      network_path_health_validate_certs:
        description:
          - Whether the certificates of these URLs must be valid. The default is O(hotpath_health_validate_certs).
        type: bool
      network_path_external_health_url:
        description: A URL that the controller requests. It must return 200 before a change is confirmed.
        type: str
        default: ""
      network_path_accept:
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
