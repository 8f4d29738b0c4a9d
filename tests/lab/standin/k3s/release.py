"""What this release is made of, and where the machine image keeps its programs."""

from pathlib import Path

# Oldest first. There is a release for each, and its build sets the index on the next line.
SERIES = ("1.32.3", "1.33.4", "1.34.3")
KUBERNETES = SERIES[-1]
VERSIONS = tuple(f"v{kubernetes}+k3s1" for kubernetes in SERIES)
VERSION = VERSIONS[SERIES.index(KUBERNETES)]

HOME = Path("/opt/k3s-stand-in")
PROGRAMS = HOME / "bin"
INTERPRETER = PROGRAMS / "interpreter"
COMPONENTS = ("kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler", "kubectl", "kubelet")

PAUSE_IMAGE = "rancher/mirrored-pause:3.6"
BUSYBOX_IMAGE = "rancher/mirrored-library-busybox:1.37.0"
COREDNS_IMAGE = "rancher/mirrored-coredns-coredns:1.8.4"


def program(name: str, kubernetes: str = KUBERNETES) -> Path:
    older = name in COMPONENTS and kubernetes != SERIES[-1]
    return HOME / kubernetes / name if older else PROGRAMS / name
