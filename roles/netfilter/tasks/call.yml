---
- name: Switch to {{ __switch_states.netfilter }}
  hotpath.linux.netfilter:
    state: "{{ __switch_states.netfilter }}"
    untracked_ports: "{{ __switch_options.untracked_ports | default(netfilter_untracked_ports) }}"
    block_modules: "{{ __switch_options.block_modules | default(netfilter_block_modules) }}"
    confirm_timeout: "{{ netfilter_confirm_timeout }}"
    # On the way back the service may still be down, and that must not revert the way back.
    health_url: "{{ '' if __switch_options else netfilter_health_url }}"
    health_retries: "{{ netfilter_health_retries }}"
    external_health_url: "{{ '' if __switch_options else netfilter_external_health_url }}"
    accept: >-
      {{ __switch_options.accept | default(netfilter_accept)
         | hotpath.linux._accepted(hotpath_decision | default(none), 'netfilter') }}
  register: netfilter_result
