---
# The words of this switch's module, role and fact. After an edit, run `make generate`.
module: network_path
short_description: Tune the queues, interrupts and offloads of a network device, or roll back
version_added: 0.2.0
description:
  - Applies network settings that may speed up small requests, and that remove no protection from the kernel.
  - A setting can reset the link, so the host first arms a rollback timer. The change is kept, and made persistent, only
    after a new SSH connection and the health check have succeeded.
  - Each value is read back. What the driver cannot do is left out, with a warning. Only trying shows that a driver
    refuses a value, so check mode cannot. That value is not tried again until you have restored and rebooted the host.
    If it is the number of queues, or in a tuning, the run fails, and the next one leaves it out.
  - It uses C(ethtool) and C(tc). Without them, the features that need them are left out.
options:
  state:
    description:
      - V(tuned) applies the settings, now and at every boot. A setting that an earlier call applied and this one leaves
        out is restored.
      - V(original) restores the original values, but keeps any that someone has set since. It needs no other option.
        A stopped service that has since been masked or removed is not started.
  features:
    description:
      - V(locality) gives each CPU one queue with its interrupt, and restarts irqbalance so that it leaves those alone.
        With fewer queues than cores, receive steering (RPS) passes packets to other cores of the same NUMA node.
        Isolated CPUs get no interrupts. At boot it is skipped if the machine has other CPUs than before.
      - V(coalescing) turns interrupt moderation on, and V(busy_poll) busy polling.
      - V(no_qdisc) removes the queueing discipline, and lifts the byte queue limits, at which bursts would be dropped.
        A discipline that someone has set up stays, since it could not be rebuilt. Queues that were added after boot have
        C(pfifo_fast), and get the discipline of the others on the way back.
      - V(no_gro) turns generic receive offload off.
      - V(reno) sets the TCP congestion control to Reno.
      - Those three are not in the default, because a load of small requests cannot show what they cost.
      - V(no_packet_sockets) stops the services that listen to all packets, if you accept the risk V(stopped_listeners).
        It stops none if one is a DHCP client, is no service of its own, or would take another unit with it, or if the
        host has an IPv4 lease that is not systemd-networkd's.
  interfaces:
    description:
      - Up to 64 network interfaces to tune. The default is that of the default route.
      - A bond, VLAN or bridge stands for the devices below it.
  sysctls:
    description:
      - Up to 1000 sysctls of your own, by name, to set in the order given, after the features. They win over a feature.
      - The lookup P(hotpath.linux.sysctl_file#lookup) reads them from a file such as C(sysctl.conf).
      - As in C(sysctl.d), a name may be a pattern, which passes over the sysctls that are named. A C(-) before a name
        leaves it out where it cannot be set. Such a name needs no value, and then only keeps patterns off itself.
      - An order such as C(route.flush) is left out. So is a name that the kernel lacks, unless it looks like a slip.
      - One that could not be undone, such as C(net.ipv4.ip_forward), is refused unless it has that value already.
      - A value that the kernel refuses or alters fails the run, which is then undone.
  busy_poll_usecs:
    description: For V(busy_poll), the microseconds that a program polls before it sleeps.
  coalescing_usecs:
    description: For V(coalescing), the microseconds that an interrupt may wait. With V(0), the driver adapts that time.
returns:
  left_out:
    description: Each setting that was asked for and cannot be applied on this host, with the reason.
    returned: success
    type: dict
  parts:
    description: The features and sysctls that change something here, each with its C(name), C(options) and C(gives_up).
    returned: success
    type: list
    elements: dict
  devices:
    description: By name, the devices that the features concern, each with its C(driver), most C(queues) and C(cpus).
    returned: success
    type: dict
fact:
  - C(devices), those below the default route or in the undo journal. Each has its C(driver) and C(most_queues), and the
    values of C(queues), C(interrupts), C(xps), C(rps), C(coalescing), C(byte_limits), C(qdisc) and C(gro).
  - C(sysctls), C(irqbalance) (whether it C(runs), and the devices that it C(spares)), and C(packet_sockets), the
    programs that get a copy of every packet.
  - C(costs_time) is true where interrupts or packets are not spread over the CPUs, or such a program runs.
  - C(unconfirmed) while a change awaits confirmation under its rollback timer.
examples: |
  - name: Keep each connection on one CPU
    hotpath.linux.network_path:
      state: tuned
      features: [locality]
      interfaces: [eth0]

  - name: Use the cheapest congestion control, and a sysctl of your own
    hotpath.linux.network_path:
      state: tuned
      features: [reno]
      sysctls:
        net.ipv4.tcp_slow_start_after_idle: 0

  - name: Roll back
    hotpath.linux.network_path:
      state: original
role_examples: |
  - name: Use the cheapest congestion control, and revert unless the API still answers
    ansible.builtin.include_role:
      name: hotpath.linux.network_path
    vars:
      network_path_state: tuned
      network_path_features: [reno]
      hotpath_health_url: http://127.0.0.1:8080/
