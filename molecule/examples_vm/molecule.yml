---
ansible:
  env:
    LAB_KIND: vm
scenario:
  test_sequence:
    - create
    - verify tests/examples
    - destroy
