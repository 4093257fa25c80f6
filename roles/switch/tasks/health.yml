---
- name: Check the service's health
  hotpath.linux._health:
    url: "{{ hotpath_health_url }}"
    retries: "{{ hotpath_health_retries | default(15) }}"
  register: __switch_health

- name: Stop at a lost connection
  ansible.builtin.fail:
    msg: "{{ {'health': __switch_health} | hotpath.linux._lost_connection }}"
  when: __switch_health is unreachable
