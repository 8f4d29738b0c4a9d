"""Root file systems: Debian, built once with mmdebstrap, or a folder that the user brings."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from ..._problems import Refused
from . import host

DEFAULT = "debian-13"
SUITES = {"debian-12": "bookworm", "debian-13": "trixie"}
PROGRAMS = {"mmdebstrap": "mmdebstrap", "apt-get": "apt"}
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
PACKAGES = (
    *("systemd", "systemd-sysv", "dbus", "openssh-server", "cloud-init", "python3", "sudo"),
    *("ca-certificates", "curl", "iproute2", "iptables", "iputils-ping", "kmod", "nftables", "procps"),
)
# What a root file system must hold -> the Debian package that has it.
ESSENTIALS = {
    "usr/lib/systemd/systemd": "systemd",
    "usr/lib/systemd/systemd-networkd": "systemd",
    "usr/sbin/sshd": "openssh-server",
    "usr/bin/cloud-init": "cloud-init",
}
# Part of each cached image's name. Raise it when the recipe changes.
_RECIPE = 1
_DPKG_OPTIONS = (
    "force-unsafe-io",
    *(f"path-exclude=/usr/share/{folder}/*" for folder in ("doc", "info", "locale", "man")),
)
# The host's own way to its mirror.
_APT_OPTION = re.compile(r"^Acquire::(?:https?::Proxy\S*|Check-Date|Check-Valid-Until) .*$", re.MULTILINE | re.I)
# Installing a package enables its service. Only these stay enabled.
_SERVICES = {"ssh.service", "remote-fs.target"}


def location(image: str, extra_packages: Iterable[str] = ()) -> Path:
    """Where the image is, or will be once built."""
    if image not in SUITES:
        return Path(image)
    recipe = repr((_RECIPE, sorted({*PACKAGES, *extra_packages})))
    return host.cache_folder() / "images" / f"{image}-{host.digest(recipe)[:12]}"


def fault(image: str) -> str | None:
    """Say why machines cannot boot from this image."""
    if image in SUITES:
        return None
    root = Path(image)
    if not root.is_dir():
        return "there is no such folder"
    if root.resolve() == Path("/"):
        return "this is the host's own root: give a folder that holds a copy"
    if missing := sorted({package for path, package in ESSENTIALS.items() if not (root / path).exists()}):
        return f"install {', '.join(missing)} in this root file system"
    return None


def ensure(image: str, extra_packages: Iterable[str] = ()) -> Path:
    """Return the image's folder, after building it if the cache lacks it."""
    packages = sorted({*PACKAGES, *extra_packages})
    folder = location(image, packages)
    if image in SUITES:
        build_once(folder, lambda draft: _bootstrap(SUITES[image], packages, draft))
    return folder


def build_once(folder: Path, build: Callable[[Path], None]) -> None:
    """Let `build` fill a draft that then takes the folder's name, so that a folder that exists is whole."""
    if folder.is_dir():
        return
    # Images hold setuid programs that get no updates: keep the host's users away from them.
    host.make_folders(folder.parent, 0o700)
    workshop = folder.with_name(f".{folder.name}")
    with host.locked(workshop):
        if not folder.is_dir():
            draft = workshop / "draft"
            host.remove_trees([draft])
            host.make_folders(draft)
            build(draft)
            draft.rename(folder)
        host.remove_trees([workshop])


def _bootstrap(suite: str, packages: list[str], root: Path) -> None:
    if not KEYRING.exists():
        raise Refused("Building an image needs Debian's keys: apt-get install debian-archive-keyring")
    host.run(
        # In namespaces of its own, a build that is killed leaves no process and no mount.
        *("setpriv", "--pdeathsig=KILL", "unshare", "--mount", "--pid", "--kill-child", "--mount-proc"),
        *("mmdebstrap", "--mode=root", "--variant=apt", f"--keyring={KEYRING}", f"--include={','.join(packages)}"),
        *(f"--dpkgopt={option}" for option in _DPKG_OPTIONS),
        *(f"--aptopt={option}" for option in _APT_OPTION.findall(host.run("apt-config", "dump"))),
        *(suite, str(root), *_sources(suite)),
        timeout=1800,
    )
    _generalise(root)


def _sources(suite: str) -> list[str]:
    """The host's Debian mirrors. If it has none, mmdebstrap picks its own."""
    targets = host.run("apt-get", "indextargets", "--format", "$(LABEL) $(REPO_URI)", "Origin: Debian")
    mirrors = {label: uri for label, __, uri in (line.partition(" ") for line in targets.splitlines())}
    mirrors = {label: uri for label, uri in mirrors.items() if uri.startswith(("http://", "https://"))}
    if "Debian" not in mirrors:
        return []
    suites = {"Debian": suite, "Debian-Security": f"{suite}-security"}
    return [f"deb {mirrors[label]} {name} main" for label, name in suites.items() if label in mirrors]


def _generalise(root: Path) -> None:
    """Remove what machines must not share, and what they need not start."""
    for key in root.glob("etc/ssh/ssh_host_*"):
        key.unlink()
    for name in ("etc/hostname", "etc/resolv.conf", "var/lib/dbus/machine-id"):
        (root / name).unlink(missing_ok=True)
    for target in ("multi-user", "timers"):
        for unit in root.glob(f"etc/systemd/system/{target}.target.wants/*"):
            if unit.name not in _SERVICES and not unit.name.startswith("cloud-"):
                unit.unlink()
