---
# The words of this switch's module, role and fact. After an edit, run `make generate`.
module: netfilter
short_description: Move an iptables firewall to nftables, remove it, or roll back
version_added: 0.1.0
description:
  - Works on legacy and nft-backed iptables, IPv4 and IPv6, live and at boot.
  - Before the live rules change, the host arms a rollback timer. The change is kept, and made persistent, only after a
    new SSH connection and the health check have succeeded.
  - A rule that someone adds meanwhile stays in force.
  - If one rule cannot be translated exactly, nothing is migrated. A rate limit that nftables can only approximate needs
    V(approximate_rate_limits) in O(accept).
  - Under V(nftables) and V(disabled), a drop-in keeps netfilter-persistent or iptables-services from loading the rules.
    Under V(nftables), C(hotpath-saved-rules.service) lets it run again once the saved rules have changed.
  - Rules that were migrated with V(unsaved_rules) are removed with the first edit of the saved file.
  - If an address family has lost all its live rules, a call loads the saved file if that has changed, and otherwise the
    rules of the undo journal.
  - A kernel module stays loaded in a container, while another table or network namespace may need it, and where it
    could not be loaded again. The undo restores the helpers and sysctls of connection tracking.
  - An ipset that is missing at the undo is made again, with the entries that it had when the firewall was removed.
  - While the return of C(nftables.service) is unfinished, C(/var/lib/hotpath/earlier-rules.nft) holds its earlier
    tables. Copy from that file and do not include it, because the finished undo removes it.
options:
  state:
    description:
      - V(nftables) translates the live rules, folding lists into sets. Later calls translate and load the saved rules
        whenever those have changed.
      - V(nftables) needs V(unsaved_rules) if the live and the saved rules differ, and V(later_rules) if a job or
        service changes iptables rules.
      - V(iptables_nft) moves them to the nft back end as they are, and points the alternatives there.
      - V(disabled) removes them and unloads their modules. That needs V(open_firewall) in O(accept). It also needs
        V(lost_nat) if the rules do NAT, and V(docker_networking) to turn off Docker's iptables and default bridge.
      - V(disabled) turns IP forwarding off where the rules let nothing be routed. On a router, it needs
        V(open_routing).
      - V(disabled) also switches ufw and firewalld off. It stops fail2ban if you accept V(lost_bans), and
        C(nftables.service) only if you accept V(native_firewall).
      - V(original) undoes what this collection did, and needs no other option. It loads the saved rules if those have
        changed. With V(lost_saved_edits), it writes back a file that has lost its rules.
  untracked_ports:
    description:
      - With O(state=nftables), the API's ports, to exempt from connection tracking along with their replies.
      - Refused where the rules need tracking for them.
  block_modules:
    description: With O(state=disabled), keep the firewall's kernel modules from loading again, also at boot.
  hotpath_services:
    version_added: 0.2.0
returns:
  details:
    description: How many rules the state concerns.
    returned: success
    type: list
    elements: str
    version_added: 0.2.0
  kept_modules:
    description: With O(state=disabled), each firewall module that is still loaded, and why. Not known in check mode
      while there is something to change.
    returned: success
    type: dict
  tracking_held_by:
    description: With O(state=disabled), what still makes the kernel track connections. Empty once tracking is off, and
      in check mode while there is something to change.
    returned: success
    type: list
    elements: str
    version_added: 0.2.0
fact:
  - C(iptables), with the rule count and policies of each back end's tables.
  - C(nftables), with the same of each native table; C(translated) (families) and C(other_nftables_tables).
  - C(alternatives), the back end that each of the plain commands reaches.
  - C(modules) (null without loadable ones) and C(hooks), each with C(backend), C(family), C(table) and C(hook).
  - C(connection_tracking), as C(loaded), C(needed_by_rules), C(entries) and C(limit). Under C(disabled), C(active) says
    whether a new connection is tracked.
  - C(owners), C(loaded_at_boot_by), and C(unconfirmed) while a change awaits confirmation under its rollback timer.
examples: |
  - name: Keep the firewall, and stop paying for each rule
    hotpath.linux.netfilter:
      state: nftables

  - name: Also stop tracking the API's connections, and revert unless the API still answers
    hotpath.linux.netfilter:
      state: nftables
      untracked_ports: [8080]
      health_url: http://127.0.0.1:8080/

  - name: Remove the firewall, on a host that is behind another firewall
    hotpath.linux.netfilter:
      state: disabled
      block_modules: true
      accept: [open_firewall]

  - name: Roll back
    hotpath.linux.netfilter:
      state: original
role_examples: |
  - name: Move the firewall to nftables, and revert unless the API still answers
    ansible.builtin.include_role:
      name: hotpath.linux.netfilter
    vars:
      netfilter_state: nftables
      hotpath_health_url: http://127.0.0.1:8080/
