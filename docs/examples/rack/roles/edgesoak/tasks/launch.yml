---
- name: Make the working folder
  ansible.builtin.file:
    path: "{{ edgesoak_board_dir }}/runs"
    state: directory
    mode: "0755"
  register: edgesoak_step

- name: Copy the binary, the plan, its files and the site file
  vars:
    edgesoak_binary: "{{ edgesoak_dist }}/edgesoak-linux-{{ edgesoak_platforms[ansible_facts.architecture] }}"
    edgesoak_copies: "{{ [edgesoak_binary, edgesoak_plan] + edgesoak_files + ([edgesoak_site] if edgesoak_site else []) }}"
    edgesoak_new_names: "{{ {edgesoak_binary: 'edgesoak', edgesoak_site: 'site.toml'} }}"
  ansible.builtin.copy:
    src: "{{ [edgesoak_here, item | expanduser] | path_join | normpath }}"
    dest: "{{ edgesoak_board_dir }}/{{ edgesoak_new_names[item] | default('') }}"
    mode: "{{ '0755' if item == edgesoak_binary else 'preserve' }}"
  loop: "{{ edgesoak_copies }}"
  register: edgesoak_step

- name: Start the run, detached
  ansible.builtin.command:
    argv: >-
      {{ edgesoak_command + ['run', './' ~ edgesoak_plan | basename, '--detach', '--out', edgesoak_board_runs]
         + (['--site', 'site.toml'] if edgesoak_site else []) + edgesoak_run_args }}
    chdir: "{{ edgesoak_board_dir }}"
    expand_argument_vars: false
  environment:
    # Boards that were flashed from one image all have the same host name.
    EDGESOAK_HOST: "{{ inventory_hostname }}"
  become: "{{ edgesoak_become }}"
  register: edgesoak_step
  changed_when: true
