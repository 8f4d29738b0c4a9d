---
- name: Note what the project holds before the cluster
  hosts: localhost
  gather_facts: false
  tasks:
    - name: List the project
      ansible.builtin.command:
        cmd: python -m tests.molecule.openstack.as_found
        chdir: "{{ lookup('ansible.builtin.env', 'MOLECULE_PROJECT_DIRECTORY') }}"
      changed_when: false
