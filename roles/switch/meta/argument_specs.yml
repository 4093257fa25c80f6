---
argument_specs:
  main: &for_the_playbooks
    short_description: Private. Drives the switch roles through restart, reboot and health check
    description:
      - The switch roles and the playbooks share this role. Use those; its private variables may change.
    options:
      hotpath_allow_restart:
        description: Whether the named services may be restarted where a change needs it.
        type: bool
        default: false
      hotpath_allow_reboot:
        description: Whether a host may be rebooted where a change needs it.
        type: bool
        default: false
      hotpath_reboot_timeout:
        description: Seconds to wait for a host to come back from a reboot.
        type: int
        default: 900
      hotpath_reconnect_timeout:
        description: Seconds to wait for a host to answer, in order to undo a change that failed.
        type: int
        default: 60
      hotpath_health_url:
        description: A URL that the host itself requests after every change. It must answer 200.
        type: str
      hotpath_health_retries:
        description: How often to ask again, two seconds apart.
        type: int
        default: 15
      hotpath_accept:
        description: Risks that you accept, by name, for every switch.
        type: list
        elements: str
        default: []
      hotpath_drain_tasks:
        description: For C(apply) and C(restore), a tasks file of yours that takes a host out of service.
        type: str
      hotpath_undrain_tasks:
        description: For C(apply) and C(restore), a tasks file of yours that puts it back.
        type: str
      hotpath_fail_on_drift:
        description: For C(apply) and C(restore), whether a host that ends as drifted fails the run.
        type: bool
        default: false
      hotpath_decision:
        description: As C(tune) writes it to C(decision.yml). The risks that it lists as accepted hold beside your own.
        type: dict
  preview: *for_the_playbooks
  roll_out: *for_the_playbooks
