---
# The words of this switch's module, role and fact. After an edit, run `make generate`.
module: seccomp
short_description: Remove the seccomp filters of systemd services and containers, or restore them
version_added: 0.1.0
description:
  - Clears the filter-installing directives that are in force, through a drop-in, and keeps all other sandboxing.
  - Sets Docker's default profile, and says which containers to recreate with which options. The module does not
    recreate them itself. A Quadlet unit gets a drop-in, and must be restarted.
  - The result is read from C(/proc/PID/status) of each process.
  - The drop-in is C(zz-hotpath-seccomp.conf), or has a later name if another sorts after that. Template instances and
    aliases are supported.
  - A listed container that no longer exists stays pending until you take its name off the list.
options:
  state:
    description:
      - V(disabled) removes the filters.
      - V(original) undoes what this collection did, and needs no other option.
      - V(enabled) also removes an C(unconfined) that someone else set on a named container or engine. It warns about a
        named service that has no filter to restore.
  services:
    description: The systemd services, with or without C(.service). A later call adds to the list.
    in_facts: The systemd services whose filters to report. Those in the undo journal are always reported.
  containers:
    description: Containers of Docker, or of root's Podman, by name. A later call adds to the list.
    in_facts: The containers whose filters and networks to report. A stopped Docker is not started.
  engines:
    description: V(docker) makes the daemon's default profile C(unconfined), for every container that names none.
    in_facts: V(docker) reports the daemon's default profile, and every container.
returns:
  security_opts:
    description:
      - By container, all the security options to recreate it with. Its other options are among them.
      - A profile of the container's own is given as its JSON, as Docker's API takes it.
    returned: unless there is nothing to undo
    type: dict
    sample: {api: [no-new-privileges, seccomp=unconfined]}
  compose_overrides:
    description: By Compose project and service, the keys that make the change permanent.
    returned: success
    type: dict
    version_added: 0.3.0
fact:
  - C(services) and C(containers), each with C(exists), C(filtered), C(processes), C(confinement) (AppArmor or SELinux)
    and C(cause), one of C(directives), C(DynamicUser), C(profile), C(PID 1) and C(program).
  - A service also has its C(directives), a container its C(profile), C(security_opts) and Quadlet C(unit).
  - C(engines), C(init_is_filtered), C(tied_to_store_bypass), and C(notes) for people.
examples: |
  - name: Run the API without a filter from its next start
    hotpath.linux.seccomp:
      state: disabled
      services: [api]

  - name: Learn how to recreate a container without a filter
    hotpath.linux.seccomp:
      state: disabled
      containers: [api]

  - name: Roll back
    hotpath.linux.seccomp:
      state: original
role_examples: |
  - name: Run the API without a filter
    ansible.builtin.include_role:
      name: hotpath.linux.seccomp
    vars:
      seccomp_state: disabled
      seccomp_services: [api]
      hotpath_allow_restart: true
