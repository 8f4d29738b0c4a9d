---
- name: Check the cluster
  ansible.builtin.import_playbook: ../checks.yml
