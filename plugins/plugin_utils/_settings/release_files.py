"""How a k3s release names its files, on a mirror and in `k3s_release_dir`."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import quote

from .model import Download, Release
from .version import Version

# What `uname -m` prints, to the architecture in the assets' names and the binary's name.
ARCHITECTURES = {
    **dict.fromkeys(("x86_64", "amd64"), ("amd64", "k3s")),
    **dict.fromkeys(("aarch64", "arm64"), ("arm64", "k3s-arm64")),
    **dict.fromkeys(("armv7l", "armv8l", "armhf"), ("arm", "k3s-armhf")),
}
ARCHIVE_ENDINGS = (".tar.zst", ".tar.gz", ".tar")
RELEASE_IMAGES = "k3s-airgap-images-"


def version_url(release: Release, version: Version) -> str:
    return f"{release.url}/{quote(str(version))}"


def checksum_file(architecture: str) -> str:
    return f"sha256sum-{architecture}.txt"


def image_archives(architecture: str) -> list[str]:
    """The same images in each format, smallest first."""
    return [f"{RELEASE_IMAGES}{architecture}{ending}" for ending in ARCHIVE_ENDINGS]


def extra_copy(folder: Path, download: Download) -> Path:
    """Where the airgap playbook keeps a download that is no part of the release."""
    return folder / "extra" / str(download.sha256) / download.name
