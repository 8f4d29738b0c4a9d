---
- name: Read the settings
  slipway.k3s.cluster_settings:
  run_once: true

- name: Render each node's files
  slipway.k3s.cluster_render:
    dest: "{{ cluster_render_dir }}"
  run_once: true
