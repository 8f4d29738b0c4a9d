---
# How Kubernetes is set up. What is unset keeps its default; docs/variables.md lists everything.

# The name that `-e confirm=` has to repeat before a node or data is removed.
cluster_id: example

# kube_version: v1.36.5+k3s1
# kube_pods_subnet: 10.42.0.0/16
# kube_service_addresses: 10.43.0.0/16

# A free address in the servers' network, which they hold in turn for kubectl.
# k3s_api_vip: 192.0.2.10

# Where the nodes are. ufw and firewalld then need no change when a node is added.
# k3s_node_subnets: [192.0.2.0/24]

# On hosts with several networks, the one for the cluster. Or set `ip` on each host.
# flannel_interface: eth1

# For hosts with no way out, a folder that the airgap playbook has filled: see docs/air-gap.md.
# k3s_release_dir: .release
