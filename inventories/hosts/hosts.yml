---
# Machines that exist already. Each needs SSH, sudo and systemd: see docs/hosts.md.
all:
  vars:
    ansible_user: admin

kube_control_plane:
  hosts:
    server-1: {ansible_host: 192.0.2.11}
    server-2: {ansible_host: 192.0.2.12}
    server-3: {ansible_host: 192.0.2.13}

# The nodes that run workloads. A server that is left out of this group is tainted.
kube_node:
  children:
    kube_control_plane:
  hosts:
    worker-1: {ansible_host: 192.0.2.21}
    worker-2: {ansible_host: 192.0.2.22, node_labels: {tier: web}}
