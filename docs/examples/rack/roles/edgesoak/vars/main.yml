---
edgesoak_here: "{{ lookup('env', 'PWD') }}"
edgesoak_plan_path: "{{ [edgesoak_here, edgesoak_plan | expanduser] | path_join }}"
edgesoak_batch_path: "{{ [edgesoak_here, edgesoak_results | expanduser, edgesoak_batch_name] | path_join }}"
edgesoak_board_dir: "{{ [ansible_facts.user_dir, edgesoak_dir] | path_join }}"
edgesoak_board_runs: "{{ edgesoak_board_dir }}/runs/{{ edgesoak_batch_name }}"
edgesoak_command: "{{ [edgesoak_board_dir ~ '/edgesoak'] + (['--sysroot', edgesoak_sysroot] if edgesoak_sysroot else []) }}"
edgesoak_platforms:
  aarch64: arm64
  arm64: arm64
  armv7l: armv7
  armv8l: armv7
  x86_64: amd64
# Every step on a board registers edgesoak_step. Once one is cut off, the steps after it are skipped.
edgesoak_connected: "{{ edgesoak_step is not unreachable and edgesoak_step is not skipped }}"
