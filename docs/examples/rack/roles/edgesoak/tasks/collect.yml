---
- name: Wait for the run to end
  ansible.builtin.shell:
    cmd: "{{ edgesoak_command | map('quote') | join(' ') }} status --watch --json >/dev/null"
  register: edgesoak_step
  changed_when: false

# After a reset this notes the cause, restores the board's settings and makes any runs that are left.
- name: Finish what a reset left undone
  ansible.builtin.command:
    argv: "{{ edgesoak_command + ['resume', edgesoak_board_runs] }}"
    chdir: "{{ edgesoak_board_dir }}"
    expand_argument_vars: false
  environment:
    EDGESOAK_HOST: "{{ inventory_hostname }}"
  become: "{{ edgesoak_become }}"
  register: edgesoak_step
  changed_when: false
  failed_when: false # its exit code is a verdict, which the batch report gives

- name: List the files of the runs
  ansible.builtin.find:
    paths: ["{{ edgesoak_board_runs }}"]
    recurse: true
    hidden: true
  register: edgesoak_step
  failed_when: edgesoak_step.matched == 0

- name: Remember them
  ansible.builtin.set_fact:
    edgesoak_run_files: "{{ edgesoak_step.files | map(attribute='path') | sort }}"

- name: Fetch them
  ansible.builtin.fetch:
    src: "{{ item }}"
    dest: "{{ edgesoak_batch_path }}/{{ inventory_hostname }}/{{ item | relpath(edgesoak_board_runs) }}"
    flat: true
  loop: "{{ edgesoak_run_files }}"
  register: edgesoak_step
