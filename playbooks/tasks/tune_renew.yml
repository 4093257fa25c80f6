---
# A canary's turn pauses for this, since an action reaches only one host.
- name: Renew the leases of the canaries that wait
  hotpath.linux._tune:
    job: renew
    canary: "{{ __tune_waiting }}"
  delegate_to: "{{ __tune_waiting }}"
  loop: "{{ ansible_play_hosts | reject('eq', inventory_hostname) | list }}"
  loop_control:
    loop_var: __tune_waiting
