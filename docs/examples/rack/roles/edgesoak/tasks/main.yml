---
- name: Name this test
  ansible.builtin.set_fact:
    edgesoak_batch_name: "{{ edgesoak_batch | default(now(utc=true, fmt='%Y%m%dT%H%M%SZ'), true) }}"
  run_once: true # noqa: run-once[task]

- name: Check the plan and the edgesoak on this machine
  ansible.builtin.command:
    argv: ["{{ edgesoak_local }}", --version]
    chdir: "{{ edgesoak_here }}"
  register: edgesoak_version
  failed_when: edgesoak_version.rc != 0 or edgesoak_plan_path is not file
  changed_when: false
  delegate_to: localhost
  become: false
  run_once: true # noqa: run-once[task]

# Every board is started before any is waited for.
- name: Start each board, then wait for it and fetch its runs
  ansible.builtin.include_tasks: stage.yml
  loop: [start, collect]
  loop_control:
    loop_var: edgesoak_stage

- name: Write the batch report
  ansible.builtin.import_tasks: report.yml
  delegate_to: localhost
  become: false
  run_once: true # noqa: run-once[task]
