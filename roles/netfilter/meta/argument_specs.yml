---
argument_specs:
  main:
    short_description: Move an iptables firewall to native nftables, remove it, or roll back
    description:
      - Calls M(hotpath.linux.netfilter) and leaves its last result in C(netfilter_result).
      - Restarts, reboots and checks health according to the C(hotpath_*) variables, which all switch roles share.
      - The host reverts a change that a new SSH connection and the health check do not confirm.
    examples: |
      - name: Move the firewall to nftables, and revert unless the API still answers
        ansible.builtin.include_role:
          name: hotpath.linux.netfilter
        vars:
          netfilter_state: nftables
          hotpath_health_url: http://127.0.0.1:8080/
    options:
      netfilter_state:
        description:
          - V(nftables) translates the live rules, folding lists into sets. Later calls translate and load the saved
            rules whenever those have changed.
          - V(nftables) needs V(unsaved_rules) if the live and the saved rules differ, and V(later_rules) if a job or
            service changes iptables rules.
          - V(iptables_nft) moves them to the nft back end as they are, and points the alternatives there.
          - V(disabled) removes them and unloads their modules. That needs V(open_firewall) in O(netfilter_accept). It
            also needs V(lost_nat) if the rules do NAT, and V(docker_networking) to turn off Docker's iptables and
            bridge.
          - V(disabled) turns IP forwarding off where the rules let nothing be routed. On a router, it needs
            V(open_routing).
          - V(disabled) also switches ufw and firewalld off. It stops fail2ban if you accept V(lost_bans), and
            C(nftables.service) only if you accept V(native_firewall).
          - V(original) undoes what this collection did, and needs no other option. It loads the saved rules if those
            have changed. With V(lost_saved_edits), it writes back a file that has lost its rules.
          - Unset, the role only gathers its facts.
        type: str
        choices: [iptables_nft, nftables, disabled, original]
      netfilter_untracked_ports:
        description: With V(nftables), the API's ports, to exempt from connection tracking along with their replies.
        type: list
        elements: int
        default: []
      netfilter_block_modules:
        description: With V(disabled), keep the firewall's kernel modules from loading again, also at boot.
        type: bool
        default: false
      netfilter_confirm_timeout:
        description:
          - Seconds after which the host reverts a change that is not confirmed, from 5 to 3600.
          - V(0) disables the timer, the test of a new connection and the checks that confirm a change.
        type: int
        default: 120
      netfilter_health_url:
        description:
          - A URL that the host itself requests. It must return 200 before a change is confirmed. The default is
            O(hotpath_health_url).
        type: str
      netfilter_health_retries:
        description:
          - How many times to retry the health check before a change is confirmed. The default is
            O(hotpath_health_retries).
        type: int
      netfilter_health_validate_certs:
        description:
          - Whether the certificates of these URLs must be valid. The default is O(hotpath_health_validate_certs).
        type: bool
      netfilter_external_health_url:
        description: A URL that the controller requests. It must return 200 before a change is confirmed.
        type: str
        default: ""
      netfilter_accept:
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
