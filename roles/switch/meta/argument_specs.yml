---
argument_specs:
  main:
    short_description: Private. Drives the switch roles through restart, reboot and health check
    description:
      - The switch roles and the playbooks share this role. Use those; its private variables may change.
    options:
      hotpath_allow_reboot:
        description: Whether a host may be rebooted where a change needs it. False by default.
        type: bool
      hotpath_allow_restart:
        description: Whether the named services may be restarted where a change needs it. False by default.
        type: bool
      hotpath_reboot_timeout:
        description: Seconds to wait for a host to come back. 900 by default.
        type: int
      hotpath_health_url:
        description: A URL that the host itself requests after every change. It must answer 200.
        type: str
      hotpath_health_retries:
        description: How often to ask again, two seconds apart. 15 by default.
        type: int
