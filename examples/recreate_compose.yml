---
# A hotpath_recreate_tasks file, for containers of Docker Compose 2.24.4 or later.
#
# It replaces a container by a copy with the same image, environment, volumes, limits and project, and keeps the old one
# until the copy is verified. You may also say where a container comes from. That must then match it, and lets Compose
# make the container again if it, or its network, no longer exists:
#
#   compose_services:
#     shop-api-1:
#       service: api
#       options: [--file=/srv/shop/compose.yaml]   # all that you give to `docker compose` before `up`
#
# Name every file, also a compose.override.yaml, and any --project-name. Give variables that your shell usually sets
# with --env-file. Your files stay as they are, so a deployment that recreates the container takes the change back
# unless you give it the override that tune writes.

- name: Replace {{ hotpath_container.name }}
  hotpath.linux.recreate_container:
    container: "{{ hotpath_container }}"
    compose: >-
      {{ compose_services[hotpath_container.name] | to_json
         if hotpath_container.name in compose_services | default({}) else omit }}
