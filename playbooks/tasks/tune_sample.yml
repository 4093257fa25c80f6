---
- name: Switch to the sample's side
  ansible.builtin.include_role:
    name: hotpath.linux.switch
  vars:
    __switch_states: "{{ __tune_states }}"
    __switch_repeat: "{{ __tune_turn.repeat }}"
  loop: "{{ __tune_slot.path }}"
  loop_control:
    loop_var: __tune_states

- name: Note the switch, so that a later run may undo it
  hotpath.linux._tuning:
    event: switched

- name: Measure
  ansible.builtin.include_role:
    name: hotpath.linux.benchmark
    tasks_from: measure
  vars:
    __benchmark_profile_now: false

- name: Describe the machine, which a reboot may have changed
  hotpath.linux.overhead_facts:
    gather_subset: [host]

- name: Save the sample
  hotpath.linux._tuning:
    event: sample
    machine: "{{ ansible_facts.hotpath_host }}"
  register: __tune_saved

- name: Show progress
  ansible.builtin.debug:
    msg: "{{ __tune_saved.progress }}"

- name: Profile this side
  ansible.builtin.include_tasks: tune_profile.yml
  when: __tune_slot.profile
