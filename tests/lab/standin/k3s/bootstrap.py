"""How servers come to share their CA keys: from a live server, or from the datastore, where the token seals them."""

import hashlib
import json
import secrets
import time
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from . import cluster, credentials, encryption, https, log
from .etcd import Etcd, voter_urls
from .log import Fatal
from .tokens import Token

_PREFIX = "/bootstrap/"
_NONCE_BYTES = 12
_SAVED_AT = "saved-at"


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
    """Take what a rotation has changed from the datastore, refuse files that still differ, and store what it lacks."""
    stored = load(etcd, password) or {}
    saved_at = float(stored.pop(_SAVED_AT, 0))
    for name in (encryption.CONFIG, encryption.STATE, credentials.PASSWORDS):
        if name in stored and (not (folder / name).exists() or (folder / name).stat().st_mtime < saved_at):
            credentials.import_shared(folder, {name: stored[name]})
    on_disk = credentials.export_shared(folder)
    if differing := [str(folder / name) for name, text in stored.items() if on_disk.get(name, text) != text]:
        raise Fatal(f"{', '.join(differing)} newer than datastore and could cause a cluster outage")
    if on_disk.keys() - stored.keys():
        _store(etcd, password, stored | on_disk)


def settle(etcd: Etcd, own: credentials.Credentials) -> None:
    """At each start. As in k3s, a changed agent token is written but not stored, and so fails the start after this."""
    reconcile(etcd, own.password, own.folder)
    is_first = not (own.folder / credentials.PASSWORDS).exists()
    credentials.write_passwords(own.folder, own.password, own.agent_password)
    if is_first:
        save(etcd, own.password, own.folder)


def save(etcd: Etcd, password: str, folder: Path) -> None:
    _store(etcd, password, (load(etcd, password) or {}) | credentials.export_shared(folder))


def reseal(etcd: Etcd, old_password: str, new_password: str) -> None:
    _store(etcd, new_password, load(etcd, old_password) or {})
    if new_password != old_password:
        etcd.delete(_PREFIX + _name(old_password))


def _store(etcd: Etcd, password: str, shared: dict[str, str]) -> None:
    nonce = secrets.token_bytes(_NONCE_BYTES)
    sealed = _cipher(password).encrypt(nonce, json.dumps(shared | {_SAVED_AT: str(time.time())}).encode(), None)
    etcd.put(_PREFIX + _name(password), nonce + sealed)


def _name(password: str) -> str:
    return hashlib.sha256(password.encode()).hexdigest()[:12]


def _cipher(password: str) -> AESGCM:
    return AESGCM(hashlib.pbkdf2_hmac("sha256", password.encode(), b"bootstrap", 4096))
