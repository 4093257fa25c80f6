---
# Takes a host out of HAProxy, through its page of statistics, and waits until its last request is answered.
# That page needs "stats admin", and each server must have its host's name in the inventory.
#
#   hotpath_drain_tasks: haproxy_drain.yml
#   hotpath_undrain_tasks: haproxy_undrain.yml
#   haproxy_stats_url: http://balancer:8404/stats
#   haproxy_backend: api

- name: Take the host out of rotation
  ansible.builtin.uri:
    url: "{{ haproxy_stats_url }}"
    method: POST
    body_format: form-urlencoded
    body: { b: "{{ haproxy_backend }}", s: "{{ inventory_hostname }}", action: maint }
    status_code: 303
  delegate_to: localhost
  become: false
  changed_when: true

- name: Wait until it has no request left
  ansible.builtin.uri:
    url: "{{ haproxy_stats_url }};csv"
    return_content: true
  delegate_to: localhost
  become: false
  register: haproxy_stats
  # The fifth column has the sessions, and the eighteenth the status.
  until: haproxy_row[4] == '0' and haproxy_row[17] == 'MAINT'
  vars:
    haproxy_row: >-
      {{ haproxy_stats.content.splitlines() | map('split', ',') | selectattr(0, 'eq', haproxy_backend)
         | selectattr(1, 'eq', inventory_hostname) | first }}
  retries: 60
  delay: 1
