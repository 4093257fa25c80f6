---
- name: Roll the chosen states out
  hosts: "{{ hotpath_hosts | default(undef('Name the hosts with -e hotpath_hosts=PATTERN.')) }}"
  # A check changes nothing, so it need not take turns.
  serial: "{{ hotpath_serial | default('100%' if ansible_check_mode else 1) }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Take the batch
      ansible.builtin.include_role:
        name: hotpath.linux.switch
        tasks_from: roll_out
      vars:
        __switch_states: "{{ lookup('hotpath.linux._states') | hotpath.linux._to_apply(hotpath_decision | default(none)) }}"
        __switch_checks_hardware: true

- name: Close the roll-out
  hosts: "{{ hotpath_hosts | default(undef('Name the hosts with -e hotpath_hosts=PATTERN.')) }}"
  strategy: linear
  any_errors_fatal: true
  gather_facts: false
  tasks:
    - name: Sum up
      ansible.builtin.import_tasks: tasks/roll_out_summary.yml
      vars:
        __rollout_playbook: apply
