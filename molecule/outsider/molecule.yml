---
ansible:
  env:
    LAB_KIND: container
scenario:
  test_sequence:
    - create
    - verify tests/outsider
    - destroy
