---
# How Kubernetes is set up. What is unset keeps its default.
kube_pods_subnet: 10.42.0.0/16
kube_service_addresses: 10.43.0.0/16

# `routed` sends pod traffic through an Azure route table, with no encapsulation.
flannel_backend_type: vxlan
