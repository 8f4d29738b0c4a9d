"""What the probe found on the nodes and in the Kubernetes API, typed for the planner."""
