"""A small HTTPS client. Every failure is an OSError."""

import base64
import contextlib
import http.client
import json
import ssl
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from . import log, tokens
from .tokens import Token


class HttpError(OSError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def context(ca: Path | bytes | None, identity: Path | None = None) -> ssl.SSLContext:
    """Trust `ca`, or anyone without it. `identity` is a certificate that has its key beside it."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if ca is None:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    else:
        tls.load_verify_locations(cadata=(ca if isinstance(ca, bytes) else ca.read_bytes()).decode())
    if identity:
        tls.load_cert_chain(identity, identity.with_suffix(".key"))
    return tls


def basic_auth(user: str, password: str) -> dict[str, str]:
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}


def trusted_ca(url: str, token: Token) -> bytes:
    """A server's CA, checked against the hash in a secure token."""
    ca = Client(url, context(None)).send("GET", "/cacerts")
    if not token.ca_hash:
        log.warning("Cluster CA certificate is not trusted by the host CA bundle, but the token has no CA hash")
    elif token.ca_hash != tokens.ca_hash(ca):
        raise OSError(f"token CA hash does not match the Cluster CA certificate hash: {token.ca_hash}")
    return ca


class Client:
    def __init__(
        self, url: str, tls: ssl.SSLContext, headers: Mapping[str, str] | None = None, timeout: float = 10
    ) -> None:
        self.url, self._tls, self._headers, self._timeout = url.rstrip("/"), tls, dict(headers or {}), timeout

    def get(self, path: str) -> Any:
        return json.loads(self.send("GET", path))

    def json(self, method: str, path: str, body: object, content_type: str = "application/json") -> Any:
        return json.loads(self.send(method, path, json.dumps(body).encode(), {"Content-Type": content_type}))

    def send(self, method: str, path: str, body: bytes = b"", headers: Mapping[str, str] | None = None) -> bytes:
        with self._open(method, path, body, headers or {}, self._timeout) as response:
            return response.read()

    def stream(self, path: str, timeout: float) -> Iterator[Any]:
        with self._open("GET", path, b"", {}, timeout) as response:
            yield from (json.loads(line) for line in response if line.endswith(b"\n"))

    @contextlib.contextmanager
    def _open(
        self, method: str, path: str, body: bytes, headers: Mapping[str, str], timeout: float
    ) -> Iterator[http.client.HTTPResponse]:
        connection = self._connect(timeout)
        is_sound = False
        try:
            connection.request(method, path, body or None, {**self._headers, **headers})
            response = connection.getresponse()
            if response.status >= 400:
                cause = _message(response.read())
                raise HttpError(f"{self.url}{path}: {response.status} {response.reason}: {cause}", response.status)
            yield response
            is_sound = response.isclosed()
        except HttpError:
            raise
        except (OSError, http.client.HTTPException) as error:
            raise OSError(f"{self.url}{path}: {error}") from None
        finally:
            self._release(connection, is_sound)

    def _connect(self, timeout: float) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(urlsplit(self.url).netloc, timeout=timeout, context=self._tls)

    def _release(self, connection: http.client.HTTPSConnection, is_sound: bool) -> None:
        connection.close()


class Session(Client):
    """Keeps a connection for each thread. A poll costs far less than its handshake."""

    def __init__(self, url: str, tls: ssl.SSLContext, timeout: float) -> None:
        super().__init__(url, tls, timeout=timeout)
        self._kept = threading.local()

    def _connect(self, timeout: float) -> http.client.HTTPSConnection:
        return vars(self._kept).pop("connection", None) or super()._connect(timeout)

    def _release(self, connection: http.client.HTTPSConnection, is_sound: bool) -> None:
        if is_sound:
            self._kept.connection = connection
        else:
            connection.close()


def _message(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        return body.decode(errors="replace").strip()[-200:]
