---
- name: Keep one board's trouble from stopping the others
  when: edgesoak_trouble is not defined
  block:
    - name: Go through the stage
      ansible.builtin.include_tasks: attempt.yml
  rescue:
    - name: Give up on this board
      ansible.builtin.set_fact:
        edgesoak_trouble: "{{ ansible_failed_result.stderr | default(ansible_failed_result.msg | default('it failed'), true) }}"
