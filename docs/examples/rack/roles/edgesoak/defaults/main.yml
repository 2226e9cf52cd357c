---
# On this machine. A relative path starts in the folder that you call Ansible from.

# The plan.
edgesoak_plan: plan.toml
# Files and folders to put beside it. By default: the prompt files that are beside it here.
edgesoak_files: >-
  {{ query('fileglob', *(['jsonl', 'json', 'csv', 'tsv', 'txt'] | map('regex_replace', '^', (edgesoak_plan_path | dirname) ~ '/*.'))) }}
# This host's site file. If you name none, sites/HOST.toml beside the plan is used where it exists.
edgesoak_site: "{{ query('fileglob', (edgesoak_plan_path | dirname) ~ '/sites/' ~ inventory_hostname ~ '.toml') | first | default('') }}"
# The folder with edgesoak-linux-arm64 and the other binaries of 'make dist'.
edgesoak_dist: dist
# The edgesoak that writes the batch report.
edgesoak_local: edgesoak
# The runs and the report go to RESULTS/BATCH.
edgesoak_results: results
# The name of this test. By default it is the time. Give an earlier name to go on waiting for that test.
edgesoak_batch: ""

# On each board.

# The working folder, in the user's home unless it starts with a slash.
edgesoak_dir: edgesoak-rack
# Run edgesoak under sudo, for eBPF and the plan's [board].
edgesoak_become: false
# Further arguments of 'edgesoak run', such as ["--repeat", "3"].
edgesoak_run_args: []
# A folder that stands in for the board's own files.
edgesoak_sysroot: ""
# How many seconds a board may stay out of reach, before and after its test has started.
edgesoak_first_contact_s: 30
edgesoak_outage_s: 900
# How often the connection may be lost.
edgesoak_max_outages: 30
