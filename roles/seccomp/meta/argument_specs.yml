---
argument_specs:
  main:
    short_description: Remove the seccomp filters of systemd services and Docker containers, or put them back
    description:
      - Calls M(hotpath.linux.seccomp) and leaves its last result in C(seccomp_result).
      - Restarts, reboots and checks health as C(hotpath_allow_restart), C(hotpath_allow_reboot) and
        C(hotpath_health_url) say.
    options:
      seccomp_state:
        description:
          - V(disabled) removes the filters.
          - V(original) undoes what this collection did, and needs no other option.
          - V(enabled) also lifts an C(unconfined) that someone else gave to a named container or engine. It warns of a
            named service that has no filter to return to.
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
        description: Docker containers, by name. A later call adds to the list.
        type: list
        elements: str
        default: []
      seccomp_engines:
        description: V(docker) makes the daemon's default profile C(unconfined), for every container that names none.
        type: list
        elements: str
        default: []
      seccomp_recreate_tasks:
        description:
          - A tasks file of yours that removes one container and makes it anew. It runs only with
            C(hotpath_allow_restart), once for each pending container.
          - It gets the name in C(seccomp_container), and the options to use in C(seccomp_security_opts).
        type: str
      seccomp_accept:
        description: Risks that you accept, by name. The default is C(hotpath_accept).
        type: list
        elements: str
