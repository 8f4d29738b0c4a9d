"""Changes a node's certificates, the cluster's tokens, or the key that Secrets are encrypted with."""

from __future__ import annotations

import base64
import http.client
import json
import os
import ssl
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from . import unfinished
from .fileset import FileSet
from .record import Record
from .service import Service
from .snapshot import holds_token
from .system import Failure, attempt, read, run, wait_until, write

TOKEN = Path("/etc/rancher/k3s/token")
AGENT_TOKEN = Path("/etc/rancher/k3s/agent-token")
ETCD_FLUSH_SECONDS = 2
REENCRYPTING = ("reencrypt_request", "reencrypt_active")
REENCRYPTED = "reencrypt_finished"


@dataclass(frozen=True)
class K3s:
    """This node's installation."""

    binary: str
    data_dir: Path
    api_url: str
    timeout: int


def restart(k3s: K3s, new_certificates: bool = False) -> None:
    kubelet_certificate = k3s.data_dir / "agent/client-kubelet.crt"
    has_kubelet = kubelet_certificate.exists()

    def obstacle() -> str | None:
        return "the kubelet has no certificate yet." if has_kubelet and not kubelet_certificate.exists() else None

    if new_certificates:
        owe_a_restart()
        Service().stop()
        try:
            run(k3s.binary, "certificate", "rotate", f"--data-dir={k3s.data_dir}")
        except Failure:
            Service().restart(k3s.timeout)
            raise
    Service().restart(k3s.timeout, obstacle)
    FileSet(Record.load()).commit()


def write_tokens(token: str, agent_token: str | None) -> None:
    owe_a_restart()
    write(TOKEN, f"{token}\n", 0o600)
    if agent_token:
        write(AGENT_TOKEN, f"{agent_token}\n", 0o600)


def rotate_tokens(k3s: K3s, token: str, agent_token: str | None) -> None:
    """Bring new tokens into the datastore.

    A start with a new agent token rewrites cred/passwd, and k3s refuses every later start while that file is newer
    than the datastore's copy. Only rotating the server token saves it there, so the one follows the other at once.
    """
    server, password = k3s.data_dir / "server", _password_of(token)
    files = (AGENT_TOKEN, server / "token", server / "agent-token", server / "cred/passwd")
    before = {path: content for path in files if (content := read(path)) is not None}
    old_password = _password_of(before.get(server / "token", ""))
    owe_a_restart()
    try:
        if agent_token:
            _yield_to_datastore(k3s)
            write(AGENT_TOKEN, f"{agent_token}\n", 0o600)
            Service().restart(k3s.timeout)
        _ask_for_new_token(k3s, old_password, password)
    except Failure:
        # k3s changes its own files first and the datastore afterwards, so only the datastore tells how far it got.
        if password == old_password or not _datastore_has(k3s, password):
            for path, content in before.items():
                if read(path) != content:
                    write(path, content, 0o600)
            _yield_to_datastore(k3s)
            raise
        write(TOKEN, f"{token}\n", 0o600)
        _ask_for_new_token(k3s, old_password, password)
    write(TOKEN, f"{token}\n", 0o600)


def rotate_secrets_key(k3s: K3s) -> None:
    """Until every Secret is rewritten, the new key is on this server's disk only, and a restart would lose it.

    Servers that disagree on the keys after that have a killed run's new one, and need only their restarts.
    """
    state, complaint = _encryption_state(k3s), ""
    if not state.get("enable"):
        raise Failure("Secrets are not encrypted on this cluster, so there is no key to rotate.")
    if state.get("hashmatch") and state["stage"] not in REENCRYPTING:
        unfinished.begin("secrets-key")
        result = attempt(*_secrets_encrypt(k3s, "rotate-keys"), seconds=k3s.timeout)
        complaint = result.stderr.strip()[-1000:] if result.returncode else ""
        # The command gives up on a long rotation, which the server carries on with.
        if result.returncode and _is_untouched(_encryption_state(k3s), state):
            unfinished.end()
            raise Failure(f"The key was not rotated: {complaint}")
    elif state["stage"] not in (*REENCRYPTING, REENCRYPTED):
        raise Failure(
            f"The servers disagree on the encryption keys at stage {state['stage']} ({state.get('hasherror')}). "
            "Finish what was begun with `k3s secrets-encrypt` first."
        )

    def obstacle() -> str | None:
        stage = _encryption_state(k3s)["stage"]
        return None if stage == REENCRYPTED else f"the stage is {stage}. {complaint}".strip()

    try:
        wait_until("every Secret to be encrypted again", obstacle, k3s.timeout, interval=2)
    except Failure as failure:
        raise Failure(
            f"{failure}\nDo not restart k3s on this server or delete cred/encryption-config.json: it may be the only "
            "copy of the new key. Run `k3s secrets-encrypt reencrypt --force` there, then this playbook again."
        ) from None


def _is_untouched(state: dict[str, Any], before: dict[str, Any]) -> bool:
    return all(state.get(key) == before.get(key) for key in ("stage", "activekey"))


def owe_a_restart() -> None:
    """So that site.yml makes up for a killed run."""
    record = Record.load()
    record.restart_pending = True
    record.save()


def _yield_to_datastore(k3s: K3s) -> None:
    """At its start k3s replaces a file that is older than the datastore's."""
    with suppress(FileNotFoundError):
        os.utime(k3s.data_dir / "server/cred/passwd", (0, 0))


def _password_of(token: str) -> str:
    return token.strip().rpartition("::server:")[2]


def _datastore_has(k3s: K3s, password: str) -> bool:
    time.sleep(ETCD_FLUSH_SECONDS)
    names = ("etcd/member/snap/db", "state.db", "state.db-wal")
    return any(holds_token(k3s.data_dir / "server/db" / name, password) for name in names)


def _ask_for_new_token(k3s: K3s, current: str, password: str) -> None:
    """The request behind `k3s token rotate`, which takes the new token only on its command line."""
    server, url = k3s.data_dir / "server", urlsplit(k3s.api_url)
    headers = {"Authorization": f"Basic {base64.b64encode(f'server:{current}'.encode()).decode()}"}
    try:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.load_verify_locations(server / "tls/server-ca.crt")
        with closing(http.client.HTTPSConnection(str(url.hostname), url.port, timeout=60, context=tls)) as connection:
            connection.request("PUT", "/v1-k3s/token", json.dumps({"newToken": password}), headers)
            response = connection.getresponse()
            if response.status != 200:
                cause = response.read().decode(errors="replace").strip()[:300]
                raise Failure(f"k3s did not rotate its token: {response.status} {cause}")
    except (OSError, http.client.HTTPException) as error:
        raise Failure(f"k3s did not answer the request to rotate its token: {error}") from None


def _encryption_state(k3s: K3s) -> dict[str, Any]:
    output = run(*_secrets_encrypt(k3s, "status"), "--output=json")
    try:
        state: dict[str, Any] = json.loads(output)
    except ValueError:
        raise Failure(f"`k3s secrets-encrypt status` answered: {output.strip()[:300]}") from None
    return state


def _secrets_encrypt(k3s: K3s, command: str) -> tuple[str, ...]:
    return (k3s.binary, "secrets-encrypt", command, f"--data-dir={k3s.data_dir}", f"--server={k3s.api_url}")
