"""The program `k3s`: it obeys k3s's outside contract and runs upstream Kubernetes."""
