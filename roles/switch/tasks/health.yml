---
- name: Check the service's health
  ansible.builtin.uri:
    url: "{{ hotpath_health_url }}"
    use_proxy: false
    timeout: 5
  register: __switch_health
  until: __switch_health.status | default(0) == 200
  retries: "{{ hotpath_health_retries | default(15) }}"
  delay: 2

- name: Stop at a lost connection
  ansible.builtin.fail:
    msg: "{{ {'health': __switch_health} | hotpath.linux._lost_connection }}"
  when: __switch_health is unreachable
