---
- name: Build the cluster
  ansible.builtin.import_playbook: slipway.k3s.site
