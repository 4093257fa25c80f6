---
- name: Ask whether the service is healthy
  hotpath.linux._health:
    url: "{{ hotpath_health_url }}"
  register: __switch_probe
  failed_when: false
