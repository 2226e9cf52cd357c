---
# Copy this file and name your own boards. A host's name here is its name in the report.
all:
  vars:
    ansible_user: nvidia
    # Without these, a link that has gone silent is waited on for ever.
    ansible_ssh_extra_args: -o ServerAliveInterval=20 -o ServerAliveCountMax=3
  hosts:
    unit1:
      ansible_host: unit1.example
    unit2:
      ansible_host: unit2.example
