---
# A seccomp_recreate_tasks file, for containers that are started with `docker run`. Copy it, and describe your own:
#
#   containers_to_run:
#     api:
#       options: [--restart=unless-stopped, --publish=8080:8080]
#       image: example/api:1.4
#       command: []
#
# The role gives the name in seccomp_container, and every security option to use in seccomp_security_opts.

- name: Recreate the container
  vars:
    # Read before the removal, so that a container which is not described is left alone.
    run_arguments: >-
      {{ seccomp_security_opts | map('regex_replace', '^', '--security-opt=') | list
         + containers_to_run[seccomp_container].options + [containers_to_run[seccomp_container].image]
         + containers_to_run[seccomp_container].command | default([]) }}
  block:
    - name: Require options that the command line can pass
      ansible.builtin.assert:
        that: run_arguments | select('match', '--security-opt=seccomp=[{]') | list | length == 0
        fail_msg: "{{ seccomp_container }} has a profile of its own. Pass its file to docker run in place of the JSON."
        quiet: true

    - name: Stop and remove {{ seccomp_container }}
      ansible.builtin.command:
        argv: [sh, -c, 'docker stop "$0"; docker rm --force "$0"', "{{ seccomp_container }}"]
        expand_argument_vars: false
      changed_when: true

    - name: Run {{ seccomp_container }}
      ansible.builtin.command:
        argv: "{{ ['docker', 'run', '--detach', '--name', seccomp_container] + run_arguments }}"
        expand_argument_vars: false
      changed_when: true
