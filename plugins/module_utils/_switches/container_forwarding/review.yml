---
container_forwarding:
  protections:
    - text: The firewall between containers
      says: \(no_bridge_filter\)
  daily_work:
    - text: >-
        A rule in DOCKER-USER no longer sees packets between containers of one network. Run hotpath.linux.restore before
        you add one that must. hotpath.linux.inspect shows such a rule as drift.
      says: \(no_bridge_filter\)
    - text: >-
        No docker-proxy runs. The service hotpath-container-forwarding keeps an nftables table loaded, which keeps the
        host's loopback private.
      says: \(no_userland_proxy\)
