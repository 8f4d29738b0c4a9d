"""Which release files a node lacks, and where each comes from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from urllib.parse import quote

from ...module_utils._node.release import listed_checksum
from ...module_utils._node.system import Failure
from .._facts import NodeFacts
from .._problems import Refused
from .._render.blueprint import binary_path
from .._settings.model import NodeSettings
from .._settings.version import Version

# What `uname -m` prints, to the architecture in the assets' names and the binary's name.
ARCHITECTURES = {
    **dict.fromkeys(("x86_64", "amd64"), ("amd64", "k3s")),
    **dict.fromkeys(("aarch64", "arm64"), ("arm64", "k3s-arm64")),
    **dict.fromkeys(("armv7l", "armv8l", "armhf"), ("arm", "k3s-armhf")),
}
ARCHIVE_ENDINGS = (".tar.zst", ".tar.gz", ".tar")


@dataclass(frozen=True)
class Asset:
    name: str
    path: str  # on the node
    mode: int
    source: str = field(repr=False)  # a URL, or an absolute path on the controller
    sha256: str | None = None
    checksums: str | None = field(default=None, repr=False)  # the URL of the checksum file, when sha256 is not known

    @property
    def is_local(self) -> bool:
        return self.source.startswith("/")

    @property
    def is_binary(self) -> bool:
        return bool(self.mode & 0o111)


def missing_assets(node: NodeSettings, facts: NodeFacts, version: Version) -> list[Asset]:
    """A node that has its version needs no release at all, so a colleague without the folder can still work."""
    if facts.machine is None or facts.machine.architecture not in ARCHITECTURES:
        return []
    architecture, binary = ARCHITECTURES[facts.machine.architecture]

    def has(path: str) -> bool:
        return facts.assets.get(path, {}).get("version") == str(version)

    lacks_binary = not has(binary_path(node))
    if node.release.folder is None:
        return [asset for asset in _from_url(node, version, architecture, binary) if not has(asset.path)]
    assets = _from_folder(node, version, architecture, binary if lacks_binary else None)
    return [
        asset for asset in assets if asset.is_binary or asset.sha256 != facts.assets.get(asset.path, {}).get("sha256")
    ]


def _from_url(node: NodeSettings, version: Version, architecture: str, binary: str) -> Iterator[Asset]:
    base = f"{node.release.url.rstrip('/')}/{quote(str(version))}"
    checksums = f"{base}/sha256sum-{architecture}.txt"
    yield Asset(binary, binary_path(node), 0o755, f"{base}/{binary}", checksums=checksums)
    if node.release.images:
        archive = f"k3s-airgap-images-{architecture}{ARCHIVE_ENDINGS[0]}"
        yield Asset(archive, _image_path(node, archive), 0o644, f"{base}/{archive}", checksums=checksums)


def _from_folder(node: NodeSettings, version: Version, architecture: str, binary: str | None) -> Iterator[Asset]:
    top = Path(node.release.folder or "")
    folder = top / str(version) if (top / str(version)).is_dir() else top

    def asset(name: str, path: str, mode: int) -> Asset:
        return Asset(name, path, mode, str(folder / name), _checksum(folder / f"sha256sum-{architecture}.txt", name))

    if binary:
        if not (folder / binary).is_file():
            raise Refused(f"k3s_release_dir has no {binary} for {version}: put it in {top / str(version)}.")
        yield asset(binary, binary_path(node), 0o755)
    archives = (f"k3s-airgap-images-{architecture}{ending}" for ending in ARCHIVE_ENDINGS)
    if archive := next((name for name in archives if (folder / name).is_file()), None):
        yield asset(archive, _image_path(node, archive), 0o644)


@cache
def _checksum(listing: Path, name: str) -> str:
    try:
        return listed_checksum(listing.read_text(errors="replace"), name, str(listing))
    except OSError as error:
        raise Refused(
            f"{listing} cannot be read ({error.strerror}): copy it from the release, beside {name}."
        ) from None
    except Failure as failure:
        raise Refused(str(failure)) from None


def _image_path(node: NodeSettings, archive: str) -> str:
    return f"{node.data_dir}/agent/images/{archive}"
