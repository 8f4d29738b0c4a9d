"""Work on the cluster through its API, from a server."""
