"""Puts the stand-in's programs in a machine image, and builds the stand-in as a k3s release."""

import os
import shutil
import subprocess
from pathlib import Path

from .assets import build_release
from .k3s.release import INTERPRETER, KUBERNETES, PROGRAMS

__all__ = ["PACKAGES", "build_release", "furnish", "kubectl"]

PACKAGES = (
    "conntrack",
    "containerd",
    "containernetworking-plugins",
    "curl",
    "etcd-client",
    "etcd-server",
    "iproute2",
    "iptables",
    "python3",
    "python3-cryptography",
    "python3-yaml",
    "runc",
    "zstd",
)
CONDA_PACKAGES = (*(f"kubernetes-{part}={KUBERNETES}" for part in ("server", "node", "client")), "coredns")
CONDA_PROGRAMS = (
    "coredns",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-proxy",
    "kube-scheduler",
    "kubectl",
    "kubelet",
)
# The stand-in runs these itself. Left on PATH, they would make a fresh machine look as if it had a runtime.
MOVED_PROGRAMS = ("containerd", "containerd-shim-runc-v2", "ctr", "etcd", "etcdctl", "etcdutl")
REMOVED_UNITS = ("containerd.service", "etcd.service", "etcd2.service")


def furnish(rootfs: Path, cache: Path) -> None:
    """Add the conda-forge programs and the stand-in's own interpreter to a root file system that has PACKAGES."""
    programs = rootfs / PROGRAMS.relative_to("/")
    programs.mkdir(parents=True, exist_ok=True)
    downloaded = _conda_programs(cache)
    for name in CONDA_PROGRAMS:
        _link(downloaded / name, programs / name)
    _link((rootfs / "usr/bin/python3").resolve(), programs / INTERPRETER.name)
    for name in MOVED_PROGRAMS:
        if (packaged := rootfs / "usr/bin" / name).exists():
            packaged.replace(programs / name)
    for unit in REMOVED_UNITS:
        for folder in ("etc/systemd/system", "usr/lib/systemd/system"):
            for path in list((rootfs / folder).rglob(unit)):
                path.unlink()
    (rootfs / "etc/init.d/etcd").unlink(missing_ok=True)


def kubectl(cache: Path) -> Path:
    """A kubectl that runs on the host."""
    return _conda_programs(cache) / "kubectl"


def _conda_programs(cache: Path) -> Path:
    prefix = cache / f"conda-{KUBERNETES}"
    if all((prefix / "bin" / name).exists() for name in CONDA_PROGRAMS):
        return prefix / "bin"
    micromamba = shutil.which("micromamba")
    if micromamba is None:
        raise SystemExit(
            "The k3s stand-in takes Kubernetes from conda-forge, and micromamba is not on PATH. It is a single file: "
            "get it as https://mamba.readthedocs.io describes, put it in /usr/local/bin and run this again."
        )
    shutil.rmtree(prefix, ignore_errors=True)
    place = ["--root-prefix", str(cache / "mamba"), "--prefix", str(prefix)]
    source = ["--override-channels", "--channel", "conda-forge", "--no-deps"]
    subprocess.run([micromamba, "create", "--yes", "--quiet", *place, *source, *CONDA_PACKAGES], check=True)
    return prefix / "bin"


def _link(source: Path, target: Path) -> None:
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:  # another file system
        shutil.copy2(source, target)
