---
# Ansible's own retries do not cover a lost connection, so this file includes itself.
- name: Wait until the board answers
  ansible.builtin.wait_for_connection:
    timeout: "{{ edgesoak_outage_s if ansible_facts.user_dir is defined else edgesoak_first_contact_s }}"
    sleep: 2
  register: edgesoak_step
  become: false

- name: Take the steps of the stage
  ansible.builtin.include_tasks:
    file: "{{ edgesoak_stage }}.yml"
    apply:
      when: edgesoak_connected
      ignore_unreachable: true
      become: false

- name: Count a lost connection
  ansible.builtin.set_fact:
    edgesoak_outages: "{{ edgesoak_outages | default(0) | int + 1 }}"
  when: not edgesoak_connected

- name: Stop trying a board that keeps dropping out
  ansible.builtin.fail:
    msg: the connection was lost {{ edgesoak_outages }} times
  when: edgesoak_outages | default(0) | int > edgesoak_max_outages | int

- name: Begin the stage again
  ansible.builtin.include_tasks: attempt.yml
  when: not edgesoak_connected
