#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: network_path
short_description: Tune the queues, interrupts and offloads of a network device, or roll back
version_added: 0.1.0
author: hotpath.linux maintainers (!UNKNOWN)
extends_documentation_fragment: [hotpath.linux.switch, hotpath.linux.switch.timer]
description:
  - Applies network settings that may speed up small requests, and that remove no protection from the kernel.
  - A setting can reset the link, so the host first arms a rollback timer. The change is kept, and made persistent, only
    after a new SSH connection and the health check have succeeded.
  - Each value is read back. What the driver cannot do is left out, with a warning.
  - It uses C(ethtool) and C(tc). Without them, the features that need them are left out.
options:
  state:
    description:
      - V(tuned) applies the settings, now and at every boot. A setting that an earlier call applied and this one leaves
        out is restored.
      - V(original) restores the original values, but keeps any that someone has set since. It needs no other option.
    type: str
    required: true
    choices: [tuned, original]
  features:
    description:
      - V(locality) gives each CPU one queue with its interrupt, and restarts irqbalance so that it leaves those alone.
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
  interfaces:
    description:
      - The network interfaces to tune. The default is that of the default route.
      - A bond, VLAN or bridge stands for the devices below it.
    type: list
    elements: str
    default: []
  sysctls:
    description: Up to 60 sysctls of your own, by name, to set in the order given, after the features.
    type: dict
    default: {}
  busy_poll_usecs:
    description: For V(busy_poll), the microseconds that a program polls before it sleeps.
    type: int
    default: 50
  coalescing_usecs:
    description: For V(coalescing), the microseconds that an interrupt may wait. With V(0), the driver adapts that time.
    type: int
    default: 0
"""

EXAMPLES = r"""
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
"""

RETURN = r"""
before:
  description: The facts before the call, as M(hotpath.linux.overhead_facts) describes them.
  returned: success
  type: dict
after:
  description: The facts after the call. In check mode they equal RV(before).
  returned: success
  type: dict
changes:
  description: What was done, or in check mode would be, in order.
  returned: success
  type: list
  elements: str
gives_up:
  description: The protection that is lost in this state, in plain sentences.
  returned: success
  type: list
  elements: str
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
pending:
  description: What is still needed, as C(reboot) (a boolean), C(restart) (services) and C(recreate) (containers).
  returned: success
  type: dict
refused:
  description: Whether the call was refused before it changed anything.
  returned: on a failure that the module handles
  type: bool
reverted:
  description: Private to the roles, and may change. Whether the host reverted the change by itself.
  returned: on a failure that the module handles
  type: bool
departures:
  description: Private to the roles, and may change. Differences from the requested state that no run can fix.
  returned: success
  type: list
  elements: str
previewed:
  description: Private to the roles, and may change. Whether this was check mode.
  returned: success
  type: bool
earlier_state:
  description: Private to the roles, and may change. The state that the undo journal held before the call.
  returned: success
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._switches.network_path.switch import SWITCH
from ..module_utils._timer.entry import run_timed_switch


def main() -> None:
    run_timed_switch(AnsibleModule(argument_spec=SWITCH.argument_spec, supports_check_mode=True), SWITCH)


if __name__ == "__main__":
    main()
