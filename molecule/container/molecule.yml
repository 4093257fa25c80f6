---
ansible:
  env:
    LAB_KIND: container
scenario:
  test_sequence:
    - create
    - verify tests/test_as_found.py
    - check
    - verify tests/test_as_found.py
    - converge
    - verify tests/test_switched.py
    - idempotence
    - side_effect restore.yml
    - verify tests/test_as_found.py
    - verify behaviour
    - destroy
