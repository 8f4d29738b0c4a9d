---
- name: See whether a live cluster's machines need a change
  slipway.k3s.cluster_machines:
  check_mode: true
  diff: false
  changed_when: false
  run_once: true
  register: cluster_preview
  when: cluster_review.control is not none

- name: Take the cluster's lock
  slipway.k3s.cluster_lock:
    state: held
  run_once: true
  delegate_to: "{{ cluster_review.control or omit }}"
  when: cluster_preview.steps | default([]) | length > 0

- name: Create and repair the machines
  slipway.k3s.cluster_machines:
  run_once: true
  register: cluster_machines
  when: cluster_preview is skipped or cluster_preview.steps | length > 0

- name: Survey the changed machines
  ansible.builtin.include_tasks: resurvey.yml
  when: cluster_machines.look_again | default(false)
