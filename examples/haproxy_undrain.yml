---
# Undoes haproxy_drain.yml. It waits until HAProxy uses the host again, since the next host is drained right after.

- name: Put the host back into rotation
  ansible.builtin.uri:
    url: "{{ haproxy_stats_url }}"
    method: POST
    body_format: form-urlencoded
    body: { b: "{{ haproxy_backend }}", s: "{{ inventory_hostname }}", action: ready }
    status_code: 303
  delegate_to: localhost
  become: false
  changed_when: true

- name: Wait until it is up
  ansible.builtin.uri:
    url: "{{ haproxy_stats_url }};csv"
    return_content: true
  delegate_to: localhost
  become: false
  register: haproxy_stats
  # The eighteenth column has the status.
  until: haproxy_row[17] is match('UP|no check')
  vars:
    haproxy_row: >-
      {{ haproxy_stats.content.splitlines() | map('split', ',') | selectattr(0, 'eq', haproxy_backend)
         | selectattr(1, 'eq', inventory_hostname) | first }}
  retries: 60
  delay: 1
