---
# A hotpath_recreate_tasks file, for containers that are started with `docker run`. Copy it, and describe your own:
#
#   containers_to_run:
#     api:
#       options: [--restart=unless-stopped]
#       network: [--publish=8080:8080]   # with any --network and --network-alias; left out on the host's network
#       image: example/api:1.4
#       command: []
#
# hotpath_container has the name, every one of the security_opts to use, and whether it gets the host_network.

- name: Recreate the container
  vars:
    described: "{{ containers_to_run[hotpath_container.name] }}"
    # A profile of the container's own comes as JSON, and the command line takes it only from a file.
    own_profile: "{{ hotpath_container.security_opts | select('match', 'seccomp=[{]') | list }}"
    security_opts: >-
      {{ hotpath_container.security_opts | reject('in', own_profile) | list
         + (['seccomp=/dev/stdin'] if own_profile else []) }}
    run_arguments: >-
      {{ security_opts | map('regex_replace', '^', '--security-opt=') | list
         + (['--network=host'] if hotpath_container.host_network else described.network | default([]))
         + described.options | default([]) + [described.image] + described.command | default([]) }}
  block:
    - name: Require a description, before anything is removed
      ansible.builtin.assert:
        that: containers_to_run[hotpath_container.name].image is defined
        fail_msg: containers_to_run must describe {{ hotpath_container.name }}, with its image.
        quiet: true

    - name: Remove and run {{ hotpath_container.name }}
      ansible.builtin.command:
        argv: "{{ ['sh', '-c', script, hotpath_container.name] + run_arguments }}"
        stdin: "{{ own_profile | last | default('') | regex_replace('^seccomp=', '') }}"
        expand_argument_vars: false
      vars:
        script: docker stop "$0"; docker rm --force "$0"; docker run --detach --name "$0" "$@"
      changed_when: true
