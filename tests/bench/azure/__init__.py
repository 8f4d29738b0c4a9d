"""How the time to build a cluster on the simulator grows with its size."""
