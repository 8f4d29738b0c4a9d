---
- name: Create the machines, and nothing on them
  hosts: slipway_nodes
  gather_facts: false
  become: true
  tasks:
    - name: Survey, then provide the machines
      ansible.builtin.include_role:
        name: slipway.k3s.cluster
        tasks_from: "{{ item }}"
      loop: [survey, machines]
