"""What a cluster runs beside k3s: each add-on is a declaration, and becomes files for the manifests folder."""
