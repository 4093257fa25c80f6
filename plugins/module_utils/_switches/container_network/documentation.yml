---
# The words of this switch's module, role and fact. After an edit, run `make generate`.
module: container_network
short_description: Move containers or a Compose project from their bridges to host networking, or roll back
version_added: 0.2.0
description:
  - Checks that host networking would break nothing, and returns which containers to recreate. The module does not
    recreate them itself. A Quadlet unit gets a drop-in, and must be restarted.
  - A port that was not published stays closed to the network, by a small nftables table.
  - The result is read from the network namespace and the listening sockets of each container's processes. A new
    container gets 60 seconds to listen.
  - The risks for O(accept) are V(exposed_ports), V(filtered_ports), V(bypassed_rules) and V(lost_ipv6).
  - The guard closes the ports on which a container listens. For one that started in the last five minutes, it also
    closes those from 1024 up that its image declares.
  - The role's recreation gives a moved container the label C(hotpath.own-network), which holds its networks and ports
    for the way back.
options:
  state:
    description:
      - V(host) requests that the containers run on the host's network, without a bridge and NAT.
      - V(original) requests that each runs with the networks and published ports that it had before.
  containers:
    description: Containers of Docker, or of root's Podman, by name. A later call adds to the list.
  projects:
    description: Compose projects, by name. All their containers move together, but for those that would gain nothing.
    in_facts: The Compose projects whose containers' networks to report.
    version_added: 0.3.0
  networks:
    description: Networks of the container engine, by name. All their containers move together.
    in_facts: The networks whose containers to report.
    version_added: 0.3.0
  accept:
    in_role: They are V(exposed_ports), V(filtered_ports), V(bypassed_rules) and V(lost_ipv6).
returns:
  host_network:
    description: By container, whether to recreate it on the host's network. If not, it gets its own networks and ports.
    returned: success
    type: dict
    sample: {api: true}
  extra_hosts:
    description: By container, its own names and those of its neighbours, each with the address that it must have on the host's network.
    returned: success
    type: dict
    sample: {api: ["api:127.0.0.1"]}
    version_added: 0.3.0
  compose_overrides:
    description: By Compose project and service, the keys that make the move permanent. Null stands for C(!reset).
    returned: success
    type: dict
    version_added: 0.3.0
fact:
  - C(published), the running containers that publish a port through a bridge. Only those make C(costs_time) true.
  - C(projects), their Compose projects.
  - C(rootless), users' own Podman containers, each with the C(carriers) of its packets and their CPU seconds.
  - C(containers), the named and the switched ones, each with C(exists), C(network_mode), its published C(ports),
    C(security_opts), the Quadlet C(unit) and, from the kernel, C(host_network) and the ports on which it C(listens).
examples: |
  - name: Learn whether the API can move to the host's network, and what it gives up there
    hotpath.linux.container_network:
      state: host
      containers: [api]

  - name: Roll back
    hotpath.linux.container_network:
      state: original
role_examples: |
  - name: Request host networking for the API
    ansible.builtin.include_role:
      name: hotpath.linux.container_network
    vars:
      container_network_state: host
      container_network_containers: [api]
