---
- name: Install the package, and use it
  ansible.builtin.import_playbook: ../checks.yml
