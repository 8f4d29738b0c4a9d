"""`k3s certificate check` and `rotate`, which only read, copy and delete files."""

import json
import shutil
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import yaml
from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from . import admin, log, options, pki
from .log import Fatal

_AGENT = {
    "kube-proxy": ["agent/client-kube-proxy"],
    "kubelet": ["agent/client-kubelet", "agent/serving-kubelet"],
    "k3s-controller": ["agent/client-k3s-controller"],
}
_SERVER = {
    "api-server": ["server/tls/client-kube-apiserver", "server/tls/serving-kube-apiserver"],
    "admin": ["server/tls/client-admin"],
    "auth-proxy": ["server/tls/client-auth-proxy"],
    "controller-manager": ["server/tls/client-controller"],
    "etcd": [f"server/tls/etcd/{name}" for name in ("client", "server-client", "peer-server-client")],
    "scheduler": ["server/tls/client-scheduler"],
    # These have no certificate of their own here.
    **{name: [] for name in ("cloud-controller", "supervisor", "k3s-server")},
    **_AGENT,
}
_USAGES = {ExtendedKeyUsageOID.SERVER_AUTH: "ServerAuth", ExtendedKeyUsageOID.CLIENT_AUTH: "ClientAuth"}
_VERDICTS = {
    "OK": ("info", "is ok, expires at"),
    "WARNING": ("warning", f"will expire within {pki.RENEW_DAYS} days at"),
    "EXPIRED": ("error", "expired at"),
    "NOT YET VALID": ("error", "is not valid before"),
}

Row = dict[str, Any]


def main(arguments: list[str]) -> None:
    verb, config = admin.parse("certificate", ["check", "rotate"], options.CERTIFICATE, arguments)
    data = config.data_dir
    services = [name for listed in config["service"] for name in listed.split(",")]
    if unknown := [name for name in services if name not in _SERVER]:
        raise Fatal(f"service {unknown[0]} is not recognized")
    services = services or list(_SERVER if (data / "server").exists() else _AGENT)
    paths = [data / f"{stem}.crt" for name in services for stem in _SERVER[name]]
    if verb == "rotate":
        _rotate(data, paths)
    else:
        _report([row for path in paths if path.exists() for row in inspect(path, datetime.now(UTC))], config["output"])


def inspect(path: Path, now: datetime) -> Iterator[Row]:
    for certificate in x509.load_pem_x509_certificates(path.read_bytes()):
        start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
        faults = {
            "NOT YET VALID": now < start,
            "EXPIRED": now > end,
            "WARNING": now + timedelta(days=pki.RENEW_DAYS) > end,
        }
        extensions = (extension.value for extension in certificate.extensions)
        usages = [_USAGES[use] for value in extensions if isinstance(value, x509.ExtendedKeyUsage) for use in value]
        yield {
            "Filename": path.name,
            "Subject": certificate.subject.get_attributes_for_oid(NameOID.COMMON_NAME)[0].value,
            "Issuer": certificate.issuer.get_attributes_for_oid(NameOID.COMMON_NAME)[0].value,
            "Usages": usages or ["CertSign"],
            "ExpiryTime": log.timestamp((start if now < start else end).timestamp()),
            "ResidualTime": int((end - now).total_seconds() * 1e9),
            "Status": next((status for status, holds in faults.items() if holds), "OK"),
        }


def _report(rows: list[Row], form: str) -> None:
    match form:
        case "json":
            print(json.dumps({"Certificates": rows or None}))
        case "yaml":
            print(yaml.safe_dump({"certificates": [{key.lower(): row[key] for key in row} for row in rows]}))
        case "table":
            heading = ("FILENAME", "SUBJECT", "USAGES", "EXPIRES", "RESIDUAL TIME", "STATUS")
            print("", admin.columns([heading, ["-" * len(word) for word in heading], *map(_cells, rows)], 3), sep="\n")
        case "text":
            for file, subject, usages, expiry, _, status in map(_cells, rows):
                level, verdict = _VERDICTS[status]
                log.write(level, f"{file}: certificate {subject} ({usages}) {verdict} {expiry}")
        case _:
            raise Fatal(f"invalid output format {form}")


def _cells(row: Row) -> tuple[str, ...]:
    left = f"{timedelta(seconds=row['ResidualTime'] / 1e9).days} days"
    return row["Filename"], row["Subject"], ",".join(row["Usages"]), row["ExpiryTime"], left, row["Status"]


def _rotate(data: Path, certificates: list[Path]) -> None:
    tls = data / "server/tls"
    backup = (tls.parent if tls.exists() else data / "agent") / f"tls-{int(time.time())}"
    backup.mkdir(mode=0o700, parents=True, exist_ok=True)
    if tls.exists():
        shutil.copytree(tls, backup, dirs_exist_ok=True)
    for path in (certificate.with_suffix(suffix) for certificate in certificates for suffix in (".crt", ".key")):
        if path.exists() and not path.is_relative_to(tls):
            shutil.copy(path, backup)
        path.unlink(missing_ok=True)
    log.info(f"Successfully backed up certificates to {backup}, please restart k3s server or agent to rotate them")
