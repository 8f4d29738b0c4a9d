"""The `.artifacts/` folder beside an inventory: what a run leaves on the controller."""

from __future__ import annotations

import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .._problems import Refused

# ansible-core needs cryptography, but ansible-test imports plugins without it.
with suppress(ImportError):
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

FORMAT = 1


@dataclass(frozen=True)
class Artifacts:
    inventory_dir: Path

    @property
    def folder(self) -> Path:
        return self.inventory_dir / ".artifacts"

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig"

    @property
    def known_hosts(self) -> Path:
        return self.folder / "known_hosts"

    @property
    def private_key(self) -> Path:
        return self.folder / "id_ed25519"

    @property
    def users(self) -> Path:
        return self.folder / "users"

    @property
    def backups(self) -> Path:
        return self.folder / "backups"

    def prepare(self) -> None:
        marker = self.folder / "format"
        if marker.exists():
            if marker.read_text().strip() != str(FORMAT):
                raise Refused(f"{self.folder} was written by a newer slipway.k3s: upgrade the collection.")
            return
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.folder.chmod(0o700)
        write_private(self.folder / ".gitignore", b"*\n")
        write_private(marker, f"{FORMAT}\n".encode())

    def generate_key(self, keep: bool) -> str:
        """Make the SSH key and return its public half. Check mode needs one too, but keeps nothing."""
        key = Ed25519PrivateKey.generate()
        if keep:
            self.prepare()
            formats = (serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption())
            write_private(self.private_key, key.private_bytes(*formats))
        return _public_line(key)

    def forget_cluster(self) -> None:
        """After destroy. Backups stay."""
        for path in (self.kubeconfig, *self.folder.glob("users/*"), self.known_hosts, self.private_key):
            path.unlink(missing_ok=True)


def public_key_of(private_key: Path) -> str:
    beside = private_key.with_name(f"{private_key.name}.pub")
    try:
        if beside.exists():
            return beside.read_text(encoding="utf-8-sig").strip()
        return _public_line(serialization.load_ssh_private_key(private_key.read_bytes(), password=None))
    except (OSError, ValueError, TypeError) as error:
        raise Refused(f"The public half of {private_key} cannot be read ({error}): set ssh.public_keys.") from None


def write_private(path: Path, content: bytes) -> None:
    """Whole or not at all, and never readable by others."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as draft:
        draft.write(content)
    os.replace(draft.name, path)


def _public_line(key: serialization.SSHPrivateKeyTypes) -> str:
    return key.public_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()
