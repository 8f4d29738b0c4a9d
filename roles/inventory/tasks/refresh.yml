---
# In a file of its own because this task ignores `when`.
- name: List the machines again
  ansible.builtin.meta: refresh_inventory
