---
- name: Roll the chosen states out
  hosts: "{{ hotpath_hosts | default(undef('Name the hosts with -e hotpath_hosts=PATTERN.')) }}"
  serial: "{{ hotpath_serial | default(1) }}"
  # Unlike max_fail_percentage, this also stops at a host that is lost.
  any_errors_fatal: true
  gather_facts: false
  become: true
  vars:
    __switch_states: "{{ lookup('hotpath.linux._states') | hotpath.linux._to_apply(hotpath_decision | default(none)) }}"
  tasks:
    - name: Require something to apply
      ansible.builtin.fail:
        msg: No state is set. Pass -e @decision.yml, or set a variable such as netfilter_state.
      when: __switch_states | length == 0 and hotpath_decision is undefined

    - name: Say that tune kept nothing
      ansible.builtin.debug:
        msg: This decision keeps no step, so there is nothing to apply.
      when: __switch_states | length == 0

    - name: Raise any refusal before the first change
      ansible.builtin.include_role:
        name: hotpath.linux.switch
        tasks_from: preview
      when: __switch_states | length > 1 and not ansible_check_mode

    - name: Apply the states
      ansible.builtin.include_role:
        name: hotpath.linux.switch
      when: __switch_states | length > 0
