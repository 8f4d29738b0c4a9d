---
- name: Ask the provider again, since a cached list may be out of date
  ansible.builtin.include_tasks: refresh.yml
  when: cluster_inventory_is_cached | default(false)

- name: Check that the inventory loaded and has a server
  slipway.k3s.inventory_check:
  run_once: true
  register: inventory_check

- name: Put each node in its groups
  ansible.builtin.group_by:
    key: "{{ item }}"
  loop: "{{ inventory_check.missing_groups[inventory_hostname] | default([]) }}"
  changed_when: false
