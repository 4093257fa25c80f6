---
# The words that the modules and roles of all switches share. After an edit, run `make generate`.
module:
  author: hotpath.linux maintainers (!UNKNOWN)
  attributes:
    check_mode:
      description: Returns the plan and writes nothing.
      support: full
    diff_mode:
      description: Shows each file's change and each command.
      support: full
  requirements: [systemd, root]
  notes:
    - Before a change, the module records how to undo it in the undo journal, under C(/var/lib/hotpath/).
    - Outside check mode it also sets its switch's fact, which M(hotpath.linux.overhead_facts) describes.
    - The module never restarts a service or reboots. RV(pending) says what is still needed, and the role of the same
      name does it where allowed.
options:
  accept:
    description:
      - Risks that you accept, by name. When a change is refused because of a risk, the message gives the name to add
        here.
      - Names that belong to other switches are ignored, so that one list can serve all of them.
  tuning:
    description: Private to the playbook C(tune), and may change. The undo journal records which tuning asked for a
      change.
    version_added: 0.2.0
  confirm_timeout:
    description:
      - Seconds after which the host reverts a change that is not confirmed, from 5 to 3600.
      - The task waits at most 60 seconds longer than that for a host that does not answer.
      - V(0) disables the timer, the test of a new connection and the checks that confirm a change.
  health_url:
    description: A URL that the host itself requests before a change is confirmed. It must return 200.
  external_health_url:
    description:
      - A URL that the controller requests before a change is confirmed. It must return 200.
      - Use it where the service is reached through NAT or a rule that the host's own requests do not pass through.
    unset: ""
  health_retries:
    description: How many times to retry the health check, two seconds apart and within O(confirm_timeout).
  health_validate_certs:
    description: Whether the certificate of an HTTPS health URL must be valid.
    version_added: 0.2.0
  alternation:
    description: Private to the playbook C(tune). The module's action plugin refuses it from a task.
    version_added: 0.2.0
  confirmation:
    description: Private to the module's action plugin, which refuses it from a task.
returns:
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
  pending:
    description: What is still needed, as C(reboot) (a boolean), C(restart) (services) and C(recreate) (containers).
    returned: success
    type: dict
  refused:
    description: Whether the call was refused before it changed anything.
    returned: on a failure that the module handles
    type: bool
role:
  always:
    description: Restarts, reboots and checks health according to the C(hotpath_*) variables, which all switch roles
      share.
    shared: [hotpath_services, hotpath_allow_restart, hotpath_allow_reboot, hotpath_reboot_timeout,
             hotpath_reconnect_timeout, hotpath_health_url, hotpath_health_retries, hotpath_health_validate_certs,
             hotpath_accept, hotpath_decision, hotpath_skip]
  timer:
    description: The host reverts a change that a new SSH connection and the health check do not confirm.
  recreates:
    description: It has containers recreated by O(hotpath_recreate_tasks).
    shared: [hotpath_recreate_tasks]
