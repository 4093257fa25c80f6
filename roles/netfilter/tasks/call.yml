---
- name: Switch to {{ __switch_states.netfilter }}
  hotpath.linux.netfilter:
    state: "{{ __switch_states.netfilter }}"
    untracked_ports: "{{ netfilter_untracked_ports }}"
    block_modules: "{{ netfilter_block_modules }}"
    confirm_timeout: "{{ netfilter_confirm_timeout }}"
    external_health_url: "{{ netfilter_external_health_url }}"
    accept: "{{ netfilter_accept }}"
  register: netfilter_result
