---
- name: Ask whether the service is healthy
  ansible.builtin.uri:
    url: "{{ hotpath_health_url }}"
    use_proxy: false
    timeout: 5
  register: __switch_probe
  failed_when: false
