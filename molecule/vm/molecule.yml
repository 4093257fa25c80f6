---
ansible:
  env:
    LAB_KIND: vm
scenario:
  # All four switches share the two reboots.
  test_sequence:
    - create
    - verify tests/test_as_found.py
    - check
    - verify tests/test_as_found.py
    - converge
    - verify tests/test_switched.py tests/test_reboot_pending.py
    - side_effect reboot.yml
    - verify tests/test_switched.py tests/test_mitigations_off.py
    - idempotence
    - side_effect restore.yml
    - verify tests/test_restored_live.py
    - side_effect restore_with_reboot.yml
    - verify tests/test_as_found.py
    - destroy
