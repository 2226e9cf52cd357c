---
- name: Ask for the board's processor and the user's home
  ansible.builtin.setup:
    gather_subset: ["!all", "!min", platform, user]
  register: edgesoak_step

- name: Look for a test that has started already
  ansible.builtin.stat:
    path: "{{ edgesoak_board_runs }}"
  register: edgesoak_step

# Copying files to a board that is under test would disturb it.
- name: Set up a board that has not started
  ansible.builtin.include_tasks:
    file: launch.yml
    apply:
      when: edgesoak_connected
  when: not edgesoak_step.stat.exists
