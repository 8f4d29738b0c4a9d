---
- name: Delete the machines
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Delete the machines
      slipway.k3s.local_cluster:
        name: box
        state: absent
