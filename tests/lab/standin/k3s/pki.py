"""Certificate authorities and the certificates that they issue. Keys are ECDSA, which is quick to make."""

import ipaddress
import time
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from . import files

_PEM = serialization.Encoding.PEM
_CA_DAYS, _LEAF_DAYS, RENEW_DAYS = 3650, 365, 120


def key(path: Path) -> Any:
    """The private key at `path`, made if it is missing."""
    if not path.exists():
        new = ec.generate_private_key(ec.SECP256R1())
        form = serialization.PrivateFormat.TraditionalOpenSSL
        files.write(path, new.private_bytes(_PEM, form, serialization.NoEncryption()))
    return serialization.load_pem_private_key(path.read_bytes(), None)


def subject(name: str, *groups: str) -> x509.Name:
    organisations = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    # Go allows a common name of more than 64 characters, which `system:node:<name>` can be.
    return x509.Name([*organisations, x509.NameAttribute(NameOID.COMMON_NAME, name, _validate=False)])


def subject_of(der: bytes) -> x509.Name:
    return x509.load_der_x509_certificate(der).subject


def signing_request(key_path: Path) -> bytes:
    builder = x509.CertificateSigningRequestBuilder().subject_name(subject("k3s"))
    return builder.sign(key(key_path), hashes.SHA256()).public_bytes(serialization.Encoding.DER)


def requested_key(request: bytes) -> Any:
    return x509.load_der_x509_csr(request).public_key()


class Authority:
    """The CA whose certificate is at `path`, made if it is missing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._key = key(path.with_suffix(".key"))
        if not path.exists():
            name = subject(f"k3s-{path.stem}@{int(time.time())}")
            builder = _builder(name, name, self._key.public_key(), authority=True)
            files.write(path, builder.sign(self._key, hashes.SHA256()).public_bytes(_PEM), 0o644)
        self.pem = path.read_bytes()
        self._certificate = x509.load_pem_x509_certificate(self.pem)

    def sign(self, public_key: Any, name: x509.Name, hosts: Iterable[str] = ()) -> bytes:
        """A client certificate followed by the CA's. With `hosts` it is a server's too."""
        names = _alternative_names(hosts)
        usages = [ExtendedKeyUsageOID.CLIENT_AUTH, *([ExtendedKeyUsageOID.SERVER_AUTH] if names else [])]
        builder = (
            _builder(name, self._certificate.subject, public_key, authority=False)
            .add_extension(x509.ExtendedKeyUsage(usages), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), critical=False)
        )
        if names:
            builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(_PEM) + self.pem

    def issue(self, path: Path, name: x509.Name, hosts: Iterable[str] = ()) -> Path:
        """Keep the certificate at `path` while it still fits, so that a restart leaves kubeconfigs as they were."""
        public_key, hosts = key(path.with_suffix(".key")).public_key(), list(hosts)
        if not (path.exists() and self._fits(x509.load_pem_x509_certificate(path.read_bytes()), public_key, hosts)):
            files.write(path, self.sign(public_key, name, hosts), 0o644)
        return path

    def _fits(self, certificate: x509.Certificate, public_key: Any, hosts: list[str]) -> bool:
        try:
            certificate.verify_directly_issued_by(self._certificate)
        except (ValueError, InvalidSignature):
            return False
        extensions = (extension.value for extension in certificate.extensions)
        names = [name for value in extensions if isinstance(value, x509.SubjectAlternativeName) for name in value]
        lasts = certificate.not_valid_after_utc > datetime.now(UTC) + timedelta(days=RENEW_DAYS)
        return lasts and certificate.public_key() == public_key and names == _alternative_names(hosts)


def _builder(name: x509.Name, issuer: x509.Name, public_key: Any, authority: bool) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    usage = x509.KeyUsage(True, False, True, False, False, authority, False, False, False)
    return (
        x509.CertificateBuilder(issuer, name, public_key, x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=_CA_DAYS if authority else _LEAF_DAYS))
        .add_extension(x509.BasicConstraints(authority, None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(public_key), critical=False)
    )


def _alternative_names(hosts: Iterable[str]) -> list[x509.GeneralName]:
    names: list[x509.GeneralName] = []
    for host in sorted(set(hosts)):
        try:
            names.append(x509.IPAddress(ipaddress.ip_address(host)))
        except ValueError:
            names.append(x509.DNSName(host))
    return names
