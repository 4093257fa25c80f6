---
- name: Ask whether the service is healthy
  hotpath.linux._health:
    url: "{{ hotpath_health_url }}"
    # A service that was healthy gets the usual time to start again.
    retries: "{{ hotpath_health_retries | default(15) if __switch_probe.healthy | default(false) else 0 }}"
  register: __switch_probe
  failed_when: false
