---
argument_specs:
  main:
    short_description: Move an iptables firewall to native nftables, remove it, or go back
    description:
      - Calls M(hotpath.linux.netfilter) and leaves its last result in C(netfilter_result).
      - Restarts, reboots and checks health as C(hotpath_allow_restart), C(hotpath_allow_reboot) and
        C(hotpath_health_url) say.
      - The host reverts a change that a new SSH connection and the health check do not confirm.
    options:
      netfilter_state:
        description:
          - V(nftables) translates the live rules, folding lists into sets.
          - V(iptables_nft) moves them to the nft back end as they are, and points the alternatives there.
          - V(disabled) removes them and unloads their modules. That needs V(open_firewall) in O(netfilter_accept), for
            NAT V(lost_nat), and to turn off Docker's iptables and bridge V(docker_networking).
          - V(original) undoes what this collection did, and needs no other option.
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
          - Seconds after which the host reverts a change that is not confirmed, from 5 to 3600. V(0) arms no timer.
        type: int
        default: 120
      netfilter_external_health_url:
        description: A URL that must answer the controller with 200 before a change is confirmed.
        type: str
        default: ""
      netfilter_accept:
        description: Risks that you accept, by name. The default is C(hotpath_accept).
        type: list
        elements: str
