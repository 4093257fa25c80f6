---
ansible:
  env:
    LAB_KIND: container
scenario:
  test_sequence:
    - create
    - verify tests/as_found
    - check
    - verify tests/as_found
    - converge
    - verify tests/switched
    - idempotence
    - side_effect restore.yml
    - verify tests/as_found
    - destroy
