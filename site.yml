---
- name: Build or change the cluster
  ansible.builtin.import_playbook: playbooks/site.yml
