---
- name: Make the folder of the results
  ansible.builtin.file:
    path: "{{ edgesoak_batch_path }}"
    state: directory
    mode: "0755"

- name: Report on all the runs
  ansible.builtin.command:
    argv: >-
      {{ [edgesoak_local, 'report', edgesoak_batch_path, '--format', item]
         + ansible_play_hosts_all | map('regex_replace', '^', '--expect=') | list }}
    chdir: "{{ edgesoak_here }}"
    expand_argument_vars: false
  loop: [text, html, json]
  register: edgesoak_reports
  changed_when: false
  failed_when: false # its exit code is the verdict

- name: Keep the report and its exit code beside the runs
  vars:
    edgesoak_kept:
      batch.txt: "{{ edgesoak_reports.results[0].stdout }}"
      batch.html: "{{ edgesoak_reports.results[1].stdout }}"
      batch.json: "{{ edgesoak_reports.results[2].stdout }}"
      exit-code: "{{ edgesoak_reports.results[0].rc }}"
  ansible.builtin.copy:
    content: "{{ edgesoak_kept[item] }}\n"
    dest: "{{ edgesoak_batch_path }}/{{ item }}"
    mode: "0644"
  loop: "{{ edgesoak_kept | list }}"

- name: Say what went wrong on a board
  ansible.builtin.debug:
    msg: "{{ hostvars[item].edgesoak_trouble }}"
  loop: "{{ ansible_play_hosts_all }}"
  when: hostvars[item].edgesoak_trouble is defined

- name: Give the verdict
  vars:
    edgesoak_report: "{{ edgesoak_reports.results[0] }}"
    edgesoak_lines: >-
      {{ edgesoak_report.stdout_lines + edgesoak_report.stderr_lines
         + ['exit code ' ~ edgesoak_report.rc ~ '; the runs and batch.html are in ' ~ edgesoak_batch_path] }}
  ansible.builtin.assert:
    that: edgesoak_report.rc == 0
    success_msg: "{{ edgesoak_lines }}"
    fail_msg: "{{ edgesoak_lines }}"
