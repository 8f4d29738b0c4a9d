---
- name: Delete the machines and all that came with them
  slipway.k3s.cluster_machines:
    state: absent
    confirm: "{{ cluster_confirm }}"
  run_once: true
