---
- name: Apply the decision
  ansible.builtin.import_playbook: hotpath.linux.apply
  vars:
    # The build then proves that the image boots, and that the service runs with every change.
    hotpath_allow_reboot: true
    hotpath_allow_restart: true
    # Otherwise a builder on other hardware would be skipped, and the image would lack the decision.
    hotpath_fail_on_drift: true
