---
# How Kubernetes is set up. What is unset or empty keeps its default.
k3s_release_url: "{{ lookup('ansible.builtin.env', 'K3S_RELEASE_URL') }}"
# kube_pods_subnet: 10.42.0.0/16
# kube_service_addresses: 10.43.0.0/16
