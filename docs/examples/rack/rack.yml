---
# Tests every board of an inventory with one plan, and ends with the batch report.
#   ansible-playbook -i inventory.yml rack.yml -e edgesoak_plan=plan.toml -e edgesoak_dist=dist
# roles/edgesoak/defaults/main.yml explains every setting.
- name: Test a rack of boards
  hosts: all
  gather_facts: false
  roles:
    - edgesoak
