---
# A hotpath_recreate_tasks file, for Docker Compose 2.24.4 or later. Copy it, and say where each container comes from:
#
#   compose_services:
#     shop-api-1:
#       service: api
#       options: [--file=/srv/shop/compose.yaml]   # all that you give to `docker compose` before `up`
#
# Name every file, also a compose.override.yaml, which Compose no longer finds by itself. Give variables that your shell
# usually sets with --env-file.
#
# Your files stay as they are. So your own next `docker compose up` takes the change back, unless you put it into them.

- name: Recreate the container
  vars:
    described: "{{ compose_services[hotpath_container.name] }}"
    # A profile of the container's own comes as JSON, which Compose does not take. Your file names it already.
    has_own_profile: "{{ hotpath_container.security_opts | select('match', 'seccomp=[{]') | list | length > 0 }}"
  block:
    - name: Require a description
      ansible.builtin.assert:
        that: compose_services[hotpath_container.name].options | default([]) | select('match', '-f|--file') | list != []
        fail_msg: compose_services must describe {{ hotpath_container.name }}, with a --file among its options.
        quiet: true

    - name: Ask which files made {{ hotpath_container.name }}
      ansible.builtin.command:
        argv: [docker, container, inspect, --, "{{ hotpath_container.name }}"]
      register: inspected
      changed_when: false
      # A recreation that failed may have removed it.
      failed_when: false

    - name: Require all of those files
      ansible.builtin.assert:
        that: item | basename in described.options | map('regex_replace', '^(-f|--file)=?', '') | map('basename')
        fail_msg: "{{ hotpath_container.name }} was also made from {{ item }}. Add --file={{ item }} to its options."
        quiet: true
      loop: >-
        {{ ((inspected.stdout or '[]') | from_json | map(attribute='Config.Labels') | first | default({}, true))
           .get('com.docker.compose.project.config_files', '-').split(',') | reject('match', '(.*/)?-$') | list }}

    - name: Bring up {{ hotpath_container.name }}
      ansible.builtin.command:
        argv: >-
          {{ ['docker', 'compose'] + described.options
             + ['--file=-', 'up', '--detach', '--force-recreate', '--no-deps', '--', described.service] }}
        stdin: |
          services:
            {{ described.service | to_json }}:
          {% if not has_own_profile | bool %}
              security_opt: !override {{ hotpath_container.security_opts | to_json | replace('$', '$$') }}
          {% endif %}
          {% if hotpath_container.host_network %}
              network_mode: host
              networks: !reset []
              ports: !reset []
          {% else %}
              labels: {}
          {% endif %}
        expand_argument_vars: false
      changed_when: true
