"""What a run hands the operator at its end: the kubeconfig and the status."""
