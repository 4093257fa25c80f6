---
argument_specs:
  main:
    short_description: Move an iptables firewall to native nftables, remove it, or go back
    description:
      - Calls M(hotpath.linux.netfilter) and leaves its last result in C(netfilter_result).
      - Restarts, reboots and checks health as C(hotpath_allow_restart), C(hotpath_allow_reboot) and
        C(hotpath_health_url) say.
    options:
      netfilter_state:
        description:
          - V(nftables) translates the live rules, folding address lists into sets.
          - V(disabled) removes them. That needs V(open_firewall) in O(netfilter_accept) and, for NAT, V(lost_nat).
          - V(original) undoes what this collection did, and needs no other option.
          - V(iptables_nft) is not supported yet, and is refused.
          - Unset, the role only gathers its facts.
        type: str
        choices: [iptables_nft, nftables, disabled, original]
      netfilter_untracked_ports:
        description: Not supported yet; any value is refused.
        type: list
        elements: int
        default: []
      netfilter_block_modules:
        description: Not supported yet; V(true) is refused.
        type: bool
        default: false
      netfilter_confirm_timeout:
        description: Not supported yet; any number of seconds but V(0) is refused.
        type: int
        default: 0
      netfilter_accept:
        description: Risks that you accept, by name. The default is C(hotpath_accept).
        type: list
        elements: str
