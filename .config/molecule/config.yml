---
# Shared by all scenarios.
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/tests/lab/inventory.yml
  playbooks:
    create: ../common/create.yml
    # Each step names its own playbook, but Molecule skips the step unless this one exists.
    side_effect: converge.yml
    destroy: ../common/destroy.yml
verifier:
  name: testinfra
  options:
    # The tests name their host themselves, since Molecule does not hand them the inventory.
    ansible-inventory: false
    connection: local
