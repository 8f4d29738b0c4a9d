---
- name: Run the playbook's plan
  any_errors_fatal: true
  block:
    - name: Survey, plan and act
      ansible.builtin.import_tasks: round.yml

    - name: Keep the users' kubeconfigs
      slipway.k3s.cluster_users:
      run_once: true
      delegate_to: "{{ cluster_plan.control or omit }}"
      when: cluster_verb in ['site', 'restore']

    - name: Report
      slipway.k3s.cluster_report:
        verb: "{{ cluster_verb }}"
      run_once: true

  always:
    - name: Release the cluster's lock
      slipway.k3s.cluster_lock:
        state: released
      run_once: true
      delegate_to: "{{ cluster_plan.control | default(none) or cluster_review.control | default(none) or omit }}"
