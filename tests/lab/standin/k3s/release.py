"""What this release is made of, and where the machine image keeps its programs."""

from pathlib import Path

KUBERNETES = "1.34.3"
VERSION = f"v{KUBERNETES}+k3s1"

HOME = Path("/opt/k3s-stand-in")
PROGRAMS = HOME / "bin"
INTERPRETER = PROGRAMS / "interpreter"

PAUSE_IMAGE = "rancher/mirrored-pause:3.6"
BUSYBOX_IMAGE = "rancher/mirrored-library-busybox:1.37.0"
COREDNS_IMAGE = "rancher/mirrored-coredns-coredns:1.8.4"
