---
ansible:
  env:
    LAB_KIND: vulnerable
scenario:
  # The three switches share the two reboots. The scenario default has check mode, idempotence and seccomp.
  test_sequence:
    - create
    - verify tests/as_found
    - converge
    - verify tests/switched tests/reboot_pending
    - side_effect reboot.yml
    - verify tests/switched tests/mitigations_off
    - verify tests/restored_live
    - side_effect restore_with_reboot.yml
    - verify tests/as_found
    - destroy
