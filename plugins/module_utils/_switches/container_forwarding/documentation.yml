---
# The words of this switch's module, role and fact. After an edit, run `make generate`.
module: container_forwarding
short_description: Take the firewall off Docker's bridges and its proxy off published ports, or roll back
version_added: 0.3.0
description:
  - Shortens the way of a packet between containers, and from the host to a container. It recreates no container, and
    changes no deployment.
  - The bridges' filter is switched under a rollback timer. The proxy goes when Docker next restarts.
  - The risks for O(accept) are V(lost_ipv6), V(lost_hairpin), V(bypassed_rules) and V(stopped_containers).
options:
  state:
    description:
      - V(direct) applies the features, now and at every start of Docker. One that an earlier call applied and this one
        leaves out is undone.
      - V(original) undoes both. It needs no other option.
  features:
    description:
      - With V(no_bridge_filter), packets between containers on one bridge skip the host's firewall. It is refused where
        a rule or C(icc=false) restricts them.
      - With V(no_userland_proxy), the kernel forwards the ports that are published on loopback. It needs C(nft).
      - From Docker 27.4 on, they exclude each other. Where Docker would then turn on a bridge filter that is off,
        V(no_userland_proxy) is refused if that could stop packets which pass now.
  accept:
    in_role: They are V(lost_ipv6), V(lost_hairpin), V(bypassed_rules) and V(stopped_containers).
returns:
  left_out:
    description: Each feature that was asked for and has nothing to remove on this host, with the reason.
    returned: success
    type: dict
fact:
  - C(bridge_filter), and C(shared_networks), the networks that have several running containers.
  - C(proxies), the number of Docker's proxies, and C(loopback_ports), the ports that are published on loopback.
  - C(promising), the features that could gain here. Only those make C(costs_time) true.
examples: |
  - name: Let packets between containers skip the firewall
    hotpath.linux.container_forwarding:
      state: direct
      features: [no_bridge_filter]

  - name: Roll back
    hotpath.linux.container_forwarding:
      state: original
role_examples: |
  - name: Have the kernel forward the ports that are published on 127.0.0.1
    ansible.builtin.include_role:
      name: hotpath.linux.container_forwarding
    vars:
      container_forwarding_state: direct
      container_forwarding_features: [no_userland_proxy]
      hotpath_allow_restart: true
