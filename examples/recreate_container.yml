---
# A hotpath_recreate_tasks file, for containers that are started with `docker run` or `podman run`.
#
# It replaces a container by a copy with the same image, environment, volumes and limits, and keeps the old one until
# the copy is verified. You may also describe a container of Docker's. The description must then match it, and lets
# this file make the container again if it no longer exists:
#
#   containers_to_run:
#     api:
#       options: [--restart=unless-stopped, --env-file=/etc/api.env]
#       network: [--publish=8080:8080]   # with any --network and --network-alias; left out on the host's network
#       image: example/api:1.4
#       command: []

- name: Replace {{ hotpath_container.name }}
  hotpath.linux.recreate_container:
    container: "{{ hotpath_container }}"
    run: >-
      {{ containers_to_run[hotpath_container.name] | to_json
         if hotpath_container.name in containers_to_run | default({}) else omit }}
