---
argument_specs:
  main:
    short_description: Remove the seccomp filters of systemd services, or put them back
    description:
      - Calls M(hotpath.linux.seccomp) and leaves its last result in C(seccomp_result).
      - Restarts, reboots and checks health as C(hotpath_allow_restart), C(hotpath_allow_reboot) and
        C(hotpath_health_url) say.
    options:
      seccomp_state:
        description:
          - V(disabled) removes the filters.
          - V(original) undoes what this collection did, and needs no other option.
          - V(enabled) does the same, and warns of a named service that has no filter to return to.
          - Unset, the role only gathers its facts.
        type: str
        choices: [enabled, disabled, original]
      seccomp_services:
        description:
          - The systemd services, with or without C(.service). A later call adds to the list.
          - The default is C(hotpath_services).
        type: list
        elements: str
      seccomp_containers:
        description: Not supported yet; any value is refused.
        type: list
        elements: str
        default: []
      seccomp_engines:
        description: Not supported yet; any value is refused.
        type: list
        elements: str
        default: []
      seccomp_accept:
        description: Risks that you accept, by name. The default is C(hotpath_accept).
        type: list
        elements: str
