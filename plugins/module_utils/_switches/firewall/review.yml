---
netfilter:
  protections:
    - text: The firewall
      state: disabled
    - text: Connection tracking
      state: nftables
      says: conntrack tool
    - text: Exact rate limits
      state: nftables
      says: \b(recent|hashlimit|timer tick)\b
  controls:
    - text: iptables denies by default. A person must check it, and only where nftables is not installed.
      state: disabled
      says: \bip6?tables-
      unless_it_says: \bufw\b
      outcome: fails
      check: set_iptables_default_rule
      cis: Ubuntu 4.4.2.1
      nist: CA-3(5), CM-7(b), SC-7(23)
    - text: ufw is active. Some builds of the guide, such as Debian's, leave this check to a person.
      state: disabled
      says: \bufw\b
      outcome: fails
      check: check_ufw_active
      cis: Debian 4.1.2, Ubuntu 4.2.3
      stig: UBTU-24-100310
    - text: ufw's service is enabled. It stays so, and loads no rule.
      state: disabled
      says: \bufw\b
      outcome: wrongly passes
      check: service_ufw_enabled
      cis: Debian 4.1.2, Ubuntu 4.2.3
    - text: firewalld is enabled
      state: disabled
      says: \bfirewalld\b
      outcome: fails
      check: service_firewalld_enabled
      cis: RHEL 4.1.2
      stig: RHEL-09-251015
      nist: AC-4, CM-7(b), SC-7(21)
    - text: nftables is enabled
      state: disabled
      says: (?<!-)\bnftables\.service
      outcome: fails
      check: service_nftables_enabled
      cis: Ubuntu 4.3.9
    - text: One of the services ufw, iptables and nftables is active. This may show only after a boot.
      says: (?<!-)\bnftables\.service|\b(netfilter-persistent|iptables)\.service\.d/
      unless_it_says: \bufw\b
      outcome: fails
      check: firewall_single_service_active
      cis: Ubuntu 4.1.1
    - text: One of the services ufw, iptables and nftables is active. ufw's stays so, and loads no rule.
      state: disabled
      says: \bufw\b
      outcome: wrongly passes
      check: firewall_single_service_active
      cis: Ubuntu 4.1.1
    - text: Docker may change iptables
      state: disabled
      says: daemon\.json
      outcome: fails
      check: Docker Bench 2.4
      cis: Docker 2.4
  daily_work:
    - text: >-
        Every port that a program opens is reachable, unless a firewall in front of the host stops it. Do not save the
        iptables rules: that would overwrite the saved ones with none.
      state: disabled
    - text: A new container has no network unless it uses the host's.
      state: disabled
      says: daemon\.json
    - text: >-
        Use nft list ruleset in place of iptables -L. To change a rule, edit the saved iptables file and run
        hotpath.linux.apply. Do not run iptables-save over that file.
      state: nftables
    - text: The iptables command works as before, and iptables-legacy shows no rules.
      state: iptables_nft
