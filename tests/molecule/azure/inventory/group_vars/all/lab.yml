---
flannel_backend_type: routed

# On a real subscription these are empty, and k3s comes from its own releases.
kube_version: "{{ lookup('ansible.builtin.env', 'SLIPWAY_LAB_VERSION') }}"
k3s_release_dir: "{{ lookup('ansible.builtin.env', 'SLIPWAY_LAB_RELEASE') }}"
k3s_preflight_skip: "{{ ['cgroups'] if lookup('ansible.builtin.env', 'SLIPWAY_LAB_IMAGE') else [] }}"

k3s_start_timeout: "{{ 90 if lookup('ansible.builtin.env', 'SLIPWAY_LAB_IMAGE') else 600 }}"
k3s_proof_timeout: "{{ k3s_start_timeout }}"
