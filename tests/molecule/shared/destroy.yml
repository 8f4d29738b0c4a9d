---
- name: Delete the machines
  ansible.builtin.import_playbook: slipway.k3s.destroy
  vars:
    confirm: "{{ cluster_id }}"
