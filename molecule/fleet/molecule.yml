---
ansible:
  env:
    LAB_KIND: fleet
scenario:
  test_sequence:
    - create
    - verify tests/fleet
    - destroy
