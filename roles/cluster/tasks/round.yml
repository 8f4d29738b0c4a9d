---
- name: Survey
  ansible.builtin.import_tasks: survey.yml

- name: Provide the machines
  ansible.builtin.include_tasks: machines.yml
  when: cluster_file is defined and cluster_verb == 'site'

- name: Plan
  slipway.k3s.cluster_plan:
    verb: "{{ cluster_verb }}"
  run_once: true
  register: cluster_plan

- name: Carry out the plan
  ansible.builtin.include_tasks: "{{ 'step_on_nodes.yml' if cluster_step.hosts else 'step_once.yml' }}"
  loop: "{{ cluster_plan.steps }}"
  loop_control:
    loop_var: cluster_step
    label: "{{ cluster_step['title'] }}"

- name: Go on from the state that the plan has left
  ansible.builtin.include_tasks: again.yml
  when: cluster_plan.again
