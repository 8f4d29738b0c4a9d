"""Which release files a node lacks, and where each comes from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath
from urllib.parse import quote, urlsplit

from ...module_utils._node.release import listed_checksum
from ...module_utils._node.system import Failure, sha256
from .._probe.facts import NodeFacts
from .._problems import Refused
from .._render.blueprint import binary_path
from .._settings.model import Download, NodeSettings, Release
from .._settings.version import Version

# What `uname -m` prints, to the architecture in the assets' names and the binary's name.
ARCHITECTURES = {
    **dict.fromkeys(("x86_64", "amd64"), ("amd64", "k3s")),
    **dict.fromkeys(("aarch64", "arm64"), ("arm64", "k3s-arm64")),
    **dict.fromkeys(("armv7l", "armv8l", "armhf"), ("arm", "k3s-armhf")),
}
ARCHIVE_ENDINGS = (".tar.zst", ".tar.gz", ".tar")
RELEASE_IMAGES = "k3s-airgap-images-"
EXTRA_FOLDER = "extra"  # in k3s_release_dir: <sha256>/<name>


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
    def megabytes(self) -> int:
        """As far as is known before the download."""
        return Path(self.source).stat().st_size // 2**20 if self.is_local else 0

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

    def differs(asset: Asset) -> bool:
        return asset.is_binary or asset.sha256 != facts.assets.get(asset.path, {}).get("sha256")

    if node.release.folder is None:
        release = [asset for asset in _from_url(node, version, architecture, binary) if not has(asset.path)]
    else:
        lacking = None if has(binary_path(node)) else binary
        release = [*filter(differs, _from_folder(node, version, architecture, lacking))]
    return [*release, *filter(differs, _extra_images(node))]


def stale_assets(node: NodeSettings, facts: NodeFacts, coming: Sequence[Asset]) -> list[str]:
    """Extra images that are no longer listed, and the release's archive in a format that another now replaces."""
    wanted = {*(asset.path for asset in coming), *(_image_path(node, name_of(i)) for i in node.release.extra_images)}
    is_replaced = any(asset.name.startswith(RELEASE_IMAGES) for asset in coming)
    return [
        path
        for path in facts.assets
        if path.startswith(_image_path(node, "")) and path not in wanted
        if is_replaced or not path.startswith(_image_path(node, RELEASE_IMAGES))
    ]


def name_of(download: Download) -> str:
    return PurePosixPath(urlsplit(download.source).path if download.is_url else download.source).name


def source_of(download: Download, release: Release) -> str:
    """The airgap playbook's copy takes the place of a URL, so one inventory serves on both sides of the gap."""
    if download.is_url and release.folder:
        copy = Path(release.folder, EXTRA_FOLDER, str(download.sha256), name_of(download))
        if copy.is_file():
            return str(copy)
    return download.source


def _extra_images(node: NodeSettings) -> Iterator[Asset]:
    for image in node.release.extra_images:
        name = name_of(image)
        if name.startswith(RELEASE_IMAGES):
            raise Refused(f"k3s_extra_images has {name}, a name of the release: use k3s_release_images or rename it.")
        checksum = image.sha256 or _checksum_of(image.source)
        yield Asset(name, _image_path(node, name), 0o644, source_of(image, node.release), checksum)


@cache
def _checksum_of(path: str) -> str:
    try:
        return sha256(Path(path))
    except OSError as error:
        raise Refused(f"{path}, of k3s_extra_images, cannot be read ({error.strerror}).") from None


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

    def asset(name: str, path: str, mode: int, saved_as: str | None = None) -> Asset:
        return Asset(
            name,
            path,
            mode,
            str(folder / (saved_as or name)),
            _checksum(folder / f"sha256sum-{architecture}.txt", name),
        )

    if binary:
        # k3s-ansible's folders name every binary after its architecture.
        saved_as = next((name for name in (binary, f"k3s-{architecture}") if (folder / name).is_file()), None)
        if saved_as is None:
            raise Refused(f"k3s_release_dir has no {binary} for {version}: put it in {top / str(version)}.")
        yield asset(binary, binary_path(node), 0o755, saved_as)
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
