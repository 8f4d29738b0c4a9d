"""How servers come to share their CA keys: from a live server, or from the datastore, where the token seals them."""

import hashlib
import json
import secrets
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from . import cluster, credentials, https, log
from .etcd import Etcd, voter_urls
from .log import Fatal
from .tokens import Token

_PREFIX = "/bootstrap/"
_NONCE_BYTES = 12


def fetch(url: str, token: Token, agent_password: str, ours: cluster.Settings, folder: Path) -> list[str]:
    """Take the shared files from the server at `url`, and return the addresses of its etcd cluster."""
    try:
        tls = https.context(https.trusted_ca(url, token))
        server = https.Client(url, tls, https.basic_auth("server", token.password))
        shared = server.get("/v1-k3s/server-bootstrap")
        members = server.get("/db/info")["members"]
    except OSError as error:
        raise Fatal(f"starting kubernetes: preparing server: failed to bootstrap cluster data: {error}") from None
    try:
        cluster.compare(ours, https.Client(url, tls, https.basic_auth("node", agent_password)).get("/v1-k3s/config"))
    except https.HttpError as error:
        log.warning(f"Skipping cluster configuration validation: {error}")
    credentials.import_shared(folder, shared)
    return voter_urls(members)


def load(etcd: Etcd, password: str) -> dict[str, str] | None:
    stored = etcd.read(_PREFIX)
    if not stored:
        return None
    if _name(password) not in stored:
        raise Fatal("bootstrap data already found and encrypted with different token")
    sealed = stored[_name(password)]
    return json.loads(_cipher(password).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None))


def reconcile(etcd: Etcd, password: str, folder: Path) -> None:
    """Store the shared files if the datastore lacks any, and refuse files that differ from it."""
    stored, on_disk = load(etcd, password) or {}, credentials.export_shared(folder)
    if differing := [str(folder / name) for name, text in stored.items() if on_disk.get(name, text) != text]:
        raise Fatal(f"{', '.join(differing)} newer than datastore and could cause a cluster outage")
    if on_disk.keys() - stored.keys():
        nonce = secrets.token_bytes(_NONCE_BYTES)
        sealed = _cipher(password).encrypt(nonce, json.dumps(stored | on_disk).encode(), None)
        etcd.put(_PREFIX + _name(password), nonce + sealed)


def _name(password: str) -> str:
    return hashlib.sha256(password.encode()).hexdigest()[:12]


def _cipher(password: str) -> AESGCM:
    return AESGCM(hashlib.pbkdf2_hmac("sha256", password.encode(), b"bootstrap", 4096))
